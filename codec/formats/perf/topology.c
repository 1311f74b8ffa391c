#include "codec/formats/perf/topology.h"

#define SIBLINGS_COLUMNS(X) \
    X(TEXT, level)          \
    X(I32, position)        \
    X(TEXT, cpus)
TD_TABLE(perf_cpu_siblings, TD_ROWS, SIBLINGS_COLUMNS);

#define CPU_COLUMNS(X) \
    X(I32, cpu)        \
    X(I32, core_id)    \
    X(I32, die_id)     \
    X(I32, socket_id)
TD_TABLE(perf_cpu, TD_ROWS, CPU_COLUMNS);

#define NUMA_COLUMNS(X)  \
    X(I32, node)         \
    X(I64, total_mem_kb) \
    X(I64, free_mem_kb)  \
    X(TEXT, cpus)
TD_TABLE(perf_numa_node, TD_ROWS, NUMA_COLUMNS);

#define PMU_COLUMNS(X) \
    X(I64, type)       \
    X(TEXT, name)
TD_TABLE(perf_pmu, TD_ROWS, PMU_COLUMNS);

#define GROUP_COLUMNS(X) \
    X(TEXT, name)        \
    X(I32, leader)       \
    X(I32, members)
TD_TABLE(perf_group, TD_ROWS, GROUP_COLUMNS);

/* Every item of these lists takes at least a u32. */
static size_t read_count(struct td_reader *in)
{
    return td_reader_count(in, td_read_u32(in), sizeof(uint32_t));
}

static void read_siblings(struct td_trace *trace, struct td_reader *in, const char *level)
{
    for (size_t i = 0, count = read_count(in); i < count && !in->failed; i++)
        TD_ADD_ROW(trace, perf_cpu_siblings, td_str(level), (int64_t)i, td_perf_read_text(in));
}

/* An offline CPU has -1 for each. */
static int64_t read_place(struct td_reader *in)
{
    int32_t id = (int32_t)td_read_u32(in);
    return id == -1 || in->failed ? TD_NULL : id;
}

/* The section has grown twice. In pipe mode, up to 7 bytes of padding can follow any form. */
void td_perf_read_cpus(struct td_trace *trace, struct td_reader *in, uint32_t cpu_count)
{
    read_siblings(trace, in, "socket");
    read_siblings(trace, in, "core");
    if (in->left < sizeof(uint64_t) || !cpu_count)
        return;
    struct td_reader places = td_read_part(in, cpu_count * sizeof(uint64_t)), dies = {0};
    if (in->left >= sizeof(uint64_t)) {
        read_siblings(trace, in, "die");
        dies = td_read_part(in, cpu_count * sizeof(uint32_t));
    }
    for (int64_t cpu = 0; places.left; cpu++) {
        int64_t core = read_place(&places), socket = read_place(&places);
        TD_ADD_ROW(trace, perf_cpu, cpu, core, read_place(&dies), socket);
    }
}

void td_perf_read_numa_nodes(struct td_trace *trace, struct td_reader *in)
{
    for (size_t count = read_count(in); count && !in->failed; count--) {
        uint32_t node = td_read_u32(in);
        int64_t total = td_trace_quantity(trace, "perf_numa_node", td_read_u64(in));
        int64_t unused = td_trace_quantity(trace, "perf_numa_node", td_read_u64(in));
        TD_ADD_ROW(trace, perf_numa_node, node, total, unused, td_perf_read_text(in));
    }
}

void td_perf_read_groups(struct td_trace *trace, struct td_reader *in)
{
    for (size_t count = read_count(in); count && !in->failed; count--) {
        struct td_bytes name = td_perf_read_text(in);
        uint32_t leader = td_read_u32(in);
        TD_ADD_ROW(trace, perf_group, name, leader, td_read_u32(in));
    }
}

void td_perf_read_pmus(struct td_trace *trace, struct td_reader *in, struct td_map *names)
{
    for (size_t count = read_count(in); count && !in->failed; count--) {
        uint32_t type = td_read_u32(in);
        struct td_bytes name = td_perf_read_text(in);
        TD_ADD_ROW(trace, perf_pmu, type, name);
        if (!td_heap_exceeded(trace->heap, 0))
            *(struct td_bytes *)td_map_put(names, type, 0) = name;
    }
}
