/* Decodes a trace into the store, in one transaction. */
#ifndef TD_STORE_LOAD_H
#define TD_STORE_LOAD_H

#include "store/uploads.h"

/* Verifies, decodes and loads in one transaction. True means decided and recorded: loaded,
 * duplicate, or rejected (any error of class TD_REJECT). False leaves nothing behind. */
bool td_store_load(struct td_store *store, const struct td_upload *upload, struct td_bytes blob,
                   const struct td_decode_options *options, struct td_outcome *outcome,
                   struct td_error *err);

struct td_reloaded {
    int64_t trace_id, events;
    cJSON *json; /* the summary with status, trace_id and sha256; the caller deletes it */
};

/* Replaces the rows of the trace with this content, and records no upload. */
bool td_store_reload(struct td_store *store, struct td_bytes blob,
                     const struct td_decode_options *options, struct td_reloaded *reloaded,
                     struct td_error *err);

#endif
