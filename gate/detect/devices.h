/* Ranks devices against the others of their model that ran the same builds and scenarios.
 * One thread at a time. */
#ifndef TD_DEVICES_H
#define TD_DEVICES_H

#include "gate/detect/changes.h"

struct td_devices *td_devices_new(void);
void td_devices_free(struct td_devices *devices);
typedef struct td_devices td_devices;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_devices, td_devices_free)

/* Compares the runs of its latest builds. A run's `id` must be its own. */
void td_devices_add(struct td_devices *devices, const struct td_history *history);

/* Appends a struct td_device_rank for each, by model and the slowest first, with its text in
 * `texts`. */
void td_devices_rank(const struct td_devices *devices, GArray *ranks, GStringChunk *texts);

#endif
