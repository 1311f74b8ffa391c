/* Which roll-ups to search for a metric's cause. One thread at a time per connection. */
#ifndef TD_EXPLAIN_SCOPE_H
#define TD_EXPLAIN_SCOPE_H

#include "gate/explain/subject.h"
#include "store/profiles.h"

typedef struct td_scope {
    GArray *runs; /* those that recorded the measure, weighed anew; NULL if none can be searched */
    enum td_no_function why_none;

    const char *measure, *process;
    const char *old_process; /* its name in the baseline, if that differs; else NULL */
    double change;           /* the metric's, as a cost per run in the measure's unit */
    bool others_kept_pace;   /* the other processes grew about as fast as this one */
    bool by_frame_pointers;
} td_scope;

static inline struct td_cost_query td_scope_query(const struct td_scope *scope)
{
    return (struct td_cost_query){scope->runs, scope->measure, scope->process, scope->old_process};
}

bool td_find_scope(const struct td_inquiry *inquiry, const struct td_question *question,
                   const struct td_subject *subject, struct td_scope *scope);

void td_scope_clear(struct td_scope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(td_scope, td_scope_clear)

#endif
