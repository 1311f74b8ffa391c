#include "store/maintain.h"

#include "cli/output.h"
#include "cli/s3.h"
#include "worker/archive/retention.h"

#include <inttypes.h>

static void print_json(const GArray *results, bool dry_run)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "dry_run", dry_run);
    cJSON *postponed = cJSON_CreateObject();
    for (unsigned i = 0; i < results->len; i++) {
        const struct td_maintenance_result *result =
            &g_array_index(results, struct td_maintenance_result, i);
        cJSON_AddNumberToObject(json, result->name, (double)result->done);
        if (result->postponed)
            cJSON_AddNumberToObject(postponed, result->name, (double)result->postponed);
    }
    cJSON_AddItemToObject(json, "postponed", postponed);
    td_print_json(json);
}

static void print_text(const GArray *results, bool dry_run)
{
    if (dry_run)
        td_print_line("A dry run: nothing has changed.");
    for (unsigned i = 0; i < results->len; i++) {
        const struct td_maintenance_result *result =
            &g_array_index(results, struct td_maintenance_result, i);
        g_autofree char *words = g_strdelimit(g_strdup(result->name), "_", ' ');
        g_autofree char *rest = g_strdup_printf(
            "  (%" PRId64 " more in use, and left to the next run)", result->postponed);
        td_print_line("%-24s%8" PRId64 "%s", words, result->done, result->postponed ? rest : "");
    }
}

static void warn_of_originals(const GArray *results)
{
    for (unsigned i = 0; i < results->len; i++) {
        const struct td_maintenance_result *result =
            &g_array_index(results, struct td_maintenance_result, i);
        if (g_str_equal(result->name, "originals_deleted") && result->postponed)
            td_print_warning(
                "tracedock",
                "without --archive, originals that are due stay in the archive: %" PRId64,
                result->postponed);
    }
}

static uint64_t or_rollup_days(uint64_t days, const struct td_settings *settings)
{
    return days ? days : settings->rollup_days;
}

enum td_exit td_command_maintain(const struct td_settings *settings)
{
    struct td_retention retention = {
        .days = {[TD_DETAIL_DAYS] = settings->detail_days,
                 [TD_ROLLUP_DAYS] = settings->rollup_days,
                 [TD_VERDICT_DAYS] = or_rollup_days(settings->verdict_days, settings),
                 [TD_SYMBOL_DAYS] = or_rollup_days(settings->symbol_days, settings),
                 [TD_ARCHIVE_DAYS] = or_rollup_days(settings->archive_days, settings)},
        .lock_wait_ms = (int64_t)settings->lock_wait,
        .dry_run = settings->dry_run,
    };
    struct td_error err;
    g_autoptr(GArray) results = g_array_new(false, false, sizeof(struct td_maintenance_result));
    g_autoptr(td_archive) archive = NULL;
    if (!td_settings_archive(settings, &archive, &err) ||
        !td_maintain(settings->database_url, &retention, results, &err))
        return td_report_error(settings, NULL, &err);
    bool ok = td_maintain_archive(settings->database_url, archive, &retention, results, &err);
    if (!ok && settings->json)
        return td_report_error(settings, NULL, &err);
    (settings->json ? print_json : print_text)(results, settings->dry_run);
    if (!archive)
        warn_of_originals(results);
    return ok ? TD_EXIT_DONE : td_report_error(settings, NULL, &err);
}
