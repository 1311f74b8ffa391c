/* A sink that copies one trace's blocks into an open transaction while decoding goes on.
 *
 * Blocks are encoded on the caller's thread and sent by a thread of the loader's, which has the
 * connection to itself until td_loader_finish or td_loader_free. A slow server slows the caller,
 * so memory stays bounded. */
#ifndef TD_LOADER_H
#define TD_LOADER_H

#include "codec/core/table.h"
#include "store/db.h"

struct td_loader;

struct td_loader *td_loader_new(PGconn *db, int64_t trace_id, struct td_error *err);
struct td_sink td_loader_sink(struct td_loader *loader);

/* A loader that is held queues blocks but sends none, and leaves the connection to the caller.
 * Hold it before the first block. Release it once it is full, and before td_loader_finish. */
void td_loader_hold(struct td_loader *loader, bool is_held);
bool td_loader_is_full(struct td_loader *loader);

/* Waits until the thread has nothing to send. The connection is then the caller's, until it writes
 * another block. */
bool td_loader_wait(struct td_loader *loader, struct td_error *err);

/* Sends what is left and waits for the server. `copy_us` is the time spent in COPY. */
bool td_loader_finish(struct td_loader *loader, int64_t *copy_us, struct td_error *err);

/* Drops whatever was not sent. */
void td_loader_free(struct td_loader *loader);

#endif
