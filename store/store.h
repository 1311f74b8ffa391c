/* The PostgreSQL store: loads traces and records what became of each upload.
 *
 * A store is one connection, for one thread at a time; a forked child makes its own. It connects
 * on first use and again after an outage, so a failed call can simply be repeated. It keeps no
 * session state, which suits PgBouncer's transaction mode.
 *
 * Each call that records an upload is idempotent: if the upload id is already there, it changes
 * nothing and gives the stored outcome. Outcomes are overwritten, and the caller clears them. */
#ifndef TD_STORE_H
#define TD_STORE_H

#include "store/labels.h"
#include "store/outcome.h"

struct td_store;

/* One submission of a trace. Everything is borrowed. */
struct td_upload {
    const char *id;                 /* the same on every redelivery; NULL makes a new one */
    const char *source;             /* a file name or a message's coordinates; may be NULL */
    const char *sha256;             /* as the uploader gave it; may be NULL */
    const char *manifest;           /* the JSON that says where the blob lies; may be NULL */
    uint64_t size;                  /* 0 if unknown */
    int64_t uploaded_at_us;         /* since 1970; 0 means now */
    const struct td_labels *labels; /* may be NULL */
    const char *holder; /* of a worker's attempt, or NULL; names the load's transaction */
};

/* `url` is a libpq URL or connection string, and is copied. */
struct td_store *td_store_new(const char *url);
void td_store_free(struct td_store *store);

/* Connects, and checks that the schema is the one this program knows. Every call below does so
 * too, since a migration may run at any time. */
bool td_store_check(struct td_store *store, struct td_error *err);

/* Runs a query for one value, which the caller frees; it is empty for NULL. */
char *td_store_ask(struct td_store *store, const char *sql, int count, const char *const *params,
                   struct td_error *err);

/* Verifies, decodes and loads in one transaction. True means decided and recorded: loaded,
 * duplicate, or rejected (any error of class TD_REJECT). False leaves nothing behind. */
bool td_store_load(struct td_store *store, const struct td_upload *upload, struct td_bytes blob,
                   const struct td_decode_options *options, struct td_outcome *outcome,
                   struct td_error *err);

/* Replaces the rows of the trace with this content, in one transaction, and records no upload.
 * Gives its summary with status, trace_id and sha256, which the caller deletes. */
cJSON *td_store_reload(struct td_store *store, struct td_bytes blob,
                       const struct td_decode_options *options, struct td_error *err);

/* Decides without the blob where it can: the upload id is known, or a trace with upload->sha256
 * is loaded. Otherwise it records nothing, and the status is TD_UNDECIDED. */
bool td_store_recall(struct td_store *store, const struct td_upload *upload,
                     bool require_header_digest, struct td_outcome *outcome, struct td_error *err);

/* Records a rejection that was decided elsewhere. */
bool td_store_reject(struct td_store *store, const struct td_upload *upload,
                     const struct td_error *reason, struct td_outcome *outcome,
                     struct td_error *err);

/* The newest outcomes, as a JSON array that the caller deletes. `key`, unless NULL, is an upload
 * id, a trace id, or a SHA-256 or its start; `labels` must all match. */
cJSON *td_store_search(struct td_store *store, const char *key, const struct td_labels *labels,
                       uint64_t limit, struct td_error *err);

#endif
