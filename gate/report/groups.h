/* A result's metrics by how much they matter, each group worst first. It borrows them. */
#ifndef TD_GATE_GROUPS_H
#define TD_GATE_GROUPS_H

#include "gate/report/words.h"

/* Each array is of struct td_metric_result. */
typedef struct td_groups {
    GPtrArray *failed, *accepted, *passed; /* gated */
    GPtrArray *moved, *quiet;              /* only reported */
} td_groups;

struct td_groups td_groups_of(const GPtrArray *metrics);
void td_groups_clear(struct td_groups *groups);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(td_groups, td_groups_clear)

static inline const struct td_metric_result *td_metric_at(const GPtrArray *metrics, guint index)
{
    return metrics->pdata[index];
}

/* "2 regressions, 1 missing", of the metrics from `from` on. */
const char *td_say_tally(GPtrArray *pool, const GPtrArray *metrics, guint from);

#endif
