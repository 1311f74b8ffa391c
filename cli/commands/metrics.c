#include "base/json.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/s3.h"
#include "gate/measurements/units.h"
#include "store/evaluate.h"
#include "store/projects.h"
#include "store/select.h"
#include "store/version.h"
#include "worker/definitions/file.h"
#include "worker/repair/restore.h"

#include <inttypes.h>

struct call {
    const struct td_settings *settings;
    char **operands;           /* after the action's word */
    const GArray *definitions; /* of the file, if the action takes one */
    PGconn *db;
    GStringChunk *texts;
    enum td_exit status;
    struct td_detail_source originals; /* its `fetch` is NULL without --archive */
};

static const char *project_of(const struct call *call)
{
    return call->settings->project ? call->settings->project : TD_DEFAULT_PROJECT;
}

static const struct td_definition *definition_at(const struct call *call, guint index)
{
    return &g_array_index(call->definitions, struct td_definition, index);
}

static cJSON *json_for(const char *project, const char *name)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", name);
    cJSON_AddStringToObject(json, "project", project);
    return json;
}

static void print_added(const struct call *call, const char *name,
                        const struct td_added_definition *added)
{
    if (!call->settings->json) {
        td_print_line("%-9s  %s (version %" PRId64 ")", added->change, name, added->version);
        return;
    }
    g_autoptr(cJSON) json = json_for(project_of(call), name);
    cJSON_AddStringToObject(json, "status", added->change);
    cJSON_AddNumberToObject(json, "version", (double)added->version);
    td_print_json(json);
}

static bool add(struct call *call, struct td_error *err)
{
    g_autoptr(GArray) added =
        td_definitions_add(call->db, project_of(call), call->definitions, call->texts, err);
    if (!added)
        return false;
    for (guint i = 0; i < added->len; i++)
        print_added(call, definition_at(call, i)->name,
                    &g_array_index(added, struct td_added_definition, i));
    g_autoptr(GArray) traces = td_traces_to_backfill(call->db, project_of(call), false, err);
    if (traces && traces->len && !call->settings->json)
        td_print_line("Loaded traces that lack values: %u. Run `tracedock metrics backfill`.",
                      traces->len);
    return traces != NULL;
}

static bool remove_one(struct call *call, struct td_error *err)
{
    const char *name = call->operands[0];
    if (!g_utf8_validate(name, -1, NULL))
        return td_fail(err, TD_E_USAGE, "names must be UTF-8");
    if (!td_definition_remove(call->db, project_of(call), name, err))
        return false;
    g_autoptr(cJSON) json = json_for(project_of(call), name);
    cJSON_AddStringToObject(json, "status", "removed");
    if (call->settings->json)
        td_print_json(json);
    else
        td_print_line("Removed %s.", name);
    return true;
}

static void print_tally_json(const struct td_definition_tally *tally)
{
    g_autoptr(cJSON) json = json_for(tally->project, tally->name);
    cJSON_AddNumberToObject(json, "version", (double)tally->version);
    cJSON_AddItemToObject(json, "definition", cJSON_Parse(tally->spec));
    cJSON_AddNumberToObject(json, "measured", (double)tally->measured);
    cJSON_AddNumberToObject(json, "unmatched", (double)tally->unmatched);
    cJSON_AddNumberToObject(json, "failed", (double)tally->failed);
    cJSON_AddNumberToObject(json, "expired", (double)tally->expired);
    cJSON_AddNumberToObject(json, "pending", (double)tally->pending);
    if (tally->last_error) {
        cJSON_AddStringToObject(json, "last_error", tally->last_error);
        cJSON_AddNumberToObject(json, "last_failed_trace_id", (double)tally->failed_trace_id);
    }
    td_print_json(json);
}

static void print_tally(const struct td_definition_tally *tally)
{
    bool is_default = g_str_equal(tally->project, TD_DEFAULT_PROJECT);
    td_print_line("%7" PRId64 "  %8" PRId64 "  %9" PRId64 "  %6" PRId64 "  %7" PRId64 "  %7" PRId64
                  "  %s%s%s",
                  tally->version, tally->measured, tally->unmatched, tally->failed, tally->expired,
                  tally->pending, tally->name,
                  is_default ? "" : "  project=", is_default ? "" : tally->project);
    if (tally->last_error)
        td_print_line("%9slast failed on trace %" PRId64 ": %s", "", tally->failed_trace_id,
                      tally->last_error);
}

static bool list(struct call *call, struct td_error *err)
{
    g_autoptr(GArray) tallies =
        td_definitions_list(call->db, call->settings->project, call->texts, err);
    if (!tallies)
        return false;
    bool json = call->settings->json, has_expired = false;
    if (!json)
        td_print_line(tallies->len ? "version  measured  unmatched  failed  expired  pending  name"
                                   : "No metric is defined.");
    for (guint i = 0; i < tallies->len; i++) {
        const struct td_definition_tally *tally =
            &g_array_index(tallies, struct td_definition_tally, i);
        (json ? print_tally_json : print_tally)(tally);
        has_expired |= tally->expired > 0;
    }
    if (has_expired && !json)
        td_print_line("Expired traces had lost their events to retention, and have no value. "
                      "`tracedock metrics backfill --archive` reads their originals, and "
                      "`tracedock reload FILE` restores one.");
    return true;
}

/* Without an archive, or without its original there, an expired trace is only counted as that. */
static bool backfill_trace(struct call *call, int64_t trace_id, struct td_error *err)
{
    const char *project = call->settings->project;
    if (!td_evaluate_and_commit(call->db, trace_id, project, TD_REDO_FAILED, err))
        return false;
    if (!call->originals.fetch ||
        td_detail_backfill(call->db, trace_id, project, &call->originals, err))
        return true;
    if (td_error_class(err->code) == TD_RETRY)
        return false;
    td_print_warning("backfill", "%s", err->message);
    return true;
}

static bool check_none_pending(struct call *call, const GArray *traces, struct td_error *err)
{
    g_autoptr(GArray) pending = td_traces_pending(call->db, traces, call->settings->project, err);
    if (!pending || !pending->len)
        return pending != NULL;
    td_print_warning("backfill",
                     "traces that stay pending, since their events are not in the database: %u%s",
                     pending->len, call->originals.fetch ? "" : "; give --archive");
    call->status = TD_EXIT_MISSING;
    return true;
}

/* Each trace is committed by itself, so the next call goes on where this one is stopped. */
static bool backfill(struct call *call, struct td_error *err)
{
    g_autoptr(GArray) traces = td_traces_to_backfill(call->db, call->settings->project,
                                                     call->originals.fetch != NULL, err);
    if (!traces)
        return false;
    struct td_progress progress = td_progress_start("backfill");
    bool ok = true;
    for (guint i = 0; ok && i < traces->len; i++) {
        td_progress_update(&progress, (double)i / traces->len);
        ok = backfill_trace(call, g_array_index(traces, int64_t, i), err);
    }
    td_progress_end(&progress);
    if (ok && !call->settings->json)
        td_print_line("Traces evaluated: %u.", traces->len);
    return ok && list(call, err) && check_none_pending(call, traces, err);
}

static void print_tried_json(const char *name, const struct td_tried_value *tried)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", name);
    cJSON_AddStringToObject(json, "status", tried->status);
    if (g_str_equal(tried->status, "measured")) {
        cJSON_AddNumberToObject(json, "value", tried->value);
        cJSON_AddStringToObject(json, "unit", tried->unit);
    }
    td_json_add_text_if_any(json, "error", tried->error);
    td_print_json(json);
}

static void print_tried(const char *name, const struct td_tried_value *tried)
{
    if (g_str_equal(tried->status, "measured")) {
        g_autofree char *amount = td_amount_text(tried->value, tried->unit);
        bool is_scaled = g_str_equal(tried->unit, "ns") || g_str_equal(tried->unit, "bytes");
        if (is_scaled)
            td_print_line("%s: %.15g %s (%s)", name, tried->value, tried->unit, amount);
        else
            td_print_line("%s: %.15g", name, tried->value);
    } else if (tried->error) {
        td_print_line("%s: failed: %s", name, tried->error);
    } else if (g_str_equal(tried->status, "expired")) {
        td_print_line("%s: no value: the trace's events have expired", name);
    } else {
        td_print_line("%s: no value: nothing in the trace matches", name);
    }
}

static bool try_file(struct call *call, struct td_error *err)
{
    g_autofree char *key = td_input_key(call->settings, call->operands[1], err);
    g_autoptr(GArray) traces =
        key ? td_select_trace(call->db, key, &(struct td_labels){0}, err) : NULL;
    if (!traces)
        return false;
    int64_t trace_id = g_array_index(traces, struct td_run_trace, 0).trace_id;
    /* Closing the connection rolls it back. */
    if (!td_detail_begin_trial(call->db, trace_id, call->definitions, &call->originals, err))
        return false;
    for (guint i = 0; i < call->definitions->len; i++) {
        const struct td_definition *definition = definition_at(call, i);
        struct td_tried_value tried;
        if (!td_definition_try(call->db, definition, trace_id, call->texts, &tried, err))
            return false;
        (call->settings->json ? print_tried_json : print_tried)(definition->name, &tried);
        if (tried.error)
            call->status = TD_EXIT_REJECTED;
    }
    return true;
}

static const struct action {
    const char *word;
    guint operands;
    bool takes_file; /* as its first operand */
    bool (*run)(struct call *call, struct td_error *err);
} actions[] = {
    {"add", 1, true, add},
    {"list", 0, false, list},
    {"remove", 1, false, remove_one},
    {"backfill", 0, false, backfill},
    {"try", 2, true, try_file},
};

static GArray *read_definitions(const struct td_settings *settings, const char *path,
                                struct td_error *err)
{
    g_autoptr(td_snapshot) file = td_input_open(settings, path, err);
    GArray *definitions = file ? td_definitions_parse(td_snapshot_bytes(file), err) : NULL;
    if (!definitions)
        td_fail_within(err, "%s", path);
    return definitions;
}

static enum td_exit run(const struct td_settings *settings, const struct action *action)
{
    struct td_error err;
    char **operands = (char **)settings->operands->pdata + 1;
    g_autoptr(GArray) definitions =
        action->takes_file ? read_definitions(settings, operands[0], &err) : NULL;
    if (action->takes_file && !definitions)
        return td_report_error(settings, NULL, &err);
    g_autoptr(td_archive) archive = NULL;
    if (!td_settings_archive(settings, &archive, &err))
        return td_report_error(settings, NULL, &err);
    g_autoptr(PGconn) db = td_db_open(settings->database_url, &err);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
    struct td_restorer restorer = {archive, td_settings_decode_options(settings)};
    struct call call = {
        settings, operands, definitions, db, texts, TD_EXIT_DONE, td_restorer_source(&restorer)};
    return db && action->run(&call, &err) ? call.status : td_report_error(settings, NULL, &err);
}

enum td_exit td_command_metrics(const struct td_settings *settings)
{
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
        if (g_str_equal(settings->operands->pdata[0], actions[i].word) &&
            settings->operands->len == 1 + actions[i].operands)
            return run(settings, &actions[i]);
    struct td_error err;
    td_fail(&err, TD_E_USAGE,
            "metrics takes add FILE, list, remove NAME, backfill or try FILE TRACE_ID");
    return td_report_error(settings, NULL, &err);
}
