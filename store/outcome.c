#include "store/outcome.h"

#include "base/links.h"

#include <inttypes.h>

static enum td_status status_named(const char *name)
{
    static const char *const names[] = {
        [TD_LOADED] = "loaded", [TD_DUPLICATE] = "duplicate", [TD_REJECTED] = "rejected"};
    for (enum td_status status = TD_LOADED; status <= TD_REJECTED; status++)
        if (g_strcmp0(name, names[status]) == 0)
            return status;
    return TD_UNDECIDED;
}

/* A code from a newer program is still a rejection, and the JSON keeps its name. */
static enum td_code code_named(const char *name)
{
    for (int code = TD_OK + 1; code < TD_CODE_COUNT; code++)
        if (g_strcmp0(name, td_error_name((enum td_code)code)) == 0)
            return (enum td_code)code;
    return TD_E_MALFORMED;
}

static int64_t trace_id_of(const cJSON *json)
{
    double id = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(json, "trace_id"));
    return id > 0 && id < 0x1p53 ? (int64_t)id : 0;
}

bool td_outcome_from_json(struct td_outcome *outcome, cJSON *json, struct td_error *err)
{
    *outcome =
        (struct td_outcome){.status = status_named(td_json_text(json, "status")), .json = json};
    if (outcome->status == TD_UNDECIDED) {
        td_outcome_clear(outcome);
        return td_fail(err, TD_E_MALFORMED, "an outcome has no known status");
    }
    outcome->trace_id = trace_id_of(json);
    if (outcome->status == TD_REJECTED) {
        const cJSON *error = cJSON_GetObjectItemCaseSensitive(json, "error");
        const char *message = td_json_text(error, "message");
        td_fail(&outcome->error, code_named(td_json_text(error, "code")), "%s",
                message ? message : "");
    }
    return true;
}

void td_outcome_clear(struct td_outcome *outcome)
{
    cJSON_Delete(outcome->json);
    *outcome = (struct td_outcome){0};
}

void td_outcome_add_url(cJSON *json, const char *public_url)
{
    int64_t trace_id = trace_id_of(json);
    if (!trace_id || !public_url)
        return;
    g_autofree char *url = td_link_to_trace(public_url, trace_id);
    cJSON_DeleteItemFromObjectCaseSensitive(json, "url");
    cJSON_AddStringToObject(json, "url", url);
}

bool td_outcome_check_values(const struct td_outcome *outcome, struct td_error *err)
{
    if (outcome->status == TD_REJECTED || cJSON_HasObjectItem(outcome->json, "metrics"))
        return true;
    return td_fail(err, TD_E_SCHEMA_MISMATCH,
                   "an older worker loaded the file without its --metric values; upgrade the "
                   "workers, and upload it again");
}

static void add_time(cJSON *object, const char *name, int64_t ts)
{
    g_autofree char *text = g_strdup_printf("%" PRId64, ts);
    cJSON_AddItemToObject(object, name,
                          ts == TD_NULL ? cJSON_CreateNull() : cJSON_CreateString(text));
}

/* A file can claim any number of lost events; past this, JSON and bigint would not hold it. */
static void add_count(cJSON *object, const char *name, uint64_t count)
{
    cJSON_AddNumberToObject(object, name, (double)MIN(count, 999999999999999));
}

cJSON *td_summary_json(const struct td_summary *summary)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "format", summary->format);
    cJSON_AddStringToObject(json, "header_digest", td_header_digest_name(summary->header_digest));
    cJSON_AddNumberToObject(json, "decoder_version", TD_DECODER_VERSION);
    cJSON_AddBoolToObject(json, "unfinished", summary->unfinished);
    cJSON_AddStringToObject(json, "clock", summary->clock);
    add_time(json, "start_ts", summary->start_ts);
    add_time(json, "end_ts", summary->end_ts);
    add_count(json, "events", summary->events);
    if (*summary->no_events)
        cJSON_AddStringToObject(json, "no_events", summary->no_events);

    cJSON *rows = cJSON_AddObjectToObject(json, "rows");
    for (size_t i = 0; i < summary->table_count; i++)
        add_count(rows, summary->tables[i].table, summary->tables[i].rows);
    cJSON *quality = cJSON_AddObjectToObject(json, "quality");
    for (enum td_quality kind = 0; kind < TD_QUALITY_COUNT; kind++)
        add_count(quality, td_quality_name(kind), summary->quality[kind]);
    return json;
}
