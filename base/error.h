/* The one list of errors. A name is stable: messages, dead letters and metrics carry it.
 * A class picks what happens next. */
#ifndef TD_ERROR_H
#define TD_ERROR_H

#include <stdbool.h>

enum td_error_class {
    TD_REJECT,     /* bad input: dead-letter it */
    TD_RETRY,      /* outage or misconfiguration: retry for ever */
    TD_REPEATABLE, /* probably this input's fault: retry a few times, then dead-letter */
    TD_USAGE,      /* the command was called wrongly */
    TD_MISSING,    /* what was asked for is not there */
};

#define TD_ERRORS(X)                                              \
    X(TD_E_SHA256_MISMATCH, "sha256_mismatch", TD_REJECT)         \
    X(TD_E_DIGEST_REQUIRED, "digest_required", TD_REJECT)         \
    X(TD_E_TRUNCATED, "truncated", TD_REJECT)                     \
    X(TD_E_MALFORMED, "malformed", TD_REJECT)                     \
    X(TD_E_UNKNOWN_FORMAT, "unknown_format", TD_REJECT)           \
    X(TD_E_TOO_LARGE, "too_large", TD_REJECT)                     \
    X(TD_E_BAD_LABEL, "bad_label", TD_REJECT)                     \
    X(TD_E_BAD_METRIC, "bad_metric", TD_REJECT)                   \
    X(TD_E_BAD_RECIPE, "bad_recipe", TD_REJECT)                   \
    X(TD_E_DB_UNAVAILABLE, "db_unavailable", TD_RETRY)            \
    X(TD_E_DB_MISCONFIGURED, "db_misconfigured", TD_RETRY)        \
    X(TD_E_SCHEMA_MISMATCH, "schema_mismatch", TD_RETRY)          \
    X(TD_E_DB_REFUSED, "db_refused", TD_REPEATABLE)               \
    X(TD_E_BAD_MESSAGE, "bad_message", TD_REJECT)                 \
    X(TD_E_CHUNKS_MISSING, "chunks_missing", TD_REJECT)           \
    X(TD_E_CHUNKS_EXPIRED, "chunks_expired", TD_REJECT)           \
    X(TD_E_WORKER_CRASHED, "worker_crashed", TD_REPEATABLE)       \
    X(TD_E_SKIPPED, "skipped", TD_REJECT)                         \
    X(TD_E_UPLOAD_BUSY, "upload_busy", TD_RETRY)                  \
    X(TD_E_KAFKA_UNAVAILABLE, "kafka_unavailable", TD_RETRY)      \
    X(TD_E_KAFKA_FATAL, "kafka_fatal", TD_RETRY)                  \
    X(TD_E_TOPIC_MISSING, "topic_missing", TD_RETRY)              \
    X(TD_E_OBJECT_MISSING, "object_missing", TD_REJECT)           \
    X(TD_E_OBJECT_UNREADABLE, "object_unreadable", TD_REPEATABLE) \
    X(TD_E_BUCKET_NOT_ALLOWED, "bucket_not_allowed", TD_REJECT)   \
    X(TD_E_S3_UNAVAILABLE, "s3_unavailable", TD_RETRY)            \
    X(TD_E_S3_MISCONFIGURED, "s3_misconfigured", TD_RETRY)        \
    X(TD_E_ARCHIVE_UNAVAILABLE, "archive_unavailable", TD_RETRY)  \
    X(TD_E_NOT_ARCHIVED, "not_archived", TD_MISSING)              \
    X(TD_E_ORIGINAL_EXPIRED, "original_expired", TD_MISSING)      \
    X(TD_E_ORIGINAL_MISSING, "original_missing", TD_MISSING)      \
    X(TD_E_ORIGINAL_CORRUPT, "original_corrupt", TD_REPEATABLE)   \
    X(TD_E_NO_OUTCOME, "no_outcome", TD_RETRY)                    \
    X(TD_E_CANCELLED, "cancelled", TD_RETRY)                      \
    X(TD_E_SYSTEM, "system_error", TD_RETRY)                      \
    X(TD_E_USAGE, "usage", TD_USAGE)                              \
    X(TD_E_UNAUTHORIZED, "unauthorized", TD_USAGE)                \
    X(TD_E_FORBIDDEN, "forbidden", TD_USAGE)                      \
    X(TD_E_CROSS_SITE, "cross_site", TD_USAGE)                    \
    X(TD_E_BAD_METHOD, "bad_method", TD_USAGE)                    \
    X(TD_E_BAD_ENCODING, "bad_encoding", TD_USAGE)                \
    X(TD_E_HEADERS_TOO_LARGE, "headers_too_large", TD_USAGE)      \
    X(TD_E_RATE_LIMITED, "rate_limited", TD_USAGE)                \
    X(TD_E_BUSY, "busy", TD_USAGE)                                \
    X(TD_E_NOT_FOUND, "not_found", TD_MISSING)

enum td_code {
    TD_OK,
#define TD_ERROR_CODE(code, name, error_class) code,
    TD_ERRORS(TD_ERROR_CODE)
#undef TD_ERROR_CODE
};

enum {
#define TD_PLUS_ONE(code, name, error_class) +1 /* NOLINT(bugprone-macro-parentheses) */
    TD_CODE_COUNT = 1 TD_ERRORS(TD_PLUS_ONE),
#undef TD_PLUS_ONE
};

struct td_error {
    enum td_code code;
    char message[512]; /* valid UTF-8 */
};

/* Fills err and returns false, so that a function can `return td_fail(...)`. */
bool td_fail(struct td_error *err, enum td_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts context and a colon before err's message, and returns false. */
bool td_fail_within(struct td_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

const char *td_error_name(enum td_code code);
enum td_error_class td_error_class(enum td_code code);

#endif
