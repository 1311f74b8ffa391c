/* The steps and the drift of one metric on one model, as docs/detect.md describes them. No state.
 */
#ifndef TD_CHANGES_H
#define TD_CHANGES_H

#include "gate/detect/history.h"
#include "store/detection.h"

struct td_history {
    const char *project, *branch;
    const char *pinned; /* a build, or NULL */
    const struct td_series *series;
    struct td_rule rule;
    struct td_stretch points; /* also those of a pinned build from elsewhere */
};

/* Appends a struct td_change_point for each, with its text in `texts`. */
void td_find_changes(const struct td_history *history, GArray *change_points, GStringChunk *texts);

#endif
