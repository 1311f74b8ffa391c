#include "store/uploads.h"

#include "store/array.h"
#include "store/projects.h"

#include <inttypes.h>

enum {
    MAX_TEXT_FIELD = 1024,
};

bool td_store_ask_outcome(struct td_store *store, const char *sql, int count,
                          const char *const *params, struct td_outcome *outcome,
                          struct td_error *err)
{
    g_autofree char *text = td_store_ask_unchecked(store, sql, count, params, err);
    return text && (!*text || td_outcome_from_json(outcome, cJSON_Parse(text), err));
}

static void add_text(cJSON *object, const char *name, const char *text)
{
    if (!text)
        return;
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, MAX_TEXT_FIELD));
    cJSON_AddStringToObject(object, name, valid);
}

static void add_values(cJSON *submission, const GArray *values)
{
    cJSON *list = cJSON_AddArrayToObject(submission, "metrics");
    for (guint i = 0; i < values->len; i++) {
        const struct td_result *value = &g_array_index(values, struct td_result, i);
        char number[G_ASCII_DTOSTR_BUF_SIZE]; /* cJSON would drop the last digits of some */
        cJSON *item = td_json_append_object(list);
        cJSON_AddStringToObject(item, "name", value->name);
        cJSON_AddRawToObject(item, "value", g_ascii_dtostr(number, sizeof number, value->value));
        cJSON_AddStringToObject(item, "unit", value->unit);
        cJSON_AddStringToObject(item, "direction", value->direction);
    }
}

cJSON *td_submission_json(const struct td_upload *upload)
{
    /* A message's timestamp is its producer's word, and may be beyond what PostgreSQL holds. */
    int64_t now = g_get_real_time();
    bool dated = upload->uploaded_at_us > 0 && upload->uploaded_at_us < now;
    g_autofree char *time = g_strdup_printf("%" PRId64, dated ? upload->uploaded_at_us : now);
    g_autofree char *id = upload->id ? g_strdup(upload->id) : g_uuid_string_random();
    g_autofree char *size = g_strdup_printf("%" PRIu64, MIN(upload->size, INT64_MAX));
    struct td_sha256 sha256;
    bool has_sha256 = td_parse_sha256(td_str(upload->sha256), &sha256);

    cJSON *json = cJSON_CreateObject();
    add_text(json, "upload_id", id);
    add_text(json, "source", upload->source);
    add_text(json, "sha256", has_sha256 ? sha256.hex : NULL);
    if (upload->manifest)
        cJSON_AddStringToObject(json, "manifest", upload->manifest);
    add_text(json, "size", upload->size ? size : NULL);
    add_text(json, "uploaded_at_us", time);
    cJSON_AddItemToObject(json, "labels", td_labels_json(upload->labels));
    if (upload->values && upload->values->values->len)
        add_values(json, upload->values->values);
    return json;
}

bool td_store_record_rejection(struct td_store *store, const cJSON *submission,
                               const struct td_error *reason, struct td_outcome *outcome,
                               struct td_error *err)
{
    g_autoptr(cJSON) error = td_error_json(reason);
    g_autofree char *error_text = cJSON_PrintUnformatted(error);
    g_autofree char *text = cJSON_PrintUnformatted(submission);
    return td_store_check(store, err) &&
           td_store_ask_outcome(store, "SELECT store.record_upload($1, 'rejected', NULL, $2)",
                                TD_PARAMS(text, error_text), outcome, err);
}

bool td_store_recall(struct td_store *store, const struct td_upload *upload,
                     bool require_header_digest, struct td_outcome *outcome, struct td_error *err)
{
    *outcome = (struct td_outcome){0};
    g_autoptr(cJSON) submission = td_submission_json(upload);
    g_autofree char *text = cJSON_PrintUnformatted(submission);
    const char *require_digest = TD_BOOL_PARAM(require_header_digest);
    /* One that needs defined metrics is left to td_store_load, whose transaction adds them. */
    return td_store_check(store, err) &&
           td_store_ask_outcome(
               store,
               "SELECT CASE WHEN NOT store.awaits_definitions($1) THEN store.recall($1, $2) END",
               TD_PARAMS(text, require_digest), outcome, err);
}

bool td_store_confirm(struct td_store *store, const struct td_outcome *outcome,
                      struct td_error *err)
{
    g_autofree char *stored = td_store_ask(store, "SELECT store.confirm_outcome($1, $2)",
                                           TD_PARAMS(td_json_text(outcome->json, "upload_id"),
                                                     td_json_text(outcome->json, "finished_at")),
                                           err);
    return stored && (g_str_equal(stored, "t") ||
                      td_fail(err, TD_E_DB_UNAVAILABLE,
                              "PostgreSQL no longer has the outcome, as after a failover"));
}

bool td_store_reject(struct td_store *store, const struct td_upload *upload,
                     const struct td_error *reason, struct td_outcome *outcome,
                     struct td_error *err)
{
    struct td_error kept = *reason; /* it may be the outcome's own */
    *outcome = (struct td_outcome){0};
    g_autoptr(cJSON) submission = td_submission_json(upload);
    return td_store_record_rejection(store, submission, &kept, outcome, err);
}

cJSON *td_store_search(struct td_store *store, const char *key, const struct td_labels *labels,
                       uint64_t limit, struct td_error *err)
{
    g_autofree char *wanted_text = td_store_choice_text(store, labels, err);
    if (!wanted_text)
        return NULL;
    g_autofree char *valid_key = key ? g_utf8_make_valid(key, -1) : NULL;
    g_autofree char *found = td_store_ask_unchecked(
        store, "SELECT store.search_uploads($1, $2, $3)",
        TD_PARAMS(valid_key, wanted_text, TD_INT_PARAM(MIN(limit, INT64_MAX))), err);
    return found ? cJSON_Parse(found) : NULL;
}

bool td_store_check_within(struct td_store *store, const GPtrArray *upload_ids,
                           const struct td_labels *labels, struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_texts(upload_ids);
    g_autofree char *wanted_text = td_labels_text(labels);
    g_autofree char *wider = td_store_ask(store,
                                          "SELECT min(upload_id) FROM store.csv_runs() WHERE "
                                          "upload_id = ANY ($1) AND NOT labels @> $2",
                                          TD_PARAMS(ids->str, wanted_text), err);
    return wider && (!*wider || td_fail(err, TD_E_USAGE,
                                        "upload %s is a CSV file that also has rows with other "
                                        "labels; to change all of it, choose it by that id alone",
                                        wider));
}
