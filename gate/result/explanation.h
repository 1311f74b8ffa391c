/* Why a metric got worse, as docs/causes.md describes it.
 *
 * Its texts belong to the result that holds it. One thread at a time. */
#ifndef TD_GATE_EXPLANATION_H
#define TD_GATE_EXPLANATION_H

#include "gate/judge/finding.h"
#include "gate/result/waits.h"
#include "store/costs.h"

/* A verdict is stored with the flame graphs of its first explanations, which share the bytes. */
enum {
    TD_STORED_GRAPHS = 5,
    TD_STORED_GRAPH_BYTES = 500 * 1000,
};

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

/* A part that accounts for a metric's change. It is a library where its code has no names. */
struct td_lead {
    struct td_cost_change part;
    const char *metric, *unit; /* the second is the part's */
    double share_percent;      /* of the metric's change */

    /* Of a function. */
    GPtrArray *path;         /* names: its callers, outermost first, and itself */
    bool with_callees;       /* in its figures */
    const char *callee;      /* where the growth is, if it is blamed for calling that; or NULL */
    bool is_only_callee;     /* its figures are of those calls alone */
    double collector_change; /* the garbage collection that it caused, which is in its share */
    bool is_alone;           /* too little else ran to tell it from a slower device */
    bool is_caller_in_doubt; /* frame pointers may have skipped the one that calls its leaf more */
    const char *source_file; /* may be NULL */
    int64_t line;            /* 0 if unknown */
};

/* Why no function explains a metric. */
enum td_no_function {
    TD_NO_GROWTH,
    TD_NO_SHARED_DEVICE,
    TD_NO_CPU_METRIC,
    TD_NO_PROFILE,
    TD_NO_PROCESS,
    TD_NO_ALLOCATIONS,
    TD_NOT_ON_CPU,
    TD_NOT_IN_PROFILE,
    TD_NOT_WITHIN,
    TD_NOT_NAMED,
    TD_ALL_OVER,
    TD_IN_COLLECTOR,
    TD_NOTHING_STANDS_OUT,
    TD_NOT_SOUGHT, /* by format 1, which stored only the largest changes */
};

/* Where the cost went in one scenario with a gated regression, or at one change point. */
typedef struct td_explanation {
    const char *scenario, *metric, *model;
    bool is_on_one_model; /* of several: the others have no part in it */
    struct td_typical_run typical[TD_COMPARED_GROUPS];

    /* Of struct td_lead. The first is the metric's, unless its waits explain it; the rest are
     * further regressions, also of other metrics. */
    GPtrArray *leads;
    enum td_no_function no_function; /* unless the first is a function or an allocation site */
    struct td_waits *waits;          /* may be NULL */
    const char *waits_metric;        /* which they are about */

    GArray *renames;   /* of struct td_cost_change, with callees */
    GPtrArray *causes; /* of struct td_cause */
    char *flame_graph; /* its JSON; NULL if it was not asked for, or the runs have no CPU profile */
    char *light_flame_graph; /* what is stored in its place if it is too large; or NULL */
} td_explanation;

struct td_explanation *td_explanation_new(void);
void td_explanation_free(void *item); /* an explanation, or NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_explanation, td_explanation_free)

/* These append an empty one, for the caller to fill. */
struct td_cause *td_explanation_add_cause(struct td_explanation *explanation);
struct td_lead *td_explanation_add_lead(struct td_explanation *explanation);

/* The first of its leads; NULL if it has none. */
const struct td_lead *td_explanation_lead(const struct td_explanation *explanation);

/* Whether it is a function or an allocation site. It may be NULL. */
bool td_lead_names_code(const struct td_lead *lead);

#endif
