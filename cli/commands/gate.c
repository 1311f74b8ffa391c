#include "gate/gate.h"
#include "base/output_file.h"
#include "cli/input.h"
#include "cli/output.h"
#include "gate/report/json.h"
#include "gate/report/report.h"

#define NO_BASELINE \
    "gate takes --baseline BUILD or --baseline-branch BRANCH, or a policy with a budget"

static enum td_exit exit_status_of(enum td_verdict verdict)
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

static const char *format_of(const struct td_settings *settings)
{
    if (settings->format)
        return settings->format;
    return settings->json ? "json" : "text";
}

/* The first of these that holds is the complaint. */
static bool check_usage(const struct td_settings *s, struct td_error *err)
{
    bool has_baseline = s->baseline || s->baseline_branch;
    const struct {
        bool holds;
        const char *complaint;
    } faults[] = {
        {!td_report_writer_of(format_of(s)), "--format takes text, json, markdown or junit"},
        {!s->csv && !s->database_url,
         "give --csv FILE, or set --database-url or TRACEDOCK_DATABASE_URL"},
        {s->baseline && s->baseline_branch, "give --baseline or --baseline-branch, not both"},
        {s->csv && (s->baseline_branch || s->wait),
         "--baseline-branch and --wait need the database, not --csv"},
        {!has_baseline && (s->calibrate ? !s->csv : !s->policy), NO_BASELINE},
        {!s->candidate && !s->calibrate, "gate takes --candidate BUILD"},
        {s->calibrate && (s->candidate || s->report || s->wait),
         "--calibrate goes without --candidate, --report and --wait"},
        {s->calibrate && !g_strv_contains((const char *[]){"text", "json", NULL}, format_of(s)),
         "--calibrate takes --format text or json"},
        {s->candidate && g_strcmp0(s->candidate, s->baseline) == 0,
         "the baseline is the candidate; --calibrate compares a build with itself"},
        {s->calibrate && s->max_runs, "--calibrate goes without --max-runs"},
        {s->wait && !s->runs, "--wait needs --runs N: how many runs the candidate will have"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        if (faults[i].holds)
            return td_fail(err, TD_E_USAGE, "%s", faults[i].complaint);
    return true;
}

static bool set_max_runs(struct td_policy *policy, uint64_t max_runs, struct td_error *err)
{
    if (max_runs && max_runs < (uint64_t)policy->min_runs)
        return td_fail(err, TD_E_USAGE, "--max-runs must be at least the policy's min_runs, %d",
                       policy->min_runs);
    policy->max_runs = max_runs;
    return true;
}

static bool set_only_budgets(struct td_policy *policy, const struct td_settings *s,
                             struct td_error *err)
{
    policy->only_budgets = !s->baseline && !s->baseline_branch && !s->calibrate;
    return !policy->only_budgets || td_policy_has_budget(policy) ||
           td_fail(err, TD_E_USAGE, NO_BASELINE);
}

static bool write_html(FILE *out, const void *result, G_GNUC_UNUSED struct td_error *err)
{
    g_autofree char *html = td_report_html(result);
    fputs(html, out);
    return true;
}

static enum td_exit judge(const struct td_settings *settings, const struct td_gate *gate)
{
    struct td_error err;
    g_autoptr(td_gate_result) result = td_gate_run(gate, &err);
    if (!result)
        return td_report_error(settings, NULL, &err);
    td_report_writer_of(format_of(settings))(stdout, result);
    (void)fflush(stdout);
    enum td_exit status = exit_status_of(result->verdict);
    if (!settings->report || td_write_output_file(settings->report, write_html, result, &err))
        return status;
    err.code = TD_E_USAGE; /* the manual promises status 2, whatever the cause */
    /* Without --json, since standard output already holds its one document. */
    enum td_exit failure = td_print_error(settings, NULL, &err);
    return status == TD_EXIT_DONE ? failure : status;
}

static enum td_exit calibrate(const struct td_settings *settings, const struct td_gate *gate)
{
    struct td_error err;
    g_autoptr(td_calibration) calibration = td_gate_calibrate(gate, &err);
    if (!calibration)
        return td_report_error(settings, NULL, &err);
    if (g_str_equal(format_of(settings), "json")) {
        g_autoptr(cJSON) json = td_calibration_json(calibration);
        td_print_json(json);
    } else {
        td_report_calibration(stdout, calibration);
    }
    return TD_EXIT_DONE;
}

enum td_exit td_command_gate(const struct td_settings *settings)
{
    struct td_error err;
    g_autoptr(td_policy) policy =
        check_usage(settings, &err) ? td_input_policy(settings, &err) : NULL;
    g_autoptr(td_measurements) table =
        policy && settings->csv ? td_input_csv(settings, &err) : NULL;
    if (!policy || (settings->csv && !table) || !set_max_runs(policy, settings->max_runs, &err) ||
        !set_only_budgets(policy, settings, &err))
        return td_report_error(settings, NULL, &err);
    struct td_gate gate = {.query = {.project = settings->project,
                                     .candidate = settings->candidate,
                                     .baseline = settings->baseline,
                                     .baseline_branch = settings->baseline_branch,
                                     .baseline_builds = settings->baseline_builds,
                                     .scenario = settings->scenario,
                                     .model = settings->model},
                           .policy = policy,
                           .table = table,
                           .database_url = settings->database_url,
                           .runs = settings->runs,
                           .baseline_runs = settings->baseline_runs,
                           .wait_ms = settings->wait ? settings->wait_timeout : 0,
                           .with_flame_graphs = settings->report != NULL};
    return settings->calibrate ? calibrate(settings, &gate) : judge(settings, &gate);
}
