/* What `reload` and `dlq` look up. 076_repair.sql gives the fields.
 *
 * Each list is a JSON array, oldest first, which the caller deletes. */
#ifndef TD_STORE_REPAIR_H
#define TD_STORE_REPAIR_H

#include "store/store.h"

/* `key` is an upload id, a trace id, or a SHA-256 or its start. */
cJSON *td_store_find_traces(struct td_store *store, const char *key, struct td_error *err);

/* Those from an older decoder than ours, with an upload that has all the labels. */
cJSON *td_store_outdated_traces(struct td_store *store, const struct td_labels *labels,
                                struct td_error *err);

struct td_letter_filter {
    const char *topic;     /* that the uploads came from */
    const char *upload_id; /* or NULL */
    const char *code;      /* or NULL */
    const struct td_labels *labels;
    uint64_t max_age_ms; /* 0 for any */
};

cJSON *td_store_dead_letters(struct td_store *store, const struct td_letter_filter *filter,
                             struct td_error *err);

bool td_store_note_replay(struct td_store *store, const char *upload_id, const char *replayed_as,
                          struct td_error *err);

#endif
