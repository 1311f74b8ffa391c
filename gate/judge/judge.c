#include "gate/judge/judge.h"

#include "base/heap.h"

#include <math.h>

struct scenario {
    size_t runs[TD_COMPARED_GROUPS];
    GHashTable *candidate_runs; /* model to their number */
};

static void free_scenario(void *scenario)
{
    g_hash_table_unref(((struct scenario *)scenario)->candidate_runs);
    g_free(scenario);
}

static guint count_of(GHashTable *counts, const char *model)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, model));
}

static void count_run(GHashTable *counts, const char *model)
{
    g_hash_table_insert(counts, (void *)model, GUINT_TO_POINTER(count_of(counts, model) + 1));
}

/* Those that either side ran, by name. */
static GHashTable *count_runs(const struct td_measurements *measurements)
{
    GHashTable *scenarios = g_hash_table_new_full(NULL, NULL, NULL, free_scenario);
    for (guint i = 0; i < measurements->runs->len; i++) {
        const struct td_run *run = measurements->runs->pdata[i];
        if (!td_run_is_compared(run))
            continue;
        struct scenario *scenario = g_hash_table_lookup(scenarios, run->scenario);
        if (!scenario) {
            scenario = g_new0(struct scenario, 1);
            scenario->candidate_runs = g_hash_table_new(NULL, NULL);
            g_hash_table_insert(scenarios, (void *)run->scenario, scenario);
        }
        scenario->runs[run->role]++;
        if (run->role == TD_ROLE_CANDIDATE)
            count_run(scenario->candidate_runs, run->model);
    }
    return scenarios;
}

/* A trace has metrics of processes and slices that come and go, whose absence proves nothing. */
enum expectation {
    OPTIONAL,
    STEADY, /* every run of the baseline has it, and enough of it to matter */
    CHOSEN, /* it is in the user's file of measurements, or the project defines it */
    NAMED,  /* by the policy */
};

/* An acceptance can give one metric other runs than the rest of its scenario has. */
static size_t baseline_runs(const struct td_finding *finding, const struct scenario *scenario)
{
    return finding->series->runs ? td_series_count_runs(finding->measurements, finding->series,
                                                        TD_ROLE_BASELINE, NULL)
                                 : scenario->runs[TD_ROLE_BASELINE];
}

static enum expectation expectation_of(const struct td_finding *finding,
                                       const struct scenario *scenario,
                                       const struct td_judgement *judgement)
{
    const struct td_rule *rule = &finding->rule;
    size_t runs = finding->runs[TD_ROLE_BASELINE];
    if (rule->required != TD_NOT_SET)
        return rule->required ? NAMED : OPTIONAL;
    if (rule->name && g_str_equal(rule->name, finding->series->name))
        return NAMED;
    if (judgement->measurements->chosen || td_series_is_own(finding->series))
        return CHOSEN;
    bool is_steady = runs == baseline_runs(finding, scenario) &&
                     runs >= (size_t)judgement->policy->min_runs &&
                     fabs(finding->baseline_median) > rule->absolute_floor;
    bool candidate_skipped_scenario = scenario->runs[TD_ROLE_CANDIDATE] == 0;
    return is_steady || candidate_skipped_scenario ? STEADY : OPTIONAL;
}

static void decide_too_few(struct td_finding *finding, const struct scenario *scenario,
                           size_t wanted, enum expectation expectation)
{
    const size_t *runs = finding->all.runs;
    size_t compared = td_fewer_runs(runs), models = finding->models->len;
    /* The shortfall is spread over the models, and rounded up. */
    finding->more_runs = wanted > compared ? (wanted - compared + models - 1) / models : 1;
    /* Either the runs are too few, or this metric is absent from some of them. */
    bool is_in_every_run = finding->runs[TD_ROLE_BASELINE] == baseline_runs(finding, scenario) &&
                           finding->runs[TD_ROLE_CANDIDATE] == scenario->runs[TD_ROLE_CANDIDATE];
    bool lacks_runs = td_fewer_runs(scenario->runs) < wanted || is_in_every_run;
    bool is_asked_for = expectation == CHOSEN || expectation == NAMED;
    td_finding_decide(finding, lacks_runs || is_asked_for ? TD_INCONCLUSIVE : TD_SPARSE,
                      "too few runs: %zu of the baseline and %zu of the candidate",
                      runs[TD_ROLE_BASELINE], runs[TD_ROLE_CANDIDATE]);
}

/* True if there are enough runs for a test. Otherwise it gives the verdict. */
static bool check_runs(struct td_finding *finding, const struct scenario *scenario,
                       const struct td_judgement *judgement)
{
    size_t wanted = (size_t)judgement->policy->min_runs;
    enum expectation expectation = expectation_of(finding, scenario, judgement);
    enum td_verdict absent = expectation == OPTIONAL ? TD_SPARSE : TD_DATA_MISSING;
    bool needs_baseline = expectation == NAMED && isnan(finding->rule.budget);
    if (!finding->runs[TD_ROLE_BASELINE])
        td_finding_decide(finding, needs_baseline ? TD_DATA_MISSING : TD_NEW,
                          "no run of the baseline has it");
    else if (!finding->runs[TD_ROLE_CANDIDATE])
        td_finding_decide(finding, absent, "no run of the candidate has it");
    else if (!finding->models->len)
        td_finding_decide(finding, absent, "the two sides have it on different models");
    else if (td_fewer_runs(finding->all.runs) < wanted || finding->all.difference.df <= 0)
        decide_too_few(finding, scenario, wanted, expectation);
    else
        return true;
    return false;
}

/* The other models must not vouch for one on which the candidate ran but lost the metric. */
static void check_lost_models(struct td_finding *finding, const struct scenario *scenario,
                              const struct td_judgement *judgement)
{
    if (finding->verdict == TD_DATA_MISSING || finding->verdict == TD_REGRESSION ||
        expectation_of(finding, scenario, judgement) == OPTIONAL)
        return;
    g_autoptr(GHashTable) baseline = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) candidate = g_hash_table_new(NULL, NULL);
    const GArray *points = finding->series->points;
    for (guint i = 0; i < points->len; i++) {
        const struct td_run *run = g_array_index(points, struct td_point, i).run;
        if (td_run_is_compared(run))
            count_run(run->role == TD_ROLE_BASELINE ? baseline : candidate, run->model);
    }
    for (guint i = 0; i < points->len; i++) {
        const char *model = g_array_index(points, struct td_point, i).run->model;
        guint runs = MIN(count_of(baseline, model), count_of(scenario->candidate_runs, model));
        if (runs >= (guint)judgement->policy->min_runs && !count_of(candidate, model)) {
            td_finding_decide(finding, TD_DATA_MISSING,
                              "no run of the candidate on model \"%s\" has it", model);
            return;
        }
    }
}

static void check_doubt(struct td_finding *finding)
{
    if (!finding->series->doubt || finding->verdict == TD_DATA_MISSING)
        return;
    td_finding_decide(finding, TD_INCONCLUSIVE, "%s", finding->series->doubt);
    finding->more_runs = 0;
}

/* The runs that lack a value may be the slow ones, so only a regression stands without them. */
static void check_lack(struct td_finding *finding)
{
    if (!finding->series->lack || finding->verdict == TD_REGRESSION)
        return;
    td_finding_decide(finding, TD_DATA_MISSING, "%s", finding->series->lack);
    finding->more_runs = 0;
}

static void check_acceptance(struct td_finding *finding)
{
    if (finding->series->accepted && !td_verdict_is_green(finding->verdict))
        td_finding_decide(finding, TD_ACCEPTED, "%s, %s", td_verdict_name(finding->verdict),
                          finding->series->accepted);
}

static void measure_all(struct td_judgement *judgement, GHashTable *scenarios, GArray *alarms)
{
    const struct td_policy *policy = judgement->policy;
    for (guint i = 0; i < judgement->measurements->series->len; i++) {
        const struct td_series *series = judgement->measurements->series->pdata[i];
        const struct scenario *scenario = g_hash_table_lookup(scenarios, series->scenario);
        struct td_finding finding = {.measurements = judgement->measurements,
                                     .series = series,
                                     .rule = td_policy_rule(policy, series)};
        if (!scenario || finding.rule.mode == TD_MODE_IGNORE)
            continue;
        td_finding_measure(&finding, policy);
        if (!finding.runs[TD_ROLE_BASELINE] && !finding.runs[TD_ROLE_CANDIDATE] && !series->lack) {
            td_finding_clear(&finding); /* only history has it */
            continue;
        }
        if (check_runs(&finding, scenario, judgement))
            td_finding_plan_tests(&finding, policy, alarms);
        g_array_append_val(judgement->findings, finding);
    }
}

static bool matches_any(const struct td_rule *rule, const GArray *findings)
{
    for (guint i = 0; i < findings->len; i++)
        if (td_rule_matches(rule, g_array_index(findings, struct td_finding, i).series))
            return true;
    return false;
}

/* Rules for scenarios that neither side ran don't apply, so one policy can serve many gates. */
static void find_unmatched_rules(struct td_judgement *judgement)
{
    const GArray *rules = judgement->policy->rules;
    for (guint i = 0; i < rules->len; i++) {
        const struct td_rule *rule = &g_array_index(rules, struct td_rule, i);
        struct td_rule any_metric = {.name = "*", .scenario = rule->scenario};
        bool is_required = rule->required == TD_NOT_SET || rule->required;
        if (td_policy_checks(judgement->policy, rule) && is_required &&
            matches_any(&any_metric, judgement->findings) &&
            !matches_any(rule, judgement->findings))
            g_ptr_array_add(judgement->unmatched, (void *)rule->name);
    }
}

static double size_of_change(const struct td_finding *finding)
{
    const struct td_comparison *model = finding->deciding_model;
    return fabs(td_relative_worsening(finding, model ? model : &finding->all));
}

static int worst_first(const void *a, const void *b)
{
    static const int places[] = {[TD_REGRESSION] = 0, [TD_DATA_MISSING] = 1, [TD_INCONCLUSIVE] = 2,
                                 [TD_ACCEPTED] = 3,   [TD_IMPROVEMENT] = 4,  [TD_CHANGED] = 5,
                                 [TD_PASS] = 6,       [TD_NEW] = 7,          [TD_SPARSE] = 8};
    const struct td_finding *first = a, *second = b;
    if (first->rule.mode != second->rule.mode)
        return first->rule.mode - second->rule.mode;
    if (first->verdict != second->verdict)
        return places[first->verdict] - places[second->verdict];
    if (first->verdict == TD_NEW)
        return TD_COMPARE(second->worst.median, first->worst.median);
    double first_size = size_of_change(first);
    double second_size = size_of_change(second);
    return TD_COMPARE(second_size, first_size);
}

struct td_judgement *td_judge(const struct td_measurements *measurements,
                              const struct td_policy *policy)
{
    struct td_judgement *judgement = g_new(struct td_judgement, 1);
    *judgement =
        (struct td_judgement){.measurements = measurements,
                              .policy = policy,
                              .verdict = TD_PASS,
                              .findings = g_array_new(false, false, sizeof(struct td_finding)),
                              .unjudged = td_find_unjudged(measurements, policy),
                              .unmatched = g_ptr_array_new()};
    g_array_set_clear_func(judgement->findings, td_finding_clear);

    g_autoptr(GArray) alarms = g_array_new(false, false, sizeof(struct td_alarm));
    g_autoptr(GHashTable) scenarios = count_runs(measurements);
    measure_all(judgement, scenarios, alarms);
    size_t budgets = 0, uncompared = 0;
    struct td_looks looks = td_plan_looks(alarms, measurements, policy);
    for (guint i = 0; i < judgement->findings->len; i++) {
        struct td_finding *finding = td_judgement_finding(judgement, i);
        if (finding->all.is_tested) {
            td_finding_test(finding, policy, &looks);
            td_finding_doubt_devices(finding);
        }
        check_lost_models(finding, g_hash_table_lookup(scenarios, finding->series->scenario),
                          judgement);
        check_doubt(finding);
        bool has_budget = td_finding_check_budget(finding, policy);
        td_finding_check_newcomer(finding, policy);
        check_lack(finding);
        check_acceptance(finding);
        td_finding_find_deciding_model(finding);
        td_finding_name_tolerance(finding);
        if (td_finding_is_gated(finding)) {
            judgement->tested += finding->all.is_tested || finding->verdict == TD_ACCEPTED;
            budgets += has_budget;
            uncompared += finding->verdict == TD_NEW;
            judgement->verdict = td_graver_verdict(judgement->verdict, finding->verdict);
        }
    }

    g_array_sort(judgement->findings, worst_first);
    find_unmatched_rules(judgement);
    for (guint i = 0; i < judgement->unjudged->len; i++)
        judgement->verdict = td_graver_verdict(
            judgement->verdict, g_array_index(judgement->unjudged, struct td_unjudged, i).verdict);
    /* Budgets cannot vouch for the other metrics, as where the baseline's name is misspelt. */
    if (judgement->tested || !uncompared)
        judgement->tested += budgets;
    /* A gate that tested nothing has not passed. */
    if (judgement->unmatched->len || (!judgement->tested && judgement->verdict == TD_PASS))
        judgement->verdict = td_graver_verdict(judgement->verdict, TD_DATA_MISSING);
    return judgement;
}

void td_judgement_free(struct td_judgement *judgement)
{
    g_array_unref(judgement->findings);
    g_ptr_array_unref(judgement->unmatched);
    g_array_unref(judgement->unjudged);
    g_free(judgement);
}
