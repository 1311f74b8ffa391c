#include "cli/output.h"

#include <inttypes.h>
#include <stdio.h>

static const enum td_exit exit_statuses[] = {
    [TD_REJECT] = TD_EXIT_REJECTED,     [TD_RETRY] = TD_EXIT_UNREACHABLE,
    [TD_REPEATABLE] = TD_EXIT_REJECTED, [TD_USAGE] = TD_EXIT_USAGE,
    [TD_MISSING] = TD_EXIT_MISSING,
};

void td_print_json(const cJSON *json)
{
    g_autofree char *line = cJSON_PrintUnformatted(json);
    g_autofree char *valid = g_utf8_make_valid(line, -1); /* file names can be any bytes */
    puts(valid);
    fflush(stdout);
}

void td_print_warning(const char *file, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = g_strdup_printf("%s: warning: %s", file, text);
    g_autofree char *printable = td_printable(line);
    fprintf(stderr, "%s\n", printable);
}

void td_print_line(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *printable = td_printable(line);
    puts(printable);
    fflush(stdout);
}

char *td_format_labels(const cJSON *labels)
{
    GString *text = g_string_new(NULL);
    const cJSON *label = NULL;
    cJSON_ArrayForEach(label, labels)
        g_string_append_printf(text, "  %s=%s", label->string,
                               cJSON_IsString(label) ? label->valuestring : "");
    return g_string_free(text, false);
}

cJSON *td_json_with_file(const char *file, const cJSON *json)
{
    cJSON *copy = cJSON_CreateObject();
    td_json_add_text_if_any(copy, "file", file);
    const cJSON *member = NULL;
    cJSON_ArrayForEach(member, json)
        cJSON_AddItemToObject(copy, member->string, cJSON_Duplicate(member, true));
    return copy;
}

enum td_exit td_print_error(const struct td_settings *settings, const char *file,
                            const struct td_error *err)
{
    g_autofree char *line =
        g_strdup_printf("%s: %s%s: %s", file ? file : "tracedock",
                        td_error_class(err->code) == TD_REJECT ? "rejected: " : "",
                        td_error_name(err->code), err->message);
    g_autofree char *printable = td_printable(line);
    struct td_logger log = td_settings_logger(settings);
    if (log.json) /* a collector must not miss why a worker ended */
        td_log(&log, TD_LOG_ERROR, "%s", printable);
    else
        fprintf(stderr, "%s\n", printable);
    return exit_statuses[td_error_class(err->code)];
}

enum td_exit td_report_error(const struct td_settings *settings, const char *file,
                             const struct td_error *err)
{
    enum td_exit status = td_print_error(settings, file, err);
    if (settings->json) {
        g_autoptr(cJSON) json = td_json_with_file(file, NULL);
        cJSON_AddStringToObject(json, "status", status == TD_EXIT_REJECTED ? "rejected" : "failed");
        cJSON_AddItemToObject(json, "error", td_error_json(err));
        td_print_json(json);
    }
    return status;
}

static double number(const cJSON *object, const char *name)
{
    return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, name));
}

char *td_describe_values(const cJSON *outcome)
{
    double runs = number(outcome, "runs");
    double in_file = number(cJSON_GetObjectItemCaseSensitive(outcome, "rows"), "result");
    double values = (in_file > 0 ? in_file : 0) +
                    cJSON_GetArraySize(cJSON_GetObjectItemCaseSensitive(outcome, "metrics"));
    if (!(runs > 0))
        return g_strdup("");
    return g_strdup_printf(", %.0f value%s in %.0f run%s", values, values == 1 ? "" : "s", runs,
                           runs == 1 ? "" : "s");
}

static void print_trace(const char *file, const struct td_outcome *outcome)
{
    const cJSON *json = outcome->json;
    const cJSON *quality = cJSON_GetObjectItemCaseSensitive(json, "quality");
    double lost = number(quality, "lost_events"), absurd = number(quality, "absurd_periods");
    g_autoptr(GString) warnings = g_string_new(NULL);
    if (lost > 0)
        g_string_append_printf(warnings, ", %.0f lost", lost);
    if (absurd > 0)
        g_string_append_printf(warnings, ", %.0f with an absurd period", absurd);
    if (cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(json, "unfinished")))
        g_string_append(warnings, ", unfinished");
    g_autofree char *values = td_describe_values(json);
    if (cJSON_HasObjectItem(cJSON_GetObjectItemCaseSensitive(json, "rows"), "result"))
        td_print_line("%s: loaded as trace %" PRId64 " (%s)%s", file, outcome->trace_id,
                      td_json_text(json, "format"), values);
    else
        td_print_line("%s: %s trace %" PRId64 " (%s, %.0f events%s, header digest %s)%s", file,
                      outcome->status == TD_LOADED ? "loaded as" : "duplicate of",
                      outcome->trace_id, td_json_text(json, "format"), number(json, "events"),
                      warnings->str, td_json_text(json, "header_digest"), values);
    if (td_json_text(json, "url"))
        td_print_line("%s: %s", file, td_json_text(json, "url"));
    if (cJSON_HasObjectItem(json, "no_events"))
        td_print_line("%s: no events: %s", file, td_json_text(json, "no_events"));
    if (cJSON_HasObjectItem(json, "restore_command"))
        td_print_line("%s: its events are not in the database; for them run `%s`", file,
                      td_json_text(json, "restore_command"));
}

void td_warn_of_outcome(const char *subject, const cJSON *outcome)
{
    const cJSON *given = cJSON_GetObjectItemCaseSensitive(outcome, "labels");
    const cJSON *kept = NULL;
    cJSON_ArrayForEach(kept, cJSON_GetObjectItemCaseSensitive(outcome, "run_keeps"))
        td_print_warning(subject,
                         "%s=%s changes nothing, since its run already has %s=%s; "
                         "`tracedock relabel` corrects the earlier uploads",
                         kept->string, td_json_text(given, kept->string), kept->string,
                         cJSON_GetStringValue(kept));
    const cJSON *warning = NULL;
    cJSON_ArrayForEach(warning, cJSON_GetObjectItemCaseSensitive(outcome, "warnings"))
        td_print_warning(subject, "%s", cJSON_IsString(warning) ? warning->valuestring : "");
}

enum td_exit td_report_outcome(const struct td_settings *settings, const char *file,
                               const struct td_outcome *outcome)
{
    if (settings->json) {
        g_autoptr(cJSON) json = td_json_with_file(file, outcome->json);
        td_print_json(json);
    }
    if (outcome->status == TD_REJECTED) {
        td_print_error(settings, file, &outcome->error);
        return TD_EXIT_REJECTED;
    }
    if (!settings->json)
        print_trace(file, outcome);
    td_warn_of_outcome(file, outcome->json);
    return TD_EXIT_DONE;
}
