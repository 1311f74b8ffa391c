#include "worker/job/inspect.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/progress.h"

enum {
    MAX_DETAILS_SHOWN = 20,
};

static void print_details(const GArray *details)
{
    unsigned shown = MIN(details->len, MAX_DETAILS_SHOWN);
    if (shown)
        td_print_line("  quality");
    for (unsigned i = 0; i < shown; i++) {
        const struct td_quality_detail *detail =
            &g_array_index(details, struct td_quality_detail, i);
        td_print_line("    %-24s %12" G_GINT64_FORMAT "  %s", detail->kind, detail->count,
                      detail->subject);
    }
    if (details->len > shown)
        td_print_line("    and %u more, which --json lists", details->len - shown);
}

static void print_gaps(const td_gaps *gaps)
{
    g_auto(GStrv) sentences = td_gaps_explain(gaps);
    if (*sentences)
        td_print_line("  profile, before any stored symbols");
    for (char **sentence = sentences; *sentence; sentence++)
        td_print_line("    %s", *sentence);
}

static void print_text(const char *path, const struct td_inspection *found)
{
    const struct td_summary *summary = &found->summary;
    g_autofree char *size_text = g_format_size(found->size);
    td_print_line("%s", path);
    td_print_line("  format         %s, %s%s", summary->format, size_text,
                  summary->unfinished ? ", unfinished" : "");
    td_print_line("  sha256         %s", found->sha256.hex);
    td_print_line("  header digest  %s", td_header_digest_name(summary->header_digest));
    td_print_line("  events         %" G_GUINT64_FORMAT ", and %" G_GUINT64_FORMAT " lost",
                  summary->events, summary->quality[TD_Q_LOST_EVENTS]);
    if (*summary->no_events)
        td_print_line("  no events      %s", summary->no_events);
    if (summary->start_ts != TD_NULL)
        td_print_line("  time           %.3f s from %.3f s, clock %s",
                      ((double)summary->end_ts - (double)summary->start_ts) / 1e9,
                      (double)summary->start_ts / 1e9, summary->clock);
    if (summary->quality[TD_Q_UNOWNED_CPU_TIME])
        td_print_line("  no process     %.3f ms of CPU time, counted under [unknown]",
                      (double)summary->quality[TD_Q_UNOWNED_CPU_TIME] / 1e6);
    if (summary->table_count)
        td_print_line("  rows");
    for (size_t i = 0; i < summary->table_count; i++)
        td_print_line("    %-24s %12" G_GUINT64_FORMAT, summary->tables[i].table,
                      summary->tables[i].rows);
    print_details(found->details);
    print_gaps(found->gaps);
}

static cJSON *detail_json(const struct td_quality_detail *detail)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "kind", detail->kind);
    cJSON_AddStringToObject(json, "subject", detail->subject);
    cJSON_AddNumberToObject(json, "count", (double)detail->count);
    return json;
}

static void print_json(const char *path, const struct td_inspection *found)
{
    g_autoptr(cJSON) fields = td_summary_json(&found->summary);
    g_autoptr(cJSON) json = td_json_with_file(path, fields);
    cJSON_AddStringToObject(json, "status", "valid");
    cJSON_AddStringToObject(json, "sha256", found->sha256.hex);
    cJSON_AddNumberToObject(json, "size", (double)found->size);
    cJSON *details = cJSON_AddArrayToObject(json, "quality_details");
    for (unsigned i = 0; i < found->details->len; i++)
        cJSON_AddItemToArray(
            details, detail_json(&g_array_index(found->details, struct td_quality_detail, i)));
    cJSON *gaps = cJSON_AddArrayToObject(json, "profile_gaps");
    g_auto(GStrv) sentences = td_gaps_explain(found->gaps);
    for (char **sentence = sentences; *sentence; sentence++)
        cJSON_AddItemToArray(gaps, cJSON_CreateString(*sentence));
    td_print_json(json);
}

static enum td_exit inspect_file(const struct td_settings *settings, const char *path,
                                 void *context G_GNUC_UNUSED)
{
    struct td_error err;
    g_autoptr(td_snapshot) input = td_input_trace(settings, path, &err);
    if (!input)
        return td_report_error(settings, path, &err);

    struct td_progress progress = td_progress_start(path);
    struct td_decode_options options =
        td_progress_watch(&progress, td_settings_decode_options(settings));
    struct td_inspection found;
    bool ok = td_inspect(td_snapshot_bytes(input), settings->sha256, &options, &found, &err);
    td_progress_end(&progress);

    if (ok && settings->json)
        print_json(path, &found);
    else if (ok)
        print_text(path, &found);
    td_inspection_clear(&found);
    return ok ? TD_EXIT_DONE : td_report_error(settings, path, &err);
}

enum td_exit td_command_inspect(const struct td_settings *settings)
{
    return td_each_file(settings, inspect_file, NULL);
}
