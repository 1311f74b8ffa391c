/* The codec's entrance: a trace's bytes go in, blocks of rows and a summary come out.
 *
 * It knows no Kafka, SQL or logging and has no global state, so calls are independent. */
#ifndef TD_DECODE_H
#define TD_DECODE_H

#include "base/sha256.h"
#include "codec/core/quality.h"
#include "codec/core/symbol_source.h"
#include "codec/core/table.h"

/* Stored with each trace. Raise it when a fix changes the rows that a file gives. */
#define TD_DECODER_VERSION 1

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
    struct td_symbol_source symbols;
    const char *spool_dir; /* for the content of a compressed file */

    /* Optional; called often, on the caller's thread, with a fraction from 0 to 1.
     * Returning false ends the decode with TD_E_CANCELLED. */
    bool (*progress)(void *context, double done);
    void *progress_context;
};

/* Weakest first: a trace carries the weakest result of its sections. */
enum td_header_digest {
    TD_DIGEST_UNVERIFIABLE,
    TD_DIGEST_ABSENT,
    TD_DIGEST_VERIFIED,
};

const char *td_header_digest_name(enum td_header_digest digest);

enum {
    TD_MAX_TABLES = 128,
};

/* Holds no memory of its own: its strings are constants. */
struct td_summary {
    const char *format; /* "htrace", "perf" */
    enum td_header_digest header_digest;
    bool unfinished;          /* the recorder was killed, or the file ends inside a record */
    const char *clock;        /* of the timeline: "boottime", or "recorded" if not converted */
    int64_t start_ts, end_ts; /* TD_NULL if no row has a time */
    uint64_t events;          /* read from the file; what lost events compare with */
    uint64_t quality[TD_QUALITY_COUNT];
    struct td_row_count {
        const char *table;
        uint64_t rows;
    } tables[TD_MAX_TABLES]; /* those with rows, by name */
    size_t table_count;
};

/* The checks that come before all others: the size limit, then the uploader's digest
 * (`expected`: hex in either case, or NULL). Gives the digest that identifies the trace. */
bool td_identify(struct td_bytes blob, const struct td_limits *limits, const char *expected,
                 struct td_sha256 *sha256, struct td_error *err);

/* For callers that know a blob's size before they have it. */
bool td_check_blob_size(uint64_t size, const struct td_limits *limits, struct td_error *err);

/* Recognises, verifies and decodes. Blocks may reach the sink before a later check fails, so the
 * caller must be able to take them back. A sink without `write` discards them. */
bool td_decode(struct td_bytes blob, const struct td_decode_options *options, struct td_sink sink,
               struct td_summary *summary, struct td_error *err);

#endif
