/* process-plugin: one record per poll of every process in /proc. */
#include "base/map.h"
#include "codec/core/tasks.h"
#include "codec/formats/htrace/plugins/polls.h"
#include "codec/metrics/by_task.h"

#include <glib.h>
#include <process.pb-c.h>

#define PROCESS_USAGE_COLUMNS(X) \
    X(I64, ts)                   \
    X(I64, ipid)                 \
    X(TEXT, name)                \
    X(I32, ppid)                 \
    X(I32, uid)                  \
    X(I64, pss_kb)               \
    X(I32, thread_count)         \
    X(I64, cpu_delta_ms)         \
    X(I64, cpu_time_ms)          \
    X(F64, reported_load)        \
    X(I64, rchar)                \
    X(I64, wchar)                \
    X(I64, syscr)                \
    X(I64, syscw)                \
    X(I64, read_bytes)           \
    X(I64, write_bytes)          \
    X(I64, cancelled_write_bytes)
TD_TABLE(process_usage, TD_BLOCKS, PROCESS_USAGE_COLUMNS);

struct processes {
    struct td_trace *trace;
    struct td_map cpu_times; /* ipid -> int64_t, its latest cpu_time_ms */
};

static int64_t figure(struct td_trace *trace, uint64_t value)
{
    return td_trace_quantity(trace, "process_usage", value);
}

static void fill_cpu(struct processes *processes, struct process_usage_row *row,
                     const Pb__CpuInfo *cpu)
{
    row->thread_count = cpu && cpu->thread_sum ? cpu->thread_sum : TD_NULL;
    row->cpu_time_ms = row->cpu_delta_ms = TD_NULL;
    row->reported_load = NAN;
    const int64_t *before = td_map_find(&processes->cpu_times, (uint64_t)row->ipid, 0);
    /* The recorder leaves the time out when it cannot work out a load, which reads as 0. */
    if (!cpu || (!cpu->cpu_time_ms && before && *before > 0))
        return;
    row->reported_load = cpu->cpu_usage;
    row->cpu_time_ms = figure(processes->trace, cpu->cpu_time_ms);
    row->cpu_delta_ms = td_growth(before ? *before : TD_NULL, row->cpu_time_ms);
    *(int64_t *)td_map_put(&processes->cpu_times, (uint64_t)row->ipid, 0) = row->cpu_time_ms;
}

static void fill_io(struct td_trace *trace, struct process_usage_row *row, const Pb__DiskioInfo *io)
{
    row->rchar = io ? figure(trace, io->rchar) : TD_NULL;
    row->wchar = io ? figure(trace, io->wchar) : TD_NULL;
    row->syscr = io ? figure(trace, io->syscr) : TD_NULL;
    row->syscw = io ? figure(trace, io->syscw) : TD_NULL;
    row->read_bytes = io ? figure(trace, io->rbytes) : TD_NULL;
    row->write_bytes = io ? figure(trace, io->wbytes) : TD_NULL;
    row->cancelled_write_bytes = io ? figure(trace, io->cancelled_wbytes) : TD_NULL;
}

static void add_process(struct processes *processes, int64_t ts, const Pb__ProcessInfo *info,
                        bool has_owners)
{
    struct td_trace *trace = processes->trace;
    if (info->pid <= 0) { /* the recorder could not parse its status file */
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "poll of no process", 1);
        return;
    }
    struct td_process *process = td_tasks_process_at(trace->tasks, info->pid, ts);
    td_tasks_name_process(trace->tasks, process, td_pb(info->name), ts);
    struct process_usage_row row = {
        .ts = ts,
        .ipid = td_process_id(process),
        .name = td_pb(info->name),
        .ppid = has_owners ? info->ppid : TD_NULL,
        .uid = has_owners ? info->uid : TD_NULL,
        .pss_kb = info->pssinfo ? figure(trace, (uint64_t)info->pssinfo->pss_info) : TD_NULL};
    fill_cpu(processes, &row, info->cpuinfo);
    fill_io(trace, &row, info->diskinfo);
    td_by_task_add_memory(trace, process, TD_GAUGE_PSS, ts, row.pss_kb);
    td_writer_add(&trace->writer, process_usage_table(), &row);
}

/* Release 3.1 has neither field, while later ones leave out only the zeros of init and root. */
static bool records_owners(const Pb__ProcessData *poll)
{
    for (size_t i = 0; i < poll->n_processesinfo; i++)
        if (poll->processesinfo[i]->has_ppid || poll->processesinfo[i]->has_uid)
            return true;
    return false;
}

static bool use_poll(void *context, const struct td_record *record, const void *message,
                     G_GNUC_UNUSED struct td_error *err)
{
    struct processes *processes = context;
    const Pb__ProcessData *poll = message;
    int64_t ts = td_record_ts(processes->trace, record);
    bool has_owners = records_owners(poll);
    for (size_t i = 0; i < poll->n_processesinfo; i++)
        add_process(processes, ts, poll->processesinfo[i], has_owners);
    processes->trace->summary->events++;
    return true;
}

bool td_process_plugin(struct td_trace *trace, const struct td_recording *recording,
                       struct td_error *err)
{
    struct processes processes = {trace, td_map_make(trace->heap, sizeof(int64_t))};
    struct td_record_pass pass = {
        .type = &pb__process_data__descriptor, .use = use_poll, .context = &processes};
    return td_records_pass(trace, recording, &pass, err);
}
