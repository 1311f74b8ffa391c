/* A symbol source that gets its binaries from debuginfod. It stores nothing, since a worker may not
 * change what names other traces' frames, and it never fails. One thread at a time. */
#ifndef TD_WORKER_SYMBOLS_REMOTE_H
#define TD_WORKER_SYMBOLS_REMOTE_H

#include "base/file_cache.h"
#include "codec/core/symbol_source.h"
#include "transport/debuginfod.h"

/* The cache must outlive it. */
struct td_remote *td_remote_new(const struct td_debuginfod_config *config,
                                struct td_file_cache *cache, struct td_error *err);
void td_remote_free(struct td_remote *remote);

/* Of NULL, a source without functions. Its `find` gives names, and leaves alone the lookups that it
 * has none for. */
struct td_symbol_source td_remote_source(struct td_remote *remote);

#endif
