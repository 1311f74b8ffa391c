#include "codec/model/memory.h"

#include "codec/metrics/by_task.h"

#include <glib.h>
#include <memory.pb-c.h>

TD_TABLE(process_memory, TD_BLOCKS, TD_PROCESS_MEMORY_COLUMNS);

#define SYSTEM_MEMORY_COLUMNS(X) \
    X(I64, ts)                   \
    X(TEXT, name)                \
    X(I64, value)                \
    X(TEXT, source)
TD_TABLE(system_memory, TD_BLOCKS, SYSTEM_MEMORY_COLUMNS);

/* Spelt as in /proc/meminfo. */
static const char *const meminfo_names[TD_MEMINFO_OWN] = {
    NULL,
    "MemTotal",
    "MemFree",
    "MemAvailable",
    "Buffers",
    "Cached",
    "SwapCached",
    "Active",
    "Inactive",
    "Active(anon)",
    "Inactive(anon)",
    "Active(file)",
    "Inactive(file)",
    "Unevictable",
    "Mlocked",
    "SwapTotal",
    "SwapFree",
    "Dirty",
    "Writeback",
    "AnonPages",
    "Mapped",
    "Shmem",
    "Slab",
    "SReclaimable",
    "SUnreclaim",
    "KernelStack",
    "PageTables",
    "CommitLimit",
    "Committed_AS",
    "VmallocTotal",
    "VmallocUsed",
    "VmallocChunk",
    "CmaTotal",
    "CmaFree",
};

void td_memory_add_process(struct td_trace *trace, const struct td_process *process,
                           struct td_process_memory row)
{
    row.ipid = td_process_id(process);
    td_by_task_add_memory(trace, process, TD_GAUGE_RSS, row.ts, row.vm_rss_kb);
    td_writer_add(&trace->writer, process_memory_table(), &row);
}

void td_memory_add_system(struct td_trace *trace, int64_t ts, const char *source, const char *name,
                          uint64_t value)
{
    TD_ADD_ROW(trace, system_memory, .ts = ts, .name = td_str(name),
               .value = td_trace_quantity(trace, "system_memory", value), .source = td_str(source));
}

static const char *meminfo_name(uint32_t key, const char *const *own)
{
    if (key < TD_MEMINFO_OWN)
        return meminfo_names[key];
    for (key -= TD_MEMINFO_OWN; key && *own; key--)
        own++;
    return *own;
}

void td_memory_add_meminfo(struct td_trace *trace, int64_t ts, uint32_t key, const char *const *own,
                           uint64_t value)
{
    const char *name = meminfo_name(key, own);
    g_autofree char *numbered = name ? NULL : g_strdup_printf("meminfo_%u", key);
    td_memory_add_system(trace, ts, "meminfo", name ? name : numbered, value);
}

void td_memory_add_vmstat(struct td_trace *trace, int64_t ts, uint32_t key, const char *own,
                          uint64_t value)
{
    const ProtobufCEnumValue *shared =
        protobuf_c_enum_descriptor_get_value(&pb__sys_vmeminfo_type__descriptor, (int)key);
    const char *known = key && shared ? shared->name + strlen("VMEMINFO_") : own;
    g_autofree char *name = known ? g_ascii_strdown(known, -1) : g_strdup_printf("vmstat_%u", key);
    td_memory_add_system(trace, ts, "vmstat", name, value);
}
