/* The roll-up allocation_process and the sums by stack, which single events and statistics both
 * feed. The decoding thread only. */
#ifndef TD_HOOK_LEDGER_H
#define TD_HOOK_LEDGER_H

#include "codec/core/tasks.h"
#include "codec/formats/htrace/plugins/nativehook/event.h"
#include "codec/model/stacks/sites.h"

/* One process's memory of one kind. It never moves. */
struct td_account {
    const struct td_process *process; /* NULL if the recording does not say */
    enum td_allocation_kind kind;
    uint32_t index; /* dense */
    bool from_statistics;
    td_sum live_bytes, peak_bytes; /* so far; kept up by the caller */
    int64_t peak_ts;
    int64_t unmatched_releases;
    struct td_usage total;
};

/* What happens to an account: an event, with its ids resolved. */
struct td_hook_change {
    const struct td_hook_event *event;
    int64_t ts;
    const struct td_process *process; /* either may be NULL */
    const struct td_thread *thread;
    int64_t callchain_id;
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
