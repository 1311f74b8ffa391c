/* SHA-256 as lower-case hex text, the form in which digests are compared, stored and sent. */
#ifndef TD_SHA256_H
#define TD_SHA256_H

#include "base/bytes.h"
#include "base/error.h"

struct td_sha256 {
    char hex[65];
};

struct td_sha256 td_sha256_of(struct td_bytes bytes);

/* From a digest's 32 raw bytes. */
struct td_sha256 td_sha256_from_raw(const uint8_t raw[32]);

/* Takes 64 hex digits in either case. Leaves `sha256` alone if `text` is anything else. */
bool td_parse_sha256(struct td_bytes text, struct td_sha256 *sha256);

/* Fails with TD_E_SHA256_MISMATCH unless `expected`, an uploader's word, is NULL or this digest. */
bool td_sha256_check(const struct td_sha256 *sha256, const char *expected, struct td_error *err);

#endif
