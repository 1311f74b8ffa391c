/* The SHA-256 of bytes that come piece by piece. For one thread at a time. */
#ifndef TD_HASHER_H
#define TD_HASHER_H

#include "base/sha256.h"

#include <glib.h>

typedef struct evp_md_ctx_st td_hasher;

td_hasher *td_hasher_new(struct td_error *err);
void td_hasher_free(td_hasher *hasher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_hasher, td_hasher_free)

void td_hasher_add(td_hasher *hasher, struct td_bytes piece);

/* Once, after the last piece. */
struct td_sha256 td_hasher_finish(td_hasher *hasher);

#endif
