#include "store/repair.h"

#include "store/db.h"

#include <inttypes.h>

static cJSON *ask_list(struct td_store *store, const char *sql, int count,
                       const char *const *params, struct td_error *err)
{
    g_autofree char *list = td_store_ask(store, sql, count, params, err);
    return list ? cJSON_Parse(*list ? list : "[]") : NULL;
}

static char *labels_text(const struct td_labels *labels)
{
    g_autoptr(cJSON) json = td_labels_json(labels);
    return cJSON_PrintUnformatted(json);
}

static char *valid_text(const char *text)
{
    return text ? g_utf8_make_valid(text, -1) : NULL;
}

static cJSON *reloadable(struct td_store *store, const char *key, const struct td_labels *labels,
                         struct td_error *err)
{
    g_autofree char *valid_key = valid_text(key);
    g_autofree char *wanted = labels_text(labels);
    return ask_list(store, "SELECT json_agg(trace) FROM store.reloadable($1, $2, $3) AS trace",
                    TD_PARAMS(valid_key, G_STRINGIFY(TD_DECODER_VERSION), wanted), err);
}

cJSON *td_store_find_traces(struct td_store *store, const char *key, struct td_error *err)
{
    return reloadable(store, key, NULL, err);
}

cJSON *td_store_outdated_traces(struct td_store *store, const struct td_labels *labels,
                                struct td_error *err)
{
    return reloadable(store, NULL, labels, err);
}

cJSON *td_store_dead_letters(struct td_store *store, const struct td_letter_filter *filter,
                             struct td_error *err)
{
    g_autofree char *id = valid_text(filter->upload_id);
    g_autofree char *code = valid_text(filter->code);
    g_autofree char *wanted = labels_text(filter->labels);
    g_autofree char *age = g_strdup_printf("%" PRIu64, filter->max_age_ms);
    return ask_list(store,
                    "SELECT json_agg(letter) FROM store.dead_letters($1, $2, $3, $4, $5) AS letter",
                    TD_PARAMS(filter->topic, id, code, wanted, age), err);
}

bool td_store_note_replay(struct td_store *store, const char *upload_id, const char *replayed_as,
                          struct td_error *err)
{
    g_autofree char *noted = td_store_ask(store, "SELECT store.note_replay($1, $2)",
                                          TD_PARAMS(upload_id, replayed_as), err);
    return noted;
}
