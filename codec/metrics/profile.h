/* Rolls weighted stacks up into the profile_* tables, whatever kind of profiler took them.
 *
 * Time is linear in the frames of the stacks that are added, so callers first sum the samples
 * that share a stack. Everything is copied, and lives on the trace's heap. One thread. */
#ifndef TD_PROFILE_H
#define TD_PROFILE_H

#include "codec/core/symbol_source.h"
#include "codec/metrics/call_tree.h"

/* The outermost function and library of a stack that was cut short. */
#define TD_MISSING_CALLERS "[missing callers]"

struct td_profile;
struct td_profile_function;

/* Names are taken as they are: pass those of processes and threads through td_stable_name. */
struct td_profile_stack {
    struct td_bytes event, process, thread;
    struct td_profile_function *const *functions; /* outermost first */
    size_t depth;                                 /* 0 counts as one unknown frame */
    struct td_weight weight;
    const struct td_line *const *lines; /* beside the functions, each NULL if unknown */
};

struct td_profile *td_profile_new(struct td_trace *trace);

/* The function that frames with this file and symbol count under. Either may be empty. */
struct td_profile_function *td_profile_function(struct td_profile *profile, struct td_bytes path,
                                                struct td_bytes symbol);

void td_profile_add(struct td_profile *profile, const struct td_profile_stack *stack);

/* Once, after the last stack. */
void td_profile_write(struct td_profile *profile);

#endif
