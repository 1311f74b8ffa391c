/* Tables native_hook and native_hook_unmatched: matches releases to allocations, by process, kind
 * and address. Calls come in time order. Memory follows the allocations that are live. */
#ifndef TD_ALLOCATIONS_H
#define TD_ALLOCATIONS_H

#include "codec/formats/htrace/plugins/nativehook/event.h"

enum {
    TD_PAGE_SIZE = 4096,
};

/* What happens to an account: an event, with its ids resolved. */
struct td_hook_change {
    const struct td_hook_event *event;
    int64_t ts;
    const struct td_process *process; /* either may be NULL */
    const struct td_thread *thread;
    int64_t callchain_id;
};

struct td_allocations *td_allocations_new(struct td_trace *trace, struct td_ledger *ledger);

/* Takes any action but TD_HOOK_STATISTIC. */
void td_allocations_apply(struct td_allocations *allocations, const struct td_hook_change *change);

/* Whether the process has a live allocation of that kind that starts at `address`. */
bool td_allocations_has(const struct td_allocations *allocations, const struct td_process *process,
                        enum td_allocation_kind kind, uint64_t address);

/* Writes those that are still live. */
void td_allocations_finish(struct td_allocations *allocations);

/* Frees what is not on the trace's heap. */
void td_allocations_close(struct td_allocations *allocations);

#endif
