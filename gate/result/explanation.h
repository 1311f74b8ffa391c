/* Why a metric got worse, as docs/causes.md describes it.
 *
 * Its texts belong to the result that holds it. One thread at a time. */
#ifndef TD_GATE_EXPLANATION_H
#define TD_GATE_EXPLANATION_H

#include "gate/judge/finding.h"
#include "store/costs.h"

/* The run that is nearest to its side's level. */
struct td_typical_run {
    struct td_run run;
    double value;
    GArray *trace_ids; /* of int64_t */
};

/* The parts of one kind that changed most by one measure. */
struct td_cause {
    enum td_cost_kind kind;
    const char *measure, *unit;
    GArray *parts; /* of struct td_cost_change, the largest change first */
};

/* Where the cost went in one scenario with a gated regression. */
struct td_explanation {
    const char *scenario, *metric, *model;
    struct td_typical_run typical[TD_COMPARED_GROUPS];
    GPtrArray *causes; /* of struct td_cause */
    char *flame_graph; /* HTML; NULL if it was not asked for, or the runs have no CPU profile */
};

struct td_explanation *td_explanation_new(void);
void td_explanation_free(void *explanation);

/* Appends an empty one, for the caller to fill. */
struct td_cause *td_explanation_add_cause(struct td_explanation *explanation);

#endif
