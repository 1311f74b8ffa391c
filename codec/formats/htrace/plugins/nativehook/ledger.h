/* The roll-ups allocation_process and allocation_site, which single events and statistics both
 * feed. The decoding thread only. */
#ifndef TD_HOOK_LEDGER_H
#define TD_HOOK_LEDGER_H

#include "codec/core/tasks.h"
#include "codec/formats/htrace/plugins/nativehook/event.h"
#include "codec/formats/htrace/plugins/nativehook/sites.h"

enum {
    TD_MAX_SITES = 1000, /* stored per kind by live bytes, and as many by allocated bytes */
};

/* Sizes come from the input; this holds any sum of them. Arenas align to 8. */
__extension__ typedef __int128 td_sum __attribute__((aligned(8)));

struct td_usage {
    td_sum allocated_bytes, allocated_count, live_bytes, live_count;
};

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

struct td_ledger *td_ledger_new(struct td_trace *trace, const struct td_sites *sites);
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

/* Adds final figures to the account and to the stack's site. */
void td_ledger_add(struct td_ledger *ledger, struct td_account *account, int64_t callchain_id,
                   struct td_usage usage);

void td_ledger_write(struct td_ledger *ledger);

/* For an I64 column: NULL, and counted, if it is beyond a bigint. */
int64_t td_sum_cell(struct td_trace *trace, const char *subject, td_sum sum);

#endif
