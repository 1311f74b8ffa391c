#include "gate/options.h"

#include "gate/report/report.h"

#define NO_BASELINE \
    "gate takes --baseline BUILD or --baseline-branch BRANCH, or a policy with a budget"

static bool has_baseline(const struct td_gate_query *query)
{
    return query->baseline || query->baseline_branch;
}

/* The first of these that holds is the complaint. */
bool td_gate_check_options(const struct td_gate_options *options, struct td_error *err)
{
    const struct td_gate_options *o = options;
    const struct td_gate_query *q = &options->query;
    const struct {
        bool holds;
        const char *complaint;
    } faults[] = {
        {!td_report_writer_of(o->format), "--format takes text, json, markdown or junit"},
        {!o->has_table && !o->database_url,
         "give --csv FILE, or set --database-url or TRACEDOCK_DATABASE_URL"},
        {q->baseline && q->baseline_branch, "give --baseline or --baseline-branch, not both"},
        {o->has_table && (q->baseline_branch || o->wait),
         "--baseline-branch and --wait need the database, not --csv"},
        {!has_baseline(q) && (o->calibrate ? !o->has_table : !o->has_policy), NO_BASELINE},
        {!q->candidate && !o->calibrate, "gate takes --candidate BUILD"},
        {o->calibrate && (q->candidate || o->wants_page || o->wait),
         "--calibrate goes without --candidate, --report and --wait"},
        {o->calibrate && !g_strv_contains((const char *[]){"text", "json", NULL}, o->format),
         "--calibrate takes --format text or json"},
        {q->candidate && g_strcmp0(q->candidate, q->baseline) == 0,
         "the baseline is the candidate; --calibrate compares a build with itself"},
        {o->calibrate && o->max_runs, "--calibrate goes without --max-runs"},
        {o->wait && !o->runs, "--wait needs --runs N: how many runs the candidate will have"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        if (faults[i].holds)
            return td_fail(err, TD_E_USAGE, "%s", faults[i].complaint);
    return true;
}

bool td_gate_set_up(const struct td_gate_options *options, struct td_policy *policy,
                    struct td_gate *gate, struct td_error *err)
{
    if (options->max_runs && options->max_runs < (uint64_t)policy->min_runs)
        return td_fail(err, TD_E_USAGE, "--max-runs must be at least the policy's min_runs, %d",
                       policy->min_runs);
    policy->max_runs = options->max_runs;
    policy->only_budgets = !has_baseline(&options->query) && !options->calibrate;
    if (policy->only_budgets && !td_policy_has_budget(policy))
        return td_fail(err, TD_E_USAGE, NO_BASELINE);
    *gate = (struct td_gate){.query = options->query,
                             .policy = policy,
                             .database_url = options->database_url,
                             .runs = options->runs,
                             .baseline_runs = options->baseline_runs,
                             .wait_ms = options->wait ? options->wait_timeout_ms : 0,
                             .public_url = options->public_url,
                             .with_flame_graphs = options->wants_page};
    return true;
}

enum td_exit td_gate_exit_status(enum td_verdict verdict)
{
    switch (verdict) {
    case TD_REGRESSION:
        return TD_EXIT_REJECTED;
    case TD_INCONCLUSIVE:
        return TD_EXIT_INCONCLUSIVE;
    case TD_DATA_MISSING:
        return TD_EXIT_MISSING;
    case TD_IMPROVEMENT:
    case TD_CHANGED:
    case TD_SPARSE:
    case TD_NEW:
    case TD_ACCEPTED:
    case TD_PASS:
        return TD_EXIT_DONE;
    }
    g_assert_not_reached();
}
