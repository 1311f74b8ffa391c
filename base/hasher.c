#include "base/hasher.h"

#include <openssl/evp.h>

td_hasher *td_hasher_new(struct td_error *err)
{
    g_autoptr(td_hasher) hasher = EVP_MD_CTX_new();
    if (hasher && EVP_DigestInit_ex(hasher, EVP_sha256(), NULL))
        return g_steal_pointer(&hasher);
    td_fail(err, TD_E_SYSTEM, "cannot start SHA-256");
    return NULL;
}

void td_hasher_free(td_hasher *hasher)
{
    EVP_MD_CTX_free(hasher);
}

void td_hasher_add(td_hasher *hasher, struct td_bytes piece)
{
    EVP_DigestUpdate(hasher, piece.data, piece.size);
}

struct td_sha256 td_hasher_finish(td_hasher *hasher)
{
    uint8_t raw[EVP_MAX_MD_SIZE];
    EVP_DigestFinal_ex(hasher, raw, NULL);
    return td_sha256_from_raw(raw);
}
