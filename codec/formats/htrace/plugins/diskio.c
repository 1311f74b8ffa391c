/* diskio-plugin: one record per poll of /proc/vmstat, and if asked of /proc/diskstats. */
#include "codec/formats/htrace/plugins/polls.h"

#include <diskio.pb-c.h>
#include <glib.h>

#define DISK_USAGE_COLUMNS(X) \
    X(I64, ts)                \
    X(I64, interval_ns)       \
    X(I64, read_kb)           \
    X(I64, written_kb)        \
    X(I64, total_read_kb)     \
    X(I64, total_written_kb)  \
    X(I64, monotonic_ts)
TD_TABLE(disk_usage, TD_BLOCKS, DISK_USAGE_COLUMNS);

#define DISK_DEVICE_USAGE_COLUMNS(X) \
    X(I64, ts)                       \
    X(I64, interval_ns)              \
    X(TEXT, device)                  \
    X(I64, read_kb)                  \
    X(I64, written_kb)               \
    X(I64, discarded_kb)             \
    X(I64, total_read_kb)            \
    X(I64, total_written_kb)         \
    X(I64, total_discarded_kb)       \
    X(F64, mean_requests_per_s)      \
    X(F64, mean_read_kb_per_s)       \
    X(F64, mean_written_kb_per_s)    \
    X(F64, mean_discarded_kb_per_s)
TD_TABLE(disk_device_usage, TD_BLOCKS, DISK_DEVICE_USAGE_COLUMNS);

#define DISK_CPU_SHARE_COLUMNS(X) \
    X(I64, ts)                    \
    X(I16, cpu)                   \
    X(F64, user_percent)          \
    X(F64, nice_percent)          \
    X(F64, system_percent)        \
    X(F64, irq_percent)           \
    X(F64, iowait_percent)        \
    X(F64, idle_percent)
TD_TABLE(disk_cpu_share, TD_BLOCKS, DISK_CPU_SHARE_COLUMNS);

struct device_totals {
    int64_t monotonic_ts, read_kb, written_kb, discarded_kb;
};

struct disks {
    struct td_trace *trace;
    struct td_dict devices; /* name -> struct device_totals, at its latest poll */
};

static int64_t kibibytes(struct td_trace *trace, uint64_t value)
{
    return td_trace_quantity(trace, "disk_usage", value);
}

static void add_system(struct td_trace *trace, int64_t ts, int64_t monotonic_ts,
                       const Pb__DiskioData *poll)
{
    int64_t before = td_time_or_null(TD_TIME_OF(poll->prev_timestamp));
    bool is_first = before == TD_NULL && !poll->prev_rd_sectors_kb && !poll->prev_wr_sectors_kb;
    TD_ADD_ROW(
        trace, disk_usage, .ts = ts, .interval_ns = td_interval(before, monotonic_ts),
        .read_kb = is_first ? TD_NULL : td_growth(poll->prev_rd_sectors_kb, poll->rd_sectors_kb),
        .written_kb = is_first ? TD_NULL : td_growth(poll->prev_wr_sectors_kb, poll->wr_sectors_kb),
        .total_read_kb = kibibytes(trace, (uint64_t)poll->rd_sectors_kb),
        .total_written_kb = kibibytes(trace, (uint64_t)poll->wr_sectors_kb),
        .monotonic_ts = monotonic_ts);
}

static void add_device(struct disks *disks, int64_t ts, int64_t monotonic_ts,
                       const Pb__IoStatData *device)
{
    struct td_trace *trace = disks->trace;
    struct device_totals now = {monotonic_ts, kibibytes(trace, device->rd_kb),
                                kibibytes(trace, device->wr_kb), kibibytes(trace, device->dc_kb)};
    bool is_new = false;
    struct device_totals *before = td_dict_put(&disks->devices, td_pb(device->name), &is_new);
    if (is_new)
        *before = (struct device_totals){TD_NULL, TD_NULL, TD_NULL, TD_NULL};
    TD_ADD_ROW(trace, disk_device_usage, .ts = ts,
               .interval_ns = td_interval(before->monotonic_ts, monotonic_ts),
               .device = td_pb(device->name), .read_kb = td_growth(before->read_kb, now.read_kb),
               .written_kb = td_growth(before->written_kb, now.written_kb),
               .discarded_kb = td_growth(before->discarded_kb, now.discarded_kb),
               .total_read_kb = now.read_kb, .total_written_kb = now.written_kb,
               .total_discarded_kb = now.discarded_kb, .mean_requests_per_s = device->ios_per_sec,
               .mean_read_kb_per_s = device->rd_per_sec,
               .mean_written_kb_per_s = device->wr_per_sec,
               .mean_discarded_kb_per_s = device->dc_per_sec);
    *before = now;
}

static void add_cpu(struct td_trace *trace, int64_t ts, const Pb__CpuStats *stats)
{
    int64_t cpu = 0;
    if (!td_parse_int(td_bytes_skip(td_pb(stats->name), strlen("cpu")), &cpu))
        cpu = TD_NULL;
    /* What the recorder calls steal is the sixth column of /proc/stat, which is irq. */
    TD_ADD_ROW(trace, disk_cpu_share, .ts = ts, .cpu = cpu, .user_percent = stats->cpu_user,
               .nice_percent = stats->cpu_nice, .system_percent = stats->cpu_sys,
               .irq_percent = stats->cpu_steal, .iowait_percent = stats->cpu_iowait,
               .idle_percent = stats->cpu_idle);
}

static bool use_poll(void *context, const struct td_record *record, const void *message,
                     G_GNUC_UNUSED struct td_error *err)
{
    struct disks *disks = context;
    struct td_trace *trace = disks->trace;
    const Pb__DiskioData *poll = message;
    int64_t ts = td_record_ts(trace, record);
    int64_t monotonic_ts = td_time_or_null(TD_TIME_OF(poll->timestamp));
    if (poll->timestamp || poll->has_rd_sectors_kb || poll->has_wr_sectors_kb)
        add_system(trace, ts, monotonic_ts, poll);
    else /* the recorder could not read /proc/vmstat */
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "empty disk poll", 1);

    const Pb__StatsData *stats = poll->statsdata;
    for (size_t i = 0; stats && i < stats->n_statsinfo; i++)
        add_device(disks, ts, monotonic_ts, stats->statsinfo[i]);
    for (size_t i = 0; stats && i < stats->n_cpuinfo; i++)
        add_cpu(trace, ts, stats->cpuinfo[i]);
    trace->summary->events++;
    return true;
}

bool td_diskio_plugin(struct td_trace *trace, const struct td_recording *recording,
                      struct td_error *err)
{
    struct disks disks = {trace, td_dict_make(trace->heap, sizeof(struct device_totals))};
    struct td_record_pass pass = {
        .type = &pb__diskio_data__descriptor, .use = use_poll, .context = &disks};
    return td_records_pass(trace, recording, &pass, err);
}
