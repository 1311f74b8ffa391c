/* The roll-up allocation_process and the sums by stack, which single events and statistics both
 * feed. The decoding thread only. */
#ifndef TD_LEDGER_H
#define TD_LEDGER_H

#include "codec/core/tasks.h"
#include "codec/model/stacks/sites.h"

/* Stored as these numbers; store.allocation_kind() has the names in the same order.
 * From TD_ALLOCATION_FD on it is the order of nativehook's TraceType. */
enum td_allocation_kind {
    TD_ALLOCATION_MALLOC = 1,
    TD_ALLOCATION_MMAP,
    TD_ALLOCATION_FD,
    TD_ALLOCATION_THREAD,
    TD_ALLOCATION_GPU_VK,
    TD_ALLOCATION_GPU_GLES,
    TD_ALLOCATION_GPU_CL,
    TD_ALLOCATION_OTHER,
    TD_ALLOCATION_ARKTS_HEAP,
    TD_ALLOCATION_JS_HEAP,
    TD_ALLOCATION_KMP_HEAP,
    TD_ALLOCATION_RN_HEAP,
    TD_ALLOCATION_ASHMEM,
    TD_ALLOCATION_DMA,
    TD_ALLOCATION_SO,
    TD_ALLOCATION_ARK_GLOBAL_HANDLE,
    TD_ALLOCATION_KIND_END,
};

/* One process's memory of one kind. It never moves. */
struct td_account {
    const struct td_process *process; /* NULL if the recording does not say */
    enum td_allocation_kind kind;
    uint32_t index; /* dense */
    bool from_statistics;
    bool is_partial;   /* its recorder gave up or lost reports, so it gives no metrics */
    bool lacks_peak;   /* only its end is known */
    bool ends_at_peak; /* what was live at the end is not known */
    td_sum live_bytes, peak_bytes; /* so far; kept up by the caller */
    int64_t peak_ts;
    int64_t unmatched_releases;
    struct td_usage total;
};

struct td_ledger *td_ledger_new(struct td_trace *trace);
struct td_account *td_ledger_account(struct td_ledger *ledger, const struct td_process *process,
                                     enum td_allocation_kind kind);

/* NULL if it has not been opened. */
struct td_account *td_ledger_find(const struct td_ledger *ledger, const struct td_process *process,
                                  enum td_allocation_kind kind);

static inline void td_account_note_peak(struct td_account *account, int64_t ts)
{
    if (account->live_bytes > account->peak_bytes) {
        account->peak_bytes = account->live_bytes;
        account->peak_ts = ts;
    }
}

/* Adds final figures to the account and to its sum for the stack. */
void td_ledger_add(struct td_ledger *ledger, struct td_account *account, int64_t callchain_id,
                   struct td_usage usage);

void td_ledger_write(struct td_ledger *ledger);

#endif
