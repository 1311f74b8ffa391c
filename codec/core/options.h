/* What the caller of td_decode decides: limits, threads, and where symbols come from. */
#ifndef TD_DECODE_OPTIONS_H
#define TD_DECODE_OPTIONS_H

#include "codec/core/symbol_source.h"

/* Each is a setting of the same name; an error names the one that was passed. */
struct td_limits {
    uint64_t max_blob_size;
    uint64_t max_expansion;
    uint64_t max_record_size;
    uint64_t max_memory;
    uint64_t max_stack_depth;
    uint64_t max_labels; /* of an upload; the codec never sees them */
};

#define TD_DEFAULT_LIMITS                             \
    ((struct td_limits){.max_blob_size = 8ULL << 30,  \
                        .max_expansion = 200,         \
                        .max_record_size = 256 << 20, \
                        .max_memory = 2ULL << 30,     \
                        .max_stack_depth = 4096})

struct td_decode_options {
    unsigned threads;
    struct td_limits limits;
    bool require_header_digest;
    bool detail_on_demand; /* for the store, which then leaves the events out */
    struct td_symbol_source symbols;
    const char *spool_dir;          /* for the content of a compressed file */
    struct td_file_cache *binaries; /* optional; keeps what symbol sources fetch, across traces */

    /* Optional; called often, on the caller's thread, with a fraction from 0 to 1.
     * Returning false ends the decode with TD_E_CANCELLED. */
    bool (*progress)(void *context, double done);
    void *progress_context;
};

/* For callers that know a blob's size before they have it. */
bool td_check_blob_size(uint64_t size, const struct td_limits *limits, struct td_error *err);

#endif
