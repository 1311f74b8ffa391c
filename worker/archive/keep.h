/* Loads a trace and archives its original, so that neither is committed without the other.
 *
 * The original is compressed on a thread of its own while the trace is decoded, and gets its name
 * just before the commit, when the trace has proved sound. */
#ifndef TD_ARCHIVE_KEEP_H
#define TD_ARCHIVE_KEEP_H

#include "store/load.h"
#include "transport/archive.h"

struct td_keeper {
    struct td_archive *archive; /* NULL keeps nothing */

    /* Told when a load begins and ceases to wait for the archive, so that a time limit does not
     * blame the trace. May be NULL. */
    void (*on_waiting)(bool is_waiting);

    bool was_down; /* the archive failed the load before this one */
};

/* As td_store_load. */
bool td_keeper_load(const struct td_keeper *keeper, struct td_store *store,
                    const struct td_upload *upload, struct td_bytes blob,
                    const struct td_decode_options *options, struct td_outcome *outcome,
                    struct td_error *err);

#endif
