#include "cli/input.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "codec/core/pipeline.h"

enum {
    MAX_DETAILS_SHOWN = 20,
};

struct inspection {
    struct td_bytes blob;
    const char *expected_sha256;
    struct td_decode_options options;
    struct td_sha256 sha256;
    struct td_summary summary;
    cJSON *details;
};

/* A sink that keeps the rows of table `quality`, as objects in the array `context`. */
static bool keep_quality(void *context, const struct td_block *block,
                         struct td_error *err G_GNUC_UNUSED)
{
    if (strcmp(block->table->name, "quality") != 0)
        return true;
    for (size_t row = 0; row < block->row_count; row++) {
        cJSON *detail = cJSON_CreateObject();
        for (size_t i = 0; i < block->table->column_count; i++) {
            const struct td_column *column = &block->table->columns[i];
            const void *cell = td_block_cell(block, row, column);
            if (column->type == TD_TEXT) {
                const struct td_bytes *bytes = cell;
                g_autofree char *text = g_strdup_printf("%.*s", TD_BYTES_ARG(*bytes));
                cJSON_AddStringToObject(detail, column->name, text);
            } else {
                cJSON_AddNumberToObject(detail, column->name, (double)*(const int64_t *)cell);
            }
        }
        cJSON_AddItemToArray(context, detail);
    }
    return true;
}

static void print_details(const cJSON *details)
{
    int shown = 0, count = cJSON_GetArraySize(details);
    if (count)
        td_print_line("  quality");
    for (const cJSON *detail = details->child; detail && shown < MAX_DETAILS_SHOWN;
         detail = detail->next, shown++)
        td_print_line("    %-24s %12.0f  %s", td_json_text(detail, "kind"),
                      cJSON_GetNumberValue(cJSON_GetObjectItem(detail, "count")),
                      td_json_text(detail, "subject"));
    if (count > shown)
        td_print_line("    and %d more, which --json lists", count - shown);
}

static void print_text(const char *path, const struct inspection *found)
{
    const struct td_summary *summary = &found->summary;
    g_autofree char *size_text = g_format_size(found->blob.size);
    td_print_line("%s", path);
    td_print_line("  format         %s, %s%s", summary->format, size_text,
                  summary->unfinished ? ", unfinished" : "");
    td_print_line("  sha256         %s", found->sha256.hex);
    td_print_line("  header digest  %s", td_header_digest_name(summary->header_digest));
    td_print_line("  events         %" G_GUINT64_FORMAT ", and %" G_GUINT64_FORMAT " lost",
                  summary->events, summary->quality[TD_Q_LOST_EVENTS]);
    if (summary->start_ts != TD_NULL)
        td_print_line("  time           %.3f s from %.3f s, clock %s",
                      ((double)summary->end_ts - (double)summary->start_ts) / 1e9,
                      (double)summary->start_ts / 1e9, summary->clock);
    if (summary->table_count)
        td_print_line("  rows");
    for (size_t i = 0; i < summary->table_count; i++)
        td_print_line("    %-24s %12" G_GUINT64_FORMAT, summary->tables[i].table,
                      summary->tables[i].rows);
    print_details(found->details);
}

static void print_json(const char *path, const struct inspection *found)
{
    g_autoptr(cJSON) fields = td_summary_json(&found->summary);
    g_autoptr(cJSON) json = td_json_with_file(path, fields);
    cJSON_AddStringToObject(json, "status", "valid");
    cJSON_AddStringToObject(json, "sha256", found->sha256.hex);
    cJSON_AddNumberToObject(json, "size", (double)found->blob.size);
    cJSON_AddItemReferenceToObject(json, "quality_details", found->details);
    td_print_json(json);
}

static bool identify(void *context, struct td_error *err)
{
    struct inspection *found = context;
    return td_identify(found->blob, &found->options.limits, found->expected_sha256, &found->sha256,
                       err);
}

static bool decode(void *context, struct td_error *err)
{
    struct inspection *found = context;
    struct td_sink sink = {keep_quality, found->details};
    return td_decode(found->blob, &found->options, sink, &found->summary, err);
}

static enum td_exit inspect_file(const struct td_settings *settings, const char *path,
                                 void *context G_GNUC_UNUSED)
{
    struct td_error err;
    g_autoptr(GMappedFile) input = td_input_open(settings, path, &err);
    if (!input)
        return td_report_error(settings, path, &err);

    struct td_progress progress = td_progress_start(path);
    g_autoptr(cJSON) details = cJSON_CreateArray();
    struct inspection found = {
        .blob = td_mapped_bytes(input),
        .expected_sha256 = settings->sha256,
        .options = td_progress_watch(&progress, td_settings_decode_options(settings)),
        .details = details};
    /* The size comes first, so that a file over the limit is not decoded meanwhile. */
    bool ok = td_check_blob_size(found.blob.size, &found.options.limits, &err) &&
              td_check_beside((struct td_step){identify, &found}, (struct td_step){decode, &found},
                              found.options.threads, &err);
    td_progress_end(&progress);

    if (!ok)
        return td_report_error(settings, path, &err);
    if (settings->json)
        print_json(path, &found);
    else
        print_text(path, &found);
    return TD_EXIT_DONE;
}

enum td_exit td_command_inspect(const struct td_settings *settings)
{
    return td_each_file(settings, inspect_file, NULL);
}
