/* One track's history from the store, and its change points back. One thread at a time per
 * connection.
 *
 * Detection compares no sides, and gives the runs' roles these meanings:
 *   baseline   of a pinned build that lies outside this history
 *   candidate  the latest runs, which say what metrics there are
 *   history    the earlier ones
 *   unused     not trusted */
#ifndef TD_DETECT_TRACK_H
#define TD_DETECT_TRACK_H

#include "gate/policy/policy.h"
#include "store/detection.h"

/* Its latest `builds` and its pinned one. Adds the number of untrusted runs to `left_out`. */
struct td_measurements *td_track_read(PGconn *db, const struct td_track *track, uint64_t builds,
                                      const struct td_policy *policy, size_t *left_out,
                                      struct td_error *err);

/* Replaces what was stored about the builds and metrics of `searched`, and fills in what the store
 * knows of `change_points`, with its text in `texts`. */
bool td_track_store_changes(PGconn *db, const struct td_track *track,
                            const struct td_measurements *searched, GArray *change_points,
                            GStringChunk *texts, struct td_error *err);

#endif
