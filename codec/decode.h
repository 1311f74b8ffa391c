/* The codec's entrance: a trace's bytes go in, blocks of rows and a summary come out.
 *
 * It knows no Kafka, SQL or logging and has no global state, so calls are independent. */
#ifndef TD_DECODE_H
#define TD_DECODE_H

#include "base/sha256.h"
#include "codec/core/options.h"
#include "codec/core/summary.h"
#include "codec/core/table.h"

/* Stored with each trace. Raise it when a fix changes the rows that a file gives. */
#define TD_DECODER_VERSION 2

/* The checks that come before all others: the size limit, then the uploader's digest
 * (`expected`: hex in either case, or NULL). Gives the digest that identifies the trace. */
bool td_identify(struct td_bytes blob, const struct td_limits *limits, const char *expected,
                 struct td_sha256 *sha256, struct td_error *err);

/* Recognises, verifies and decodes. Blocks may reach the sink before a later check fails, so the
 * caller must be able to take them back. A sink without `write` discards them. */
bool td_decode(struct td_bytes blob, const struct td_decode_options *options, struct td_sink sink,
               struct td_summary *summary, struct td_error *err);

#endif
