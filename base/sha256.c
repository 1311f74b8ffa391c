#include "base/sha256.h"

#include <glib.h>
#include <openssl/sha.h>
#include <stdio.h>

struct td_sha256 td_sha256_of(struct td_bytes bytes)
{
    uint8_t raw[SHA256_DIGEST_LENGTH];
    SHA256(bytes.data, bytes.size, raw);
    return td_sha256_from_raw(raw);
}

struct td_sha256 td_sha256_from_raw(const uint8_t raw[32])
{
    struct td_sha256 digest;
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        snprintf(digest.hex + 2 * i, 3, "%02x", raw[i]);
    return digest;
}

bool td_parse_sha256(struct td_bytes text, struct td_sha256 *sha256)
{
    struct td_sha256 parsed = {0};
    if (text.size != sizeof parsed.hex - 1)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        if (!g_ascii_isxdigit(text.data[i]))
            return false;
        parsed.hex[i] = g_ascii_tolower((char)text.data[i]);
    }
    *sha256 = parsed;
    return true;
}

bool td_sha256_check(const struct td_sha256 *sha256, const char *expected, struct td_error *err)
{
    return !expected || g_ascii_strcasecmp(expected, sha256->hex) == 0 ||
           td_fail(err, TD_E_SHA256_MISMATCH, "the SHA-256 is %s, but the uploader gave %s",
                   sha256->hex, expected);
}
