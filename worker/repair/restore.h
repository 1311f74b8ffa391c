/* The archive as the source of traces' events. One thread at a time. */
#ifndef TD_WORKER_REPAIR_RESTORE_H
#define TD_WORKER_REPAIR_RESTORE_H

#include "store/detail.h"
#include "transport/archive.h"

/* Everything is borrowed. */
struct td_restorer {
    struct td_archive *archive; /* NULL without one */
    struct td_decode_options options;
};

/* For the functions of store/detail.h. It borrows the restorer. */
struct td_detail_source td_restorer_source(const struct td_restorer *restorer);

/* The original with this digest, in hex, from the archive. The caller unrefs it. */
GMappedFile *td_restorer_fetch(const struct td_restorer *restorer, PGconn *db, const char *sha256,
                               uint64_t size, struct td_error *err);

#endif
