#include "worker/repair/restore.h"

#include "store/detail.h"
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

static struct td_detail_source source_of(const struct td_restorer *restorer)
{
    return (struct td_detail_source){restorer->archive ? fetch : NULL, restorer, restorer->options};
}

bool td_restore(const struct td_restorer *restorer, PGconn *db, int64_t trace_id, const char *view,
                bool *restored, struct td_error *err)
{
    struct td_detail_source source = source_of(restorer);
    return td_detail_restore(db, trace_id, view, &source, restored, err);
}

bool td_restore_metrics(const struct td_restorer *restorer, PGconn *db, int64_t trace_id,
                        const char *project, struct td_error *err)
{
    struct td_detail_source source = source_of(restorer);
    return td_detail_backfill(db, trace_id, project, &source, err);
}

bool td_restore_for_trial(const struct td_restorer *restorer, PGconn *db, int64_t trace_id,
                          const GArray *definitions, struct td_error *err)
{
    struct td_detail_source source = source_of(restorer);
    return td_detail_begin_trial(db, trace_id, definitions, &source, err);
}
