#include "base/output_file.h"
#include "cli/input.h"
#include "cli/output.h"
#include "gate/options.h"
#include "gate/report/json.h"
#include "gate/report/report.h"

static const char *format_of(const struct td_settings *settings)
{
    if (settings->format)
        return settings->format;
    return settings->json ? "json" : "text";
}

static struct td_gate_options options_of(const struct td_settings *settings)
{
    return (struct td_gate_options){.query = {.project = settings->project,
                                              .candidate = settings->candidate,
                                              .baseline = settings->baseline,
                                              .baseline_branch = settings->baseline_branch,
                                              .baseline_builds = settings->baseline_builds,
                                              .scenario = settings->scenario,
                                              .model = settings->model},
                                    .database_url = settings->database_url,
                                    .public_url = settings->public_url,
                                    .format = format_of(settings),
                                    .runs = settings->runs,
                                    .baseline_runs = settings->baseline_runs,
                                    .max_runs = settings->max_runs,
                                    .wait_timeout_ms = settings->wait_timeout,
                                    .wait = settings->wait,
                                    .calibrate = settings->calibrate,
                                    .has_policy = settings->policy != NULL,
                                    .has_table = settings->csv != NULL,
                                    .wants_page = settings->report != NULL};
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
    enum td_exit status = td_gate_exit_status(result->verdict);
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
    struct td_gate_options options = options_of(settings);
    g_autoptr(td_policy) policy =
        td_gate_check_options(&options, &err) ? td_input_policy(settings, &err) : NULL;
    g_autoptr(td_measurements) table =
        policy && settings->csv ? td_input_csv(settings, &err) : NULL;
    struct td_gate gate;
    if (!policy || (settings->csv && !table) || !td_gate_set_up(&options, policy, &gate, &err))
        return td_report_error(settings, NULL, &err);
    gate.table = table;
    return settings->calibrate ? calibrate(settings, &gate) : judge(settings, &gate);
}
