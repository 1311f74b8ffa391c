/* What the server asks about a project's uploads, those that are still in Kafka among them.
 * The store must have been checked. */
#ifndef TD_STORE_RECEIPTS_H
#define TD_STORE_RECEIPTS_H

#include "base/json.h"
#include "base/sha256.h"
#include "store/store.h"

/* What sending a file under an upload id would be. */
enum td_standing {
    TD_ID_NEW,
    TD_ID_REPEAT,
    TD_ID_SPENT, /* in vain: its upload was rejected, deleted, or has lost what the file restores */
};

struct td_sending {
    const char *upload_id, *project;
    struct td_sha256 sha256;
    uint64_t size;
    bool has_values;  /* beside the file */
    bool has_archive; /* so that a trace should have its original */
};

/* Call it just before the sending. Unless the id is spent, td_upload_state knows it from then on.
 */
bool td_receipt_open(struct td_store *store, const struct td_sending *sending,
                     enum td_standing *standing, struct td_error *err);

/* The outcome, or {upload_id, status: "queued", sha256, size, uploaded_at, state}. The caller
 * deletes it. Fails with TD_E_NOT_FOUND, also for a deleted upload. */
cJSON *td_upload_state(struct td_store *store, const char *upload_id, const char *project,
                       struct td_error *err);

/* Those of the ids that have an outcome. The caller unrefs the array of texts. */
GPtrArray *td_uploads_finished(struct td_store *store, const GPtrArray *upload_ids,
                               struct td_error *err);

/* The file that a trace was loaded from. */
struct td_trace_file {
    struct td_sha256 sha256;
    uint64_t size;
    char format[32];
};

/* Fails with TD_E_NOT_FOUND unless the project has uploaded the trace. */
bool td_trace_file_find(struct td_store *store, int64_t trace_id, const char *project,
                        struct td_trace_file *file, struct td_error *err);

#endif
