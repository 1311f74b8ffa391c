#include "worker/repair/restore.h"

#include "worker/archive/fetch.h"

GMappedFile *td_restorer_fetch(const struct td_restorer *restorer, PGconn *db, const char *sha256,
                               uint64_t size, struct td_error *err)
{
    struct td_sha256 digest;
    g_strlcpy(digest.hex, sha256, sizeof digest.hex);
    return td_check_blob_size(size, &restorer->options.limits, err)
               ? td_fetch_original(db, restorer->archive, &digest, size, err)
               : NULL;
}

static GMappedFile *fetch(const void *restorer, PGconn *db, const char *sha256, uint64_t size,
                          struct td_error *err)
{
    return td_restorer_fetch(restorer, db, sha256, size, err);
}

struct td_detail_source td_restorer_source(const struct td_restorer *restorer)
{
    return (struct td_detail_source){restorer->archive ? fetch : NULL, restorer, restorer->options};
}
