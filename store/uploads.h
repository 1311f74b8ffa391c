/* The record of uploads: what became of each.
 *
 * Each call that records an upload is idempotent: if the upload id is already there, it changes
 * nothing and gives the stored outcome. Outcomes are overwritten, and the caller clears them. */
#ifndef TD_STORE_UPLOADS_H
#define TD_STORE_UPLOADS_H

#include "codec/formats/results/results.h"
#include "store/labels.h"
#include "store/outcome.h"
#include "store/store.h"

/* A load's last step, in its transaction. If it fails, nothing is committed. It may update the
 * outcome, which is that of a file with this digest unless the upload was decided earlier. */
struct td_before_commit {
    bool (*run)(void *context, PGconn *db, const struct td_sha256 *sha256,
                struct td_outcome *outcome, struct td_error *err); /* or NULL */
    void *context;
};

/* One submission of a trace. Everything is borrowed. */
struct td_upload {
    const char *id;                  /* the same on every redelivery; NULL makes a new one */
    const char *source;              /* a file name or a message's coordinates; may be NULL */
    const char *sha256;              /* as the uploader gave it; may be NULL */
    const char *manifest;            /* the JSON that says where the blob lies; may be NULL */
    uint64_t size;                   /* 0 if unknown */
    int64_t uploaded_at_us;          /* since 1970; 0 means now */
    const struct td_labels *labels;  /* may be NULL */
    const struct td_results *values; /* that the harness measured beside it; may be NULL */
    const char *lease_id; /* of a worker's attempt, or NULL; names the load's transaction */
    bool is_suspect;      /* an earlier try crashed or hung, perhaps since the blob is damaged */
    struct td_before_commit before_commit;
};

/* Decides without the blob where it can: the upload id is known, or a trace with upload->sha256
 * is loaded. Otherwise it records nothing, and the status is TD_UNDECIDED. */
bool td_store_recall(struct td_store *store, const struct td_upload *upload,
                     bool require_header_digest, struct td_outcome *outcome, struct td_error *err);

/* Fails unless the outcome is still stored, and on the synchronous standby too if there is one. */
bool td_store_confirm(struct td_store *store, const struct td_outcome *outcome,
                      struct td_error *err);

/* Records a rejection that was decided elsewhere. */
bool td_store_reject(struct td_store *store, const struct td_upload *upload,
                     const struct td_error *reason, struct td_outcome *outcome,
                     struct td_error *err);

/* The newest outcomes, as a JSON array that the caller deletes. `key`, unless NULL, is an upload
 * id, a trace id, or a SHA-256 or its start; `labels` must all match, and a build
 * among them is looked for in its own project. A CSV file also matches by any of its rows. */
cJSON *td_store_search(struct td_store *store, const char *key, const struct td_labels *labels,
                       uint64_t limit, struct td_error *err);

/* Fails if one of these uploads is a CSV file with runs that lack `labels`. */
bool td_store_check_within(struct td_store *store, const GPtrArray *upload_ids,
                           const struct td_labels *labels, struct td_error *err);

/* For load.c. */

/* An upload in the form that the SQL functions take. The caller deletes it. */
cJSON *td_submission_json(const struct td_upload *upload);

bool td_store_record_rejection(struct td_store *store, const cJSON *submission,
                               const struct td_error *reason, struct td_outcome *outcome,
                               struct td_error *err);

/* td_store_ask_unchecked for an outcome, which stays undecided if the query gives NULL. */
bool td_store_ask_outcome(struct td_store *store, const char *sql, int count,
                          const char *const *params, struct td_outcome *outcome,
                          struct td_error *err);

#endif
