/* Reads a trace's sampled stacks, one row in memory at a time. One thread at a time per
 * connection. */
#ifndef TD_STORE_STACKS_H
#define TD_STORE_STACKS_H

#include "store/db.h"

/* An inlined function is a frame of its own, after the one that it was inlined into. */
struct td_stored_frame {
    int64_t id;
    const char *function; /* empty if it has no symbol */
    const char *path;
    const char *source_file; /* empty if unknown */
    int64_t line;            /* 0 if unknown */
    bool inlined;
};

/* What one process spent in one stack. Stacks run from the outermost caller down. One that
 * was cut short starts with the function TD_MISSING_CALLERS. */
struct td_stack_weight {
    const char *event, *process;
    int64_t period; /* at most INT64_MAX */
    size_t depth;

    /* Of detail. */
    const int64_t *frame_ids;

    /* Of a roll-up. */
    const char *const *functions, *const *libraries;
    int64_t cut_period; /* of the callees that it left out; not part of `period` */
};

/* What the callbacks get lasts for the call. Frames come before the stacks that use them. */
struct td_stack_visitor {
    void (*frame)(void *context, const struct td_stored_frame *frame);
    void (*detail)(void *context, const struct td_stack_weight *weight);
    void (*roll_up)(void *context, const struct td_stack_weight *weight);
    void *context;
    bool skips_detail;
};

enum td_stack_source {
    TD_NO_STACKS,
    TD_FROM_DETAIL,
    TD_FROM_ROLL_UP,
};

/* Of all events and processes: a recorder does not say whose samples it lost. */
struct td_sample_counts {
    double kept, lost;      /* a file can claim any number of lost ones */
    int64_t absurd_periods; /* samples that have one */
    int64_t stops;          /* samplers that gave up before their recording ended */
};

/* Adds a trace's to `counts`. They outlive its detail. */
bool td_store_count_samples(PGconn *db, int64_t trace_id, struct td_sample_counts *counts,
                            struct td_error *err);

/* Visits the detail or, if there is none, the roll-up, in a transaction of its own. */
bool td_store_visit_stacks(PGconn *db, int64_t trace_id, const struct td_stack_visitor *visitor,
                           enum td_stack_source *source, struct td_error *err);

#endif
