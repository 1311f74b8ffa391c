#include "codec/formats/htrace/plugins/nativehook/ledger.h"

#include "codec/metrics/metrics.h"
#include "codec/metrics/names.h"

#include <glib.h>

#define USAGE_COLUMNS(X)    \
    X(TEXT, process)        \
    X(I16, kind)            \
    X(I64, allocated_bytes) \
    X(I64, allocated_count) \
    X(I64, live_bytes)      \
    X(I64, live_count)

#define SITE_COLUMNS(X) \
    USAGE_COLUMNS(X)    \
    X(TEXT, library)    \
    X(TEXT, function)
TD_TABLE(allocation_site, TD_ROWS, SITE_COLUMNS);

#define PROCESS_COLUMNS(X)   \
    USAGE_COLUMNS(X)         \
    X(I64, ipid)             \
    X(I64, peak_bytes)       \
    X(I64, peak_ts)          \
    X(BOOL, from_statistics) \
    X(I64, unmatched_releases)
TD_TABLE(allocation_process, TD_ROWS, PROCESS_COLUMNS);

#define OTHER_NAME "[other]"

struct site_sum {
    const void *owner; /* an account; once those of one name are merged, that name's entry */
    enum td_allocation_kind kind;
    const struct td_site *site;
    struct td_usage usage;
    bool is_kept;
};

struct td_ledger {
    struct td_trace *trace;
    const struct td_sites *sites;
    struct td_dict accounts; /* process, kind -> struct td_account */
    struct td_dict sums;     /* owner, kind, site -> struct site_sum */
};

struct td_ledger *td_ledger_new(struct td_trace *trace, const struct td_sites *sites)
{
    struct td_ledger *ledger = TD_ARENA_NEW(&trace->arena, struct td_ledger);
    *ledger = (struct td_ledger){trace, sites, td_dict_make(trace->heap, sizeof(struct td_account)),
                                 td_dict_make(trace->heap, sizeof(struct site_sum))};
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

static void add_usage(struct td_usage *sum, struct td_usage more)
{
    sum->allocated_bytes += more.allocated_bytes;
    sum->allocated_count += more.allocated_count;
    sum->live_bytes += more.live_bytes;
    sum->live_count += more.live_count;
}

static void add_sum(struct td_dict *sums, struct site_sum more)
{
    uintptr_t key[] = {(uintptr_t)more.owner, more.kind, (uintptr_t)more.site};
    bool added = false;
    struct site_sum *sum = td_dict_put(sums, td_bytes(key, sizeof key), &added);
    if (added)
        *sum = more;
    else
        add_usage(&sum->usage, more.usage);
}

void td_ledger_add(struct td_ledger *ledger, struct td_account *account, int64_t callchain_id,
                   struct td_usage usage)
{
    add_usage(&account->total, usage);
    add_sum(&ledger->sums, (struct site_sum){.owner = account,
                                             .kind = account->kind,
                                             .site = td_sites_of(ledger->sites, callchain_id),
                                             .usage = usage});
}

int64_t td_sum_cell(struct td_trace *trace, const char *subject, td_sum sum)
{
    return td_trace_quantity(trace, subject, (uint64_t)MIN(sum, (td_sum)UINT64_MAX));
}

#define USAGE_CELLS(table, usage)                                           \
    .allocated_bytes = td_sum_cell(trace, #table, (usage).allocated_bytes), \
    .allocated_count = td_sum_cell(trace, #table, (usage).allocated_count), \
    .live_bytes = td_sum_cell(trace, #table, (usage).live_bytes),           \
    .live_count = td_sum_cell(trace, #table, (usage).live_count)

static struct td_bytes stable_process_name(struct td_trace *trace, const struct td_process *process)
{
    if (!process)
        return td_str(TD_UNKNOWN_NAME);
    struct td_tally uncounted = td_tally_make(trace->heap); /* table process counts it */
    struct td_bytes name = td_clean_text(&trace->arena, &uncounted, "", td_process_name(process));
    return td_stable_name(&trace->arena, name, process->main->tid, 0);
}

/* Equal sizes go by name, so that every mode and every run keeps the same sites. */
static int compare_names(const struct site_sum *a, const struct site_sum *b)
{
    int order = td_bytes_compare(td_dict_key(a->owner), td_dict_key(b->owner));
    if (!order)
        order = td_bytes_compare(a->site->library, b->site->library);
    return order ? order : td_bytes_compare(a->site->function, b->site->function);
}

static int most_allocated_first(const void *left, const void *right)
{
    const struct site_sum *a = left, *b = right;
    int order = TD_COMPARE(b->usage.allocated_bytes, a->usage.allocated_bytes);
    if (!order)
        order = TD_COMPARE(a->kind, b->kind);
    return order ? order : compare_names(a, b);
}

static int most_live_first(const void *left, const void *right)
{
    const struct site_sum *a = left, *b = right;
    int order = TD_COMPARE(b->usage.live_bytes, a->usage.live_bytes);
    return order ? order : most_allocated_first(a, b);
}

typedef TD_VEC(struct site_sum) site_sums;

static void keep_first(site_sums *sums, int (*compare)(const void *, const void *))
{
    size_t seen[TD_ALLOCATION_KIND_END] = {0};
    TD_VEC_SORT(sums, compare);
    TD_VEC_EACH(sum, sums)
        sum->is_kept |= seen[sum->kind]++ < TD_MAX_SITES;
}

static void write_sites(struct td_trace *trace, const struct td_dict *by_name)
{
    site_sums sums = {0};
    for (size_t i = 0; i < td_dict_count(by_name); i++)
        TD_VEC_PUSH(trace->heap, &sums) = *(struct site_sum *)td_dict_at(by_name, i);
    keep_first(&sums, most_allocated_first);
    keep_first(&sums, most_live_first);

    const struct td_site other = {td_str(OTHER_NAME), td_str(OTHER_NAME)};
    struct td_dict rows = td_dict_make(trace->heap, sizeof(struct site_sum));
    TD_VEC_EACH(sum, &sums) {
        if (!sum->is_kept)
            sum->site = &other;
        add_sum(&rows, *sum);
    }
    for (size_t i = 0; i < td_dict_count(&rows); i++) {
        const struct site_sum *sum = td_dict_at(&rows, i);
        TD_ADD_ROW(trace, allocation_site, .process = td_dict_key(sum->owner), .kind = sum->kind,
                   .library = sum->site->library, .function = sum->site->function,
                   USAGE_CELLS(allocation_site, sum->usage));
    }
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
    if (account->kind != TD_ALLOCATION_MALLOC && account->kind != TD_ALLOCATION_MMAP)
        return;
    struct td_metric metric = {.family = families[account->kind].peak,
                               .of = process,
                               .value = (double)account->peak_bytes,
                               .importance = (double)account->peak_bytes};
    td_metrics_add(trace, metric);
    metric.family = account->from_statistics ? families[account->kind].reported_live
                                             : families[account->kind].live;
    metric.value = (double)account->total.live_bytes;
    td_metrics_add(trace, metric);
}

void td_ledger_write(struct td_ledger *ledger)
{
    struct td_trace *trace = ledger->trace;
    struct td_dict names = td_dict_make(trace->heap, 0);
    size_t count = td_dict_count(&ledger->accounts);
    const void **name_of_account = td_arena_alloc(&trace->arena, count * sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        const struct td_account *account = td_dict_at(&ledger->accounts, i);
        struct td_bytes name = stable_process_name(trace, account->process);
        name_of_account[i] = td_dict_put(&names, name, NULL);
        add_metrics(trace, account, name);
        TD_ADD_ROW(trace, allocation_process, .process = name, .kind = account->kind,
                   .ipid = td_process_id(account->process),
                   .peak_bytes = td_sum_cell(trace, "allocation_process", account->peak_bytes),
                   .peak_ts = account->peak_ts, .from_statistics = account->from_statistics,
                   .unmatched_releases =
                       account->from_statistics ? TD_NULL : account->unmatched_releases,
                   USAGE_CELLS(allocation_process, account->total));
    }

    struct td_dict by_name = td_dict_make(trace->heap, sizeof(struct site_sum));
    for (size_t i = 0; i < td_dict_count(&ledger->sums); i++) {
        struct site_sum sum = *(struct site_sum *)td_dict_at(&ledger->sums, i);
        sum.owner = name_of_account[((const struct td_account *)sum.owner)->index];
        add_sum(&by_name, sum);
    }
    write_sites(trace, &by_name);
}
