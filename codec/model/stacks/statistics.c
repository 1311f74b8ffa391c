#include "codec/model/stacks/statistics.h"

#include <glib.h>

#define STATISTIC_COLUMNS(X) \
    X(I64, ts)               \
    X(I64, ipid)             \
    X(I16, kind)             \
    X(I64, stack_id)         \
    X(I32, callchain_id)     \
    X(I64, apply_count)      \
    X(I64, release_count)    \
    X(I64, apply_size)       \
    X(I64, release_size)     \
    X(TEXT, tag)
TD_TABLE(native_hook_statistic, TD_BLOCKS, STATISTIC_COLUMNS);

struct stack {
    struct td_account *account;
    int64_t callchain_id;
    struct td_usage usage;
};

struct td_statistics {
    struct td_trace *trace;
    struct td_ledger *ledger;
    struct td_dict stacks; /* account, stack id -> struct stack */

    /* A report is many events with one time. Only the sum after all of them was ever true. */
    int64_t report_ts;
    TD_VEC(struct td_account *) reported;
};

struct td_statistics *td_statistics_new(struct td_trace *trace, struct td_ledger *ledger)
{
    struct td_statistics *statistics = TD_ARENA_NEW(&trace->arena, struct td_statistics);
    statistics->trace = trace;
    statistics->ledger = ledger;
    statistics->stacks = td_dict_make(trace->heap, sizeof(struct stack));
    return statistics;
}

static void end_report(struct td_statistics *statistics)
{
    TD_VEC_EACH(account, &statistics->reported)
        td_account_note_peak(*account, statistics->report_ts);
    statistics->reported.count = 0;
}

static uint64_t still_live(uint64_t applied, uint64_t released)
{
    return applied - MIN(applied, released);
}

static void add_to_account(struct td_statistics *statistics, const struct td_stack_totals *totals)
{
    if (totals->ts != statistics->report_ts)
        end_report(statistics);
    statistics->report_ts = totals->ts;

    struct td_account *account =
        td_ledger_account(statistics->ledger, totals->process, totals->kind);
    uint32_t key[] = {account->index, totals->stack_id};
    struct stack *stack = td_dict_put(&statistics->stacks, td_bytes(key, sizeof key), NULL);
    struct td_usage usage = {totals->apply_size, totals->apply_count,
                             still_live(totals->apply_size, totals->release_size),
                             still_live(totals->apply_count, totals->release_count)};
    account->from_statistics = true;
    account->live_bytes += usage.live_bytes - stack->usage.live_bytes;
    *stack = (struct stack){account, totals->callchain_id, usage};
    TD_VEC_PUSH(statistics->trace->heap, &statistics->reported) = account;
}

void td_statistics_add(struct td_statistics *statistics, const struct td_stack_totals *totals)
{
    struct td_trace *trace = statistics->trace;
    if (!totals->lacks_releases)
        add_to_account(statistics, totals);

#define TOTAL(name) td_trace_quantity(trace, "native_hook_statistic", totals->name)
    TD_ADD_ROW(
        trace, native_hook_statistic, .ts = totals->ts, .ipid = td_process_id(totals->process),
        .kind = totals->kind, .stack_id = totals->stack_id, .callchain_id = totals->callchain_id,
        .tag = totals->tag, .apply_count = TOTAL(apply_count), .apply_size = TOTAL(apply_size),
        .release_count = totals->lacks_releases ? TD_NULL : TOTAL(release_count),
        .release_size = totals->lacks_releases ? TD_NULL : TOTAL(release_size));
}

void td_statistics_finish(struct td_statistics *statistics)
{
    end_report(statistics);
    for (size_t i = 0; i < td_dict_count(&statistics->stacks); i++) {
        const struct stack *stack = td_dict_at(&statistics->stacks, i);
        td_ledger_add(statistics->ledger, stack->account, stack->callchain_id, stack->usage);
    }
}
