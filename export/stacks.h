/* Merges the stored stacks of traces into call trees, under names that are stable across runs.
 * One thread at a time per connection. */
#ifndef TD_EXPORT_STACKS_H
#define TD_EXPORT_STACKS_H

#include "export/calls.h"
#include "store/select.h"
#include "store/stacks.h"

/* NULL lets all through. */
struct td_stack_filter {
    const char *event;
    const char *process; /* may have the wildcards * and ? */
    bool only_roll_ups;  /* whose size is bounded */
};

struct td_stack_sources {
    unsigned traces;   /* that have a CPU profile */
    unsigned roll_ups; /* those of them whose detail has expired */
    struct td_sample_counts samples;
};

/* What a frame is called; the caller frees it. Addresses differ from build to build, so code
 * without a symbol goes by its library, unless that is NULL. */
char *td_frame_label(const char *function, const char *library);

/* Adds `traces`, which are struct td_run_trace in order of run, to one side of `profile`, and
 * finishes it. The side also learns of lost samples. Fails with TD_E_NOT_FOUND if no sample passes
 * the filter. No transaction may be open. */
bool td_read_stacks(PGconn *db, const GArray *traces, const struct td_stack_filter *filter,
                    enum td_side side, struct td_calls *profile, struct td_stack_sources *sources,
                    struct td_error *err);

#endif
