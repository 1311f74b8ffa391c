#include "codec/model/stacks/samples.h"

#include <glib.h>

TD_TABLE(perf_sample, TD_BLOCKS, TD_SAMPLE_COLUMNS);
TD_TABLE(perf_event, TD_ROWS, TD_SAMPLED_EVENT_COLUMNS);

#define THREAD_COLUMNS(X) \
    X(I32, id)            \
    X(I32, thread_id)     \
    X(I32, process_id)    \
    X(TEXT, thread_name)
TD_TABLE(perf_thread, TD_ROWS, THREAD_COLUMNS);

#define REPORT_COLUMNS(X) \
    X(I32, id)            \
    X(TEXT, report_type)  \
    X(TEXT, report_value)
TD_TABLE(perf_report, TD_ROWS, REPORT_COLUMNS);

/* By config, as Linux perf spells them. */
static const char *const hardware[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};
static const char *const software[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
};
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
static const char *const cache_accesses[][2] = {
    {"loads", "load-misses"},
    {"stores", "store-misses"},
    {"prefetches", "prefetch-misses"},
};

void td_samples_add(struct td_trace *trace, const struct td_sample_row *row)
{
    td_writer_add(&trace->writer, perf_sample_table(), row);
}

void td_samples_add_event(struct td_trace *trace, const struct td_sampled_event_row *row)
{
    td_writer_add(&trace->writer, perf_event_table(), row);
}

void td_samples_add_thread(struct td_trace *trace, int64_t id, int32_t pid, int32_t tid,
                           struct td_bytes name)
{
    TD_ADD_ROW(trace, perf_thread, .id = id, .thread_id = tid, .process_id = pid,
               .thread_name = name);
}

void td_samples_add_report(struct td_trace *trace, int64_t id, const char *type,
                           struct td_bytes value)
{
    TD_ADD_ROW(trace, perf_report, id, td_str(type), value);
}

char *td_generic_event_name(uint32_t type, uint32_t config)
{
    uint32_t cache = config & 0xff, access = config >> 8 & 0xff, result = config >> 16;
    if (type == TD_PERF_TYPE_HARDWARE && config < G_N_ELEMENTS(hardware))
        return g_strdup(hardware[config]);
    if (type == TD_PERF_TYPE_SOFTWARE && config < G_N_ELEMENTS(software))
        return g_strdup(software[config]);
    if (type == TD_PERF_TYPE_CACHE && cache < G_N_ELEMENTS(caches) &&
        access < G_N_ELEMENTS(cache_accesses) && result < 2)
        return g_strdup_printf("%s-%s", caches[cache], cache_accesses[access][result]);
    return NULL;
}

struct td_bytes td_unique_event_name(struct td_arena *arena, struct td_dict *uses,
                                     struct td_bytes name)
{
    size_t use = ++*(size_t *)td_dict_put(uses, name, NULL);
    return use == 1 ? name : td_arena_printf(arena, "%.*s (%zu)", TD_BYTES_ARG(name), use);
}
