/* sys_stats: each poll has all the figures that are due, changed or not. */
#include "base/map.h"
#include "codec/formats/perfetto/polls/polls.h"
#include "codec/formats/perfetto/polls/unread.h"
#include "codec/model/cpu_usage.h"
#include "codec/model/memory.h"
#include "codec/model/totals.h"

#include <glib.h>
#include <perfetto_polls.pb-c.h>

enum {
    NS_PER_MS = 1000000,
};

static const char *const unread[] = {
    [4] = "sys_stats.num_forks",      [5] = "sys_stats.num_irq_total",
    [6] = "sys_stats.num_irq",        [7] = "sys_stats.num_softirq_total",
    [8] = "sys_stats.num_softirq",    [10] = "sys_stats.devfreq",
    [12] = "sys_stats.buddy_info",    [13] = "sys_stats.disk_stat",
    [14] = "sys_stats.psi",           [15] = "sys_stats.thermal_zone",
    [16] = "sys_stats.cpuidle_state", [17] = "sys_stats.gpufreq_mhz",
    [18] = "sys_stats.slab_info",
};

static const char *const own_meminfo[] = {"Gpu", "Zram", "Misc", "ION_heap", "ION_heap_pool", NULL};

struct times {
    int64_t busy_ms, capacity_ms;
};

/* The latest reading of a core, or of all together. */
struct reading {
    struct times times;
    int64_t ts;
    size_t core_count; /* 0 before the first */
};

struct reader {
    struct td_trace *trace;
    struct td_scratch scratch;
    struct td_map cores, systems; /* by sequence, and core */
};

static struct times times_of(const Polls__CoreTimes *core)
{
    const uint64_t busy[] = {core->user_ns, core->user_nice_ns, core->system_mode_ns,
                             core->irq_ns,  core->softirq_ns,   core->steal_ns};
    int64_t busy_ms = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(busy); i++)
        busy_ms += (int64_t)(busy[i] / NS_PER_MS);
    return (struct times){
        busy_ms, busy_ms + (int64_t)(core->idle_ns / NS_PER_MS + core->io_wait_ns / NS_PER_MS)};
}

/* A core that goes offline takes its totals with it, so such a step has no load. */
static double load_between(const struct reading *before, const struct reading *now)
{
    if (before->core_count != now->core_count)
        return NAN;
    return td_percent(td_growth(before->times.busy_ms, now->times.busy_ms),
                      td_growth(before->times.capacity_ms, now->times.capacity_ms));
}

static struct td_cpu_core_usage core_row(const Polls__SysStats *poll, int64_t ts, uint32_t cpu)
{
    bool has_frequency = cpu < poll->n_cpufreq_khz && poll->cpufreq_khz[cpu];
    return (struct td_cpu_core_usage){.ts = ts,
                                      .cpu = cpu,
                                      .load = NAN,
                                      .cpu_time_ms = TD_NULL,
                                      .capacity_ms = TD_NULL,
                                      .frequency_khz =
                                          has_frequency ? (int64_t)poll->cpufreq_khz[cpu] : TD_NULL,
                                      .min_frequency_khz = TD_NULL,
                                      .max_frequency_khz = TD_NULL,
                                      .is_little = TD_NULL};
}

static struct times add_core(struct reader *reader, const struct td_packet *packet,
                             const Polls__SysStats *poll, const Polls__CoreTimes *core)
{
    struct reading *before = td_map_put(&reader->cores, packet->sequence, core->cpu_id);
    struct reading now = {times_of(core), packet->ts, 1};
    struct td_cpu_core_usage row = core_row(poll, packet->ts, core->cpu_id);
    row.load = load_between(before, &now);
    row.cpu_time_ms = now.times.busy_ms;
    row.capacity_ms = now.times.capacity_ms;
    td_cpu_usage_add_core(reader->trace, &row);
    *before = now;
    return now.times;
}

static void add_cpu_times(struct reader *reader, const struct td_packet *packet,
                          const Polls__SysStats *poll)
{
    struct reading now = {.ts = packet->ts, .core_count = poll->n_cpu_stat};
    for (size_t i = 0; i < poll->n_cpu_stat; i++) {
        struct times core = add_core(reader, packet, poll, poll->cpu_stat[i]);
        now.times.busy_ms = MIN(now.times.busy_ms + core.busy_ms, TD_MAX_TIME);
        now.times.capacity_ms = MIN(now.times.capacity_ms + core.capacity_ms, TD_MAX_TIME);
    }
    struct reading *before = td_map_put(&reader->systems, packet->sequence, 0);
    struct td_cpu_usage row = {.ts = now.ts,
                               .interval_ns =
                                   before->core_count ? td_interval(before->ts, now.ts) : TD_NULL,
                               .load = load_between(before, &now),
                               .cpu_time_ms = now.times.busy_ms,
                               .capacity_ms = now.times.capacity_ms,
                               .process_count = TD_NULL,
                               .ipid = TD_NULL,
                               .process_load = NAN,
                               .process_cpu_time_ms = TD_NULL,
                               .reported_load = NAN,
                               .reported_user_load = NAN,
                               .reported_system_load = NAN,
                               .monotonic_ts = TD_NULL};
    td_cpu_usage_add(reader->trace, &row);
    *before = now;
}

static void add_frequencies(struct td_trace *trace, int64_t ts, const Polls__SysStats *poll)
{
    for (uint32_t cpu = 0; cpu < poll->n_cpufreq_khz; cpu++) {
        struct td_cpu_core_usage row = core_row(poll, ts, cpu);
        td_cpu_usage_add_core(trace, &row);
    }
}

static void add_memory(struct td_trace *trace, int64_t ts, const Polls__SysStats *poll)
{
    for (size_t i = 0; i < poll->n_meminfo; i++)
        td_memory_add_meminfo(trace, ts, poll->meminfo[i]->key, own_meminfo,
                              poll->meminfo[i]->value);
    for (size_t i = 0; i < poll->n_vmstat; i++) {
        const Polls__Reading *counter = poll->vmstat[i];
        const ProtobufCEnumValue *later = protobuf_c_enum_descriptor_get_value(
            &polls__later_vmstat__descriptor, (int)counter->key);
        td_memory_add_vmstat(trace, ts, counter->key, later ? later->name : NULL, counter->value);
    }
}

static bool use_poll(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct reader *reader = context;
    struct td_trace *trace = reader->trace;
    if (packet->ts == TD_NULL) {
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "sys_stats without a time", 1);
        return true;
    }
    td_arena_reset(&reader->scratch.arena);
    const Polls__SysStats *poll =
        td_unpack_uncounted(&reader->scratch, &polls__sys_stats__descriptor, packet->body, err);
    if (!poll)
        return false;
    add_memory(trace, packet->ts, poll);
    if (poll->n_cpu_stat)
        add_cpu_times(reader, packet, poll);
    else
        add_frequencies(trace, packet->ts, poll);
    td_count_unread(trace, &poll->base, unread, G_N_ELEMENTS(unread));
    trace->summary->events++;
    return td_trace_check(trace, packet->whole.size, err);
}

bool td_perfetto_read_sys_stats(struct td_trace *trace, struct td_packets *packets,
                                struct td_error *err)
{
    struct reader reader = {trace, td_scratch_make(trace),
                            td_map_make(trace->heap, sizeof(struct reading)),
                            td_map_make(trace->heap, sizeof(struct reading))};
    return td_packets_each(packets, TD_KINDS(TD_PACKET_SYS_STATS), use_poll, &reader, err);
}
