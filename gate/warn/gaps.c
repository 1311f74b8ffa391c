/* CPU profiles that lack many names or callers, or sides that differ in that, cannot be trusted to
 * name a cause. */
#include "gate/warn/checks.h"

#include "store/costs.h"
#include "store/gaps.h"

#include <math.h>

enum {
    LEAST_DIFFERENCE = 10, /* percentage points */
};

/* A side's scenarios with large gaps. Most share their causes, so they are explained together. */
struct lacking {
    td_gaps *gaps;
    const char *first_scenario;
    guint scenarios;
};

static td_gaps *read_gaps(PGconn *db, const struct td_measurements *measurements,
                          const char *scenario, enum td_role side, struct td_error *err)
{
    g_autoptr(GArray) run_ids = g_array_new(false, false, sizeof(int64_t));
    for (guint i = 0; i < measurements->runs->len; i++) {
        const struct td_run *run = measurements->runs->pdata[i];
        if (run->role == side && run->scenario == scenario)
            g_array_append_vals(run_ids, &run->id, 1);
    }
    g_autoptr(GArray) traces = td_select_run_traces(db, run_ids, err);
    return traces ? td_select_gaps(db, traces, NULL, NULL, err) : NULL;
}

static void warn_of_difference(struct td_gate_result *result, const char *scenario,
                               const td_gaps *baseline, const td_gaps *candidate)
{
    for (enum td_gap_kind kind = 0; kind < TD_GAP_KINDS; kind++) {
        double before = td_gaps_percent(baseline, kind), after = td_gaps_percent(candidate, kind);
        if (fabs(after - before) >= LEAST_DIFFERENCE)
            td_result_warn(result,
                           "in scenario \"%s\", %.0f%% of the baseline's samples lack %s and "
                           "%.0f%% of the candidate's; that alone moves costs between functions, "
                           "so a function named as a cause may be innocent",
                           scenario, before, kind == TD_LACKS_NAME ? "a name" : "callers", after);
    }
}

static void add_if_large(struct lacking *lacking, const char *scenario, const td_gaps *gaps)
{
    if (!td_gaps_are_large(gaps))
        return;
    td_gaps_merge(lacking->gaps, gaps);
    if (lacking->scenarios++ == 0)
        lacking->first_scenario = scenario;
}

static bool check_scenario(PGconn *db, const struct td_measurements *measurements,
                           const char *scenario, struct lacking *sides,
                           struct td_gate_result *result, struct td_error *err)
{
    g_autoptr(td_gaps) baseline = read_gaps(db, measurements, scenario, TD_ROLE_BASELINE, err);
    g_autoptr(td_gaps) candidate =
        baseline ? read_gaps(db, measurements, scenario, TD_ROLE_CANDIDATE, err) : NULL;
    if (!candidate)
        return false;
    warn_of_difference(result, scenario, baseline, candidate);
    /* To record without callers is a choice, which matters only once a cause is wanted. */
    if (td_verdict_is_green(result->verdict)) {
        td_gaps_excuse(baseline, TD_GAP_NO_CALL_GRAPH);
        td_gaps_excuse(candidate, TD_GAP_NO_CALL_GRAPH);
    }
    add_if_large(&sides[TD_ROLE_BASELINE], scenario, baseline);
    add_if_large(&sides[TD_ROLE_CANDIDATE], scenario, candidate);
    return true;
}

static void warn_of_side(struct td_gate_result *result, enum td_role side,
                         const struct lacking *lacking)
{
    g_autofree char *others =
        lacking->scenarios > 1 ? g_strdup_printf(" and %u more", lacking->scenarios - 1) : NULL;
    g_auto(GStrv) sentences = td_gaps_explain(lacking->gaps);
    for (char **sentence = sentences; *sentence; sentence++)
        td_result_warn(result, "in the %s's profiles of scenario \"%s\"%s, %s", td_side_name(side),
                       lacking->first_scenario, others ? others : "", *sentence);
}

bool td_warn_of_gaps(PGconn *db, const struct td_judgement *judgement,
                     struct td_gate_result *result, struct td_error *err)
{
    const struct td_measurements *measurements = judgement->measurements;
    g_autoptr(td_gaps) of_baseline = td_gaps_new(), of_candidate = td_gaps_new();
    struct lacking sides[] = {
        [TD_ROLE_BASELINE] = {.gaps = of_baseline}, [TD_ROLE_CANDIDATE] = {.gaps = of_candidate}};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < measurements->runs->len; i++) {
        const struct td_run *run = measurements->runs->pdata[i];
        if (run->role == TD_ROLE_CANDIDATE && g_hash_table_add(seen, (void *)run->scenario) &&
            !check_scenario(db, measurements, run->scenario, sides, result, err))
            return false;
    }
    warn_of_side(result, TD_ROLE_CANDIDATE, &sides[TD_ROLE_CANDIDATE]);
    warn_of_side(result, TD_ROLE_BASELINE, &sides[TD_ROLE_BASELINE]);
    return true;
}
