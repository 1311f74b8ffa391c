#include "gate/gate.h"
#include "base/output_file.h"
#include "cli/input.h"
#include "cli/output.h"
#include "gate/report/report.h"

static const struct {
    const char *verdict;
    enum td_exit status;
} exits[] = {
    {"pass", TD_EXIT_DONE},
    {"regression", TD_EXIT_REJECTED},
    {"inconclusive", TD_EXIT_INCONCLUSIVE},
    {"missing", TD_EXIT_MISSING},
};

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
        {!has_baseline && !(s->calibrate && s->csv),
         "gate takes --baseline BUILD or --baseline-branch BRANCH"},
        {!s->candidate && !s->calibrate, "gate takes --candidate BUILD"},
        {s->calibrate && (s->candidate || s->report || s->wait),
         "--calibrate goes without --candidate, --report and --wait"},
        {s->calibrate && !g_strv_contains((const char *[]){"text", "json", NULL}, format_of(s)),
         "--calibrate takes --format text or json"},
        {s->candidate && g_strcmp0(s->candidate, s->baseline) == 0,
         "the baseline is the candidate; --calibrate compares a build with itself"},
        {s->wait && !s->runs, "--wait needs --runs N: how many runs the candidate will have"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        if (faults[i].holds)
            return td_fail(err, TD_E_USAGE, "%s", faults[i].complaint);
    return true;
}

static bool write_html(FILE *out, const void *html, G_GNUC_UNUSED struct td_error *err)
{
    fputs(html, out);
    return true;
}

static bool write_page(const char *path, const cJSON *result, const GPtrArray *flame_graphs,
                       struct td_error *err)
{
    g_autofree char *html = td_report_html(result, flame_graphs);
    if (td_write_output_file(path, write_html, html, err))
        return true;
    err->code = TD_E_USAGE; /* the manual promises status 2, whatever the cause */
    return false;
}

static enum td_exit exit_of(const cJSON *result)
{
    size_t i = 0;
    while (!g_str_equal(exits[i].verdict, td_json_text(result, "verdict")))
        i++;
    return exits[i].status;
}

static enum td_exit judge(const struct td_settings *settings, const struct td_gate *gate)
{
    struct td_error err;
    g_autoptr(GPtrArray) flame_graphs =
        settings->report ? g_ptr_array_new_with_free_func(g_free) : NULL;
    g_autoptr(cJSON) result = td_gate_run(gate, flame_graphs, &err);
    if (!result)
        return td_report_error(settings, NULL, &err);
    td_report_writer_of(format_of(settings))(stdout, result);
    (void)fflush(stdout);
    enum td_exit status = exit_of(result);
    if (!settings->report || write_page(settings->report, result, flame_graphs, &err))
        return status;
    /* Without --json, since standard output already holds its one document. */
    enum td_exit failure = td_print_error(settings, NULL, &err);
    return status == TD_EXIT_DONE ? failure : status;
}

static enum td_exit calibrate(const struct td_settings *settings, const struct td_gate *gate)
{
    struct td_error err;
    g_autoptr(cJSON) result = td_gate_calibrate(gate, &err);
    if (!result)
        return td_report_error(settings, NULL, &err);
    if (g_str_equal(format_of(settings), "json"))
        td_print_json(result);
    else
        td_report_calibration(stdout, result);
    return TD_EXIT_DONE;
}

enum td_exit td_command_gate(const struct td_settings *settings)
{
    struct td_error err;
    g_autoptr(td_policy) policy =
        check_usage(settings, &err) ? td_input_policy(settings, &err) : NULL;
    g_autoptr(td_measurements) table =
        policy && settings->csv ? td_input_csv(settings, &err) : NULL;
    if (!policy || (settings->csv && !table))
        return td_report_error(settings, NULL, &err);
    struct td_gate gate = {.query = {.candidate = settings->candidate,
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
                           .wait_ms = settings->wait ? settings->wait_timeout : 0};
    return settings->calibrate ? calibrate(settings, &gate) : judge(settings, &gate);
}
