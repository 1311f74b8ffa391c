#include "codec/model/stacks/ledger.h"

#include "codec/metrics/metrics.h"
#include "codec/metrics/names.h"

#include <glib.h>

#define PROCESS_COLUMNS(X)   \
    TD_USAGE_COLUMNS(X)      \
    X(I64, ipid)             \
    X(I64, peak_bytes)       \
    X(I64, peak_ts)          \
    X(BOOL, from_statistics) \
    X(I64, unmatched_releases)
TD_TABLE(allocation_process, TD_ROWS, PROCESS_COLUMNS);

struct stack_sum {
    const struct td_account *account;
    int64_t callchain_id;
    struct td_usage usage;
};

struct td_ledger {
    struct td_trace *trace;
    struct td_dict accounts; /* process, kind -> struct td_account */
    struct td_dict sums;     /* account, callchain_id -> struct stack_sum */
};

struct td_ledger *td_ledger_new(struct td_trace *trace)
{
    struct td_ledger *ledger = TD_ARENA_NEW(&trace->arena, struct td_ledger);
    *ledger = (struct td_ledger){trace, td_dict_make(trace->heap, sizeof(struct td_account)),
                                 td_dict_make(trace->heap, sizeof(struct stack_sum))};
    return ledger;
}

struct td_account *td_ledger_find(const struct td_ledger *ledger, const struct td_process *process,
                                  enum td_allocation_kind kind)
{
    uintptr_t key[] = {(uintptr_t)process, kind};
    return td_dict_find(&ledger->accounts, td_bytes(key, sizeof key));
}

struct td_account *td_ledger_account(struct td_ledger *ledger, const struct td_process *process,
                                     enum td_allocation_kind kind)
{
    uintptr_t key[] = {(uintptr_t)process, kind};
    bool added = false;
    struct td_account *account = td_dict_put(&ledger->accounts, td_bytes(key, sizeof key), &added);
    if (added)
        *account = (struct td_account){
            .process = process, .kind = kind, .index = td_dict_id(account), .peak_ts = TD_NULL};
    return account;
}

void td_ledger_add(struct td_ledger *ledger, struct td_account *account, int64_t callchain_id,
                   struct td_usage usage)
{
    int64_t key[] = {account->index, callchain_id};
    struct stack_sum *sum = td_dict_put(&ledger->sums, td_bytes(key, sizeof key), NULL);
    sum->account = account;
    sum->callchain_id = callchain_id;
    td_usage_add(&sum->usage, usage);
    td_usage_add(&account->total, usage);
}

static struct td_bytes stable_process_name(struct td_trace *trace, const struct td_process *process)
{
    if (!process)
        return td_str(TD_UNKNOWN_NAME);
    struct td_tally uncounted = td_tally_make(trace->heap); /* table process counts it */
    struct td_bytes name = td_clean_text(&trace->arena, &uncounted, "", td_process_name(process));
    return td_stable_name(&trace->arena, name, process->main->tid, 0);
}

static void add_metrics(struct td_trace *trace, const struct td_account *account,
                        struct td_bytes process)
{
    static const struct {
        enum td_family peak, live, reported_live;
    } families[] = {
        [TD_ALLOCATION_MALLOC] = {TD_M_HEAP_PEAK, TD_M_HEAP_LIVE, TD_M_HEAP_LIVE_REPORTED},
        [TD_ALLOCATION_MMAP] = {TD_M_MMAP_PEAK, TD_M_MMAP_LIVE, TD_M_MMAP_LIVE_REPORTED},
    };
    if (account->is_partial ||
        (account->kind != TD_ALLOCATION_MALLOC && account->kind != TD_ALLOCATION_MMAP))
        return;
    struct td_metric metric = {.family = families[account->kind].peak,
                               .of = process,
                               .value = (double)account->peak_bytes,
                               .importance = (double)account->peak_bytes};
    if (!account->lacks_peak)
        td_metrics_add(trace, metric);
    if (account->ends_at_peak)
        return;
    metric.family = account->from_statistics ? families[account->kind].reported_live
                                             : families[account->kind].live;
    metric.value = (double)account->total.live_bytes;
    td_metrics_add(trace, metric);
}

void td_ledger_write(struct td_ledger *ledger)
{
    struct td_trace *trace = ledger->trace;
    size_t count = td_dict_count(&ledger->accounts);
    struct td_bytes *names = td_arena_alloc(&trace->arena, count * sizeof *names);
    for (size_t i = 0; i < count; i++) {
        const struct td_account *account = td_dict_at(&ledger->accounts, i);
        struct td_bytes name = names[i] = stable_process_name(trace, account->process);
        add_metrics(trace, account, name);
        TD_ADD_ROW(trace, allocation_process, .process = name, .kind = account->kind,
                   .ipid = td_process_id(account->process),
                   .peak_bytes = td_sum_cell(trace, "allocation_process", account->peak_bytes),
                   .peak_ts = account->peak_ts, .from_statistics = account->from_statistics,
                   .unmatched_releases =
                       account->from_statistics ? TD_NULL : account->unmatched_releases,
                   TD_USAGE_CELLS(trace, allocation_process, account->total));
    }

    for (size_t i = 0; i < td_dict_count(&ledger->sums); i++) {
        const struct stack_sum *sum = td_dict_at(&ledger->sums, i);
        td_sites_add(td_stacks_of(trace),
                     (struct td_allocating_stack){names[sum->account->index],
                                                  (uint16_t)sum->account->kind, sum->callchain_id,
                                                  sum->usage});
    }
}
