/* A job without the store: verifies and decodes a trace, and keeps only its summary. No state. */
#ifndef TD_WORKER_JOB_INSPECT_H
#define TD_WORKER_JOB_INSPECT_H

#include "codec/decode.h"
#include "codec/metrics/gaps.h"

#include <glib.h>

/* A row of table `quality`. */
struct td_quality_detail {
    char *kind, *subject;
    int64_t count;
};

struct td_inspection {
    uint64_t size;
    struct td_sha256 sha256;
    struct td_summary summary;
    GArray *details; /* of struct td_quality_detail */
    td_gaps *gaps;   /* without stored symbols */
};

/* `expected_sha256` may be NULL. Whatever the result, the caller clears the inspection. */
bool td_inspect(struct td_bytes blob, const char *expected_sha256,
                const struct td_decode_options *options, struct td_inspection *found,
                struct td_error *err);
void td_inspection_clear(struct td_inspection *found);

#endif
