/* Table native_hook_statistic. For a recorder that matches releases itself, and at
 * intervals reports the running totals of each stack that changed. Calls come in time order. */
#ifndef TD_STATISTICS_H
#define TD_STATISTICS_H

#include "codec/model/stacks/ledger.h"

struct td_stack_totals {
    int64_t ts;
    const struct td_process *process; /* may be NULL */
    enum td_allocation_kind kind;
    uint32_t stack_id; /* later totals of the same id replace these */
    int64_t callchain_id;
    struct td_bytes tag;
    uint64_t apply_count, release_count, apply_size, release_size;
    bool lacks_releases; /* so nothing is known to be live: it gets a row, and joins no sum */
};

struct td_statistics *td_statistics_new(struct td_trace *trace, struct td_ledger *ledger);
void td_statistics_add(struct td_statistics *statistics, const struct td_stack_totals *totals);

/* Adds each stack's latest totals to the ledger. */
void td_statistics_finish(struct td_statistics *statistics);

#endif
