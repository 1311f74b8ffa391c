#include "store/repair.h"

#include "codec/decode.h"
#include "store/projects.h"

static const char *const state_names[] = {[TD_LETTER_OPEN] = "open",
                                          [TD_LETTER_QUEUED] = "queued",
                                          [TD_LETTER_REPLAYED] = "replayed",
                                          [TD_LETTER_RESENT] = "resent",
                                          [TD_LETTER_DISMISSED] = "dismissed"};

static cJSON *ask_list(struct td_store *store, const char *sql, int count,
                       const char *const *params, struct td_error *err)
{
    g_autofree char *list = td_store_ask(store, sql, count, params, err);
    return list ? cJSON_Parse(*list ? list : "[]") : NULL;
}

static char *valid_text(const char *text)
{
    return text ? g_utf8_make_valid(text, -1) : NULL;
}

static struct td_origin read_origin(const cJSON *json)
{
    return (struct td_origin){.upload_id = td_json_text(json, "upload_id"),
                              .source = td_json_text(json, "source"),
                              .manifest = td_json_text(json, "manifest")};
}

/* Takes over `json`. */
static struct td_stored_trace read_trace(cJSON *json)
{
    struct td_stored_trace trace = {
        .trace_id = (int64_t)cJSON_GetNumberValue(cJSON_GetObjectItem(json, "trace_id")),
        .sha256 = td_json_text(json, "sha256"),
        .decoder_version = cJSON_GetObjectItem(json, "decoder_version")->valueint,
        .expired = cJSON_IsTrue(cJSON_GetObjectItem(json, "expired")),
        .size = (uint64_t)cJSON_GetNumberValue(cJSON_GetObjectItem(json, "size")),
        .on_demand = cJSON_IsTrue(cJSON_GetObjectItem(json, "on_demand")),
        .origins = g_array_new(false, false, sizeof(struct td_origin)),
        .json = json};
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, cJSON_GetObjectItem(json, "origins")) {
        struct td_origin origin = read_origin(item);
        g_array_append_val(trace.origins, origin);
    }
    return trace;
}

static void clear_trace(void *element)
{
    struct td_stored_trace *trace = element;
    g_array_unref(trace->origins);
    cJSON_Delete(trace->json);
}

static GArray *reloadable(struct td_store *store, const char *key, const struct td_labels *labels,
                          struct td_error *err)
{
    g_autofree char *valid_key = valid_text(key);
    g_autofree char *wanted = td_store_choice_text(store, labels, err);
    if (!wanted)
        return NULL;
    g_autoptr(cJSON) list =
        ask_list(store, "SELECT json_agg(trace) FROM store.reloadable($1, $2, $3) AS trace",
                 TD_PARAMS(valid_key, G_STRINGIFY(TD_DECODER_VERSION), wanted), err);
    if (!list)
        return NULL;
    GArray *traces = g_array_new(false, false, sizeof(struct td_stored_trace));
    g_array_set_clear_func(traces, clear_trace);
    while (list->child) {
        struct td_stored_trace trace = read_trace(cJSON_DetachItemFromArray(list, 0));
        g_array_append_val(traces, trace);
    }
    return traces;
}

GArray *td_store_find_traces(struct td_store *store, const char *key, struct td_error *err)
{
    return reloadable(store, key, NULL, err);
}

GArray *td_store_outdated_traces(struct td_store *store, const struct td_labels *labels,
                                 struct td_error *err)
{
    return reloadable(store, NULL, labels, err);
}

const char *td_letter_state_name(enum td_letter_state state)
{
    return state_names[state];
}

bool td_letter_is_settled(enum td_letter_state state)
{
    return state != TD_LETTER_OPEN && state != TD_LETTER_QUEUED;
}

static enum td_letter_state state_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(state_names); i++)
        if (g_str_equal(name, state_names[i]))
            return (enum td_letter_state)i;
    return TD_LETTER_OPEN;
}

/* Takes over `json`. */
static struct td_dead_letter read_letter(cJSON *json)
{
    return (struct td_dead_letter){.origin = read_origin(json),
                                   .state = state_named(td_json_text(json, "state")),
                                   .replayed_as = td_json_text(json, "replayed_as"),
                                   .code = td_json_text(json, "code"),
                                   .message = td_json_text(json, "message"),
                                   .finished_at = td_json_text(json, "finished_at"),
                                   .file_is_loaded =
                                       cJSON_IsTrue(cJSON_GetObjectItem(json, "file_is_loaded")),
                                   .labels = cJSON_GetObjectItem(json, "labels"),
                                   .json = json};
}

static void clear_letter(void *element)
{
    cJSON_Delete(((struct td_dead_letter *)element)->json);
}

GArray *td_store_dead_letters(struct td_store *store, const struct td_letter_filter *filter,
                              struct td_error *err)
{
    g_autofree char *id = valid_text(filter->upload_id);
    g_autofree char *code = valid_text(filter->code);
    g_autofree char *wanted = td_store_choice_text(store, filter->labels, err);
    if (!wanted)
        return NULL;
    g_autoptr(cJSON) list = ask_list(
        store, "SELECT json_agg(letter) FROM store.dead_letters($1, $2, $3, $4, $5) AS letter",
        TD_PARAMS(filter->topic, id, code, wanted, TD_INT_PARAM(filter->max_age_ms)), err);
    if (!list)
        return NULL;
    GArray *letters = g_array_new(false, false, sizeof(struct td_dead_letter));
    g_array_set_clear_func(letters, clear_letter);
    while (list->child) {
        struct td_dead_letter letter = read_letter(cJSON_DetachItemFromArray(list, 0));
        if (td_letter_is_settled(letter.state) && !filter->with_settled)
            clear_letter(&letter);
        else
            g_array_append_val(letters, letter);
    }
    return letters;
}

bool td_store_note_replay(struct td_store *store, const char *upload_id, const char *replayed_as,
                          struct td_error *err)
{
    g_autofree char *noted = td_store_ask(store, "SELECT store.note_replay($1, $2)",
                                          TD_PARAMS(upload_id, replayed_as), err);
    return noted != NULL;
}

bool td_store_dismiss_letter(struct td_store *store, const char *upload_id, const char *who,
                             const char *reason, struct td_error *err)
{
    g_autofree char *valid_who = valid_text(who);
    g_autofree char *valid_reason = valid_text(reason);
    g_autofree char *done = td_store_ask(store, "SELECT store.dismiss_letter($1, $2, $3)",
                                         TD_PARAMS(upload_id, valid_who, valid_reason), err);
    return done != NULL;
}
