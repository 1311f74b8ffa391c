/* What became of one upload. `ingest --json`, `status --json` and the completion event's `data`
 * are all this JSON.
 *
 * A zeroed struct is empty. It owns `json`. */
#ifndef TD_OUTCOME_H
#define TD_OUTCOME_H

#include "base/json.h"
#include "codec/decode.h"

enum td_status {
    TD_UNDECIDED,
    TD_LOADED,
    TD_DUPLICATE,
    TD_REJECTED,
};

struct td_outcome {
    enum td_status status;
    int64_t trace_id;      /* 0 if rejected */
    struct td_error error; /* if rejected */

    /* upload_id, status, source, sha256, size, uploaded_at, finished_at, labels; then either
     * error {code, message}, or trace_id, timings and the fields of td_summary_json.
     * Its size does not depend on the trace. */
    cJSON *json;
};

/* Reads the JSON above, which it takes over even if it fails. */
bool td_outcome_from_json(struct td_outcome *outcome, cJSON *json, struct td_error *err);

void td_outcome_clear(struct td_outcome *outcome);

/* Gives that JSON the `url` of its trace's page, unless it has no trace or `public_url` is NULL. It
 * is never stored, since the server may move. */
void td_outcome_add_url(cJSON *json, const char *public_url);

/* For a file that was sent with values: a worker of format 1 ignores the header that carries them.
 */
bool td_outcome_check_values(const struct td_outcome *outcome, struct td_error *err);

/* format, header_digest, decoder_version, unfinished, clock, start_ts and end_ts (strings, since
 * they can pass 2^53), events, rows {table: count} and quality {kind: count}. */
cJSON *td_summary_json(const struct td_summary *summary);

#endif
