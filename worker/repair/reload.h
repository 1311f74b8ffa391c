/* Decodes loaded traces again, and replaces their rows. One thread at a time. */
#ifndef TD_WORKER_REPAIR_RELOAD_H
#define TD_WORKER_REPAIR_RELOAD_H

#include "store/load.h"
#include "worker/repair/origin.h"
#include "worker/repair/restore.h"

/* Each gives a list of exactly one struct td_stored_trace, which the caller unrefs. `key` is an
 * upload id, a trace id, or a SHA-256 or its start. */
GArray *td_reload_find_key(struct td_store *store, const char *key, struct td_error *err);
GArray *td_reload_find_file(struct td_store *store, struct td_bytes file, struct td_error *err);

/* The outdated traces with these labels, likewise. Reloading expired ones brings back all their
 * events, which can be many times what the database holds. So they are only counted in `left_out`,
 * unless `with_expired`. */
GArray *td_reload_find_outdated(struct td_store *store, const struct td_labels *labels,
                                bool with_expired, unsigned *left_out, struct td_error *err);

/* td_store_reload with the restorer's options. Unless `file` has data, the blob comes from the
 * archive, or else from one of the trace's uploads; `origins` may be NULL if there is an archive.
 * A trace gives up its events only if the archive proves to have its original. */
bool td_reload(struct td_store *store, const struct td_restorer *restorer,
               struct td_origin_reader *origins, const struct td_stored_trace *trace,
               struct td_bytes file, struct td_reloaded *reloaded, struct td_error *err);

#endif
