/* cpu-plugin: one record per poll of /proc/stat, and of one process and its threads.
 *
 * Loads are worked out from the running totals, since old recorders report averages since boot. */
#include "codec/core/owners.h"
#include "codec/formats/htrace/plugins/polls.h"
#include "codec/model/cpu_usage.h"

#include <config.pb-c.h>
#include <cpu.pb-c.h>
#include <glib.h>

#define CPU_THREAD_USAGE_COLUMNS(X) \
    X(I64, ts)                      \
    X(I64, itid)                    \
    X(I64, ipid)                    \
    X(TEXT, state)                  \
    X(F64, load)                    \
    X(I64, cpu_delta_ms)            \
    X(I64, cpu_time_ms)
TD_TABLE(cpu_thread_usage, TD_BLOCKS, CPU_THREAD_USAGE_COLUMNS);

enum {
    /* No core runs below 20 MHz or above 20 GHz, so a smaller figure is in MHz. */
    LOWEST_KHZ = 20000,
};

struct cpu {
    struct td_trace *trace;
    int32_t pid; /* whose threads are polled; 0 for none */
    int64_t last_monotonic_ts;
};

/* What the rows of one poll share. */
struct poll {
    int64_t ts, ipid;
    int64_t capacity_ms; /* of all cores since the poll before; TD_NULL in the first */
};

static int64_t milliseconds(struct td_trace *trace, int64_t value)
{
    return td_trace_quantity(trace, "cpu_usage", (uint64_t)value);
}

/* The previous total is 0 in the first poll. */
static int64_t capacity_between(int64_t before_ms, int64_t now_ms)
{
    return before_ms ? td_growth(before_ms, now_ms) : TD_NULL;
}

static int64_t kilohertz(int64_t reported)
{
    if (reported <= 0)
        return TD_NULL;
    return reported < LOWEST_KHZ ? reported * 1000 : reported;
}

static void add_core(struct td_trace *trace, int64_t ts, const Pb__CpuCoreUsageInfo *core)
{
    static const Pb__CpuCoreFrequency unknown = PB__CPU_CORE_FREQUENCY__INIT;
    const Pb__CpuCoreFrequency *frequency = core->frequency ? core->frequency : &unknown;
    int64_t busy = td_growth(core->prev_system_cpu_time_ms, core->system_cpu_time_ms);
    int64_t capacity = capacity_between(core->prev_system_boot_time_ms, core->system_boot_time_ms);
    td_cpu_usage_add_core(trace, &(struct td_cpu_core_usage){
                                     .ts = ts,
                                     .cpu = core->cpu_core,
                                     .load = td_percent(busy, capacity),
                                     .cpu_time_ms = milliseconds(trace, core->system_cpu_time_ms),
                                     .capacity_ms = milliseconds(trace, core->system_boot_time_ms),
                                     .frequency_khz = kilohertz(frequency->cur_frequency_khz),
                                     .min_frequency_khz = kilohertz(frequency->min_frequency_khz),
                                     .max_frequency_khz = kilohertz(frequency->max_frequency_khz),
                                     .is_little = core->is_little_core != 0});
}

static struct td_bytes state_letter(unsigned state)
{
    static const char *const letters[] = {NULL, "R", "S", "T", "D"}; /* by ThreadState */
    return state < G_N_ELEMENTS(letters) ? td_str(letters[state]) : TD_NO_BYTES;
}

static void add_thread(const struct cpu *cpu, const struct poll *poll, const Pb__ThreadInfo *info)
{
    struct td_trace *trace = cpu->trace;
    if (info->tid <= 0) { /* the recorder could not parse its stat file */
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "cpu poll of no thread", 1);
        return;
    }
    struct td_thread *thread = td_tasks_thread_at(trace->tasks, info->tid, poll->ts);
    td_tasks_name_thread(trace->tasks, thread, td_pb(info->thread_name), TD_FROM_LOOKUP, poll->ts);
    td_owners_claim(trace, thread, cpu->pid, TD_BY_POLL, poll->ts);

    /* After the first poll, a previous total of 0 is true: the thread is new, or had not run. */
    int64_t used = poll->capacity_ms == TD_NULL
                       ? TD_NULL
                       : td_growth(info->prev_thread_cpu_time_ms, info->thread_cpu_time_ms);
    TD_ADD_ROW(trace, cpu_thread_usage, .ts = poll->ts, .itid = thread->itid,
               .ipid = td_process_id(thread->process), .state = state_letter(info->thread_state),
               .load = td_percent(used, poll->capacity_ms), .cpu_delta_ms = used,
               .cpu_time_ms = milliseconds(trace, info->thread_cpu_time_ms));
}

static void add_system(struct cpu *cpu, const struct poll *poll, const Pb__CpuData *data)
{
    struct td_trace *trace = cpu->trace;
    const Pb__CpuUsageInfo *usage = data->cpu_usage_info;
    int64_t monotonic_ts = td_time_or_null(TD_TIME_OF(usage->timestamp));
    int64_t busy = td_growth(usage->prev_system_cpu_time_ms, usage->system_cpu_time_ms);
    int64_t used = td_growth(usage->prev_process_cpu_time_ms, usage->process_cpu_time_ms);
    bool has_process = cpu->pid > 0 || usage->process_cpu_time_ms;
    /* Loads come with the process count, and are otherwise written as zeros. */
    bool has_loads = data->total_load > 0 || (data->process_num && poll->capacity_ms != TD_NULL);
    td_cpu_usage_add(
        trace, &(struct td_cpu_usage){
                   .ts = poll->ts,
                   .interval_ns = td_interval(cpu->last_monotonic_ts, monotonic_ts),
                   .load = td_percent(busy, poll->capacity_ms),
                   .cpu_time_ms = milliseconds(trace, usage->system_cpu_time_ms),
                   .capacity_ms = milliseconds(trace, usage->system_boot_time_ms),
                   .process_count = data->process_num ? data->process_num : TD_NULL,
                   .ipid = poll->ipid,
                   .process_load = has_process ? td_percent(used, poll->capacity_ms) : NAN,
                   .process_cpu_time_ms =
                       has_process ? milliseconds(trace, usage->process_cpu_time_ms) : TD_NULL,
                   .reported_load = has_loads ? data->total_load : NAN,
                   .reported_user_load = has_loads ? data->user_load : NAN,
                   .reported_system_load = has_loads ? data->sys_load : NAN,
                   .monotonic_ts = monotonic_ts});
    cpu->last_monotonic_ts = monotonic_ts;
}

static bool use_poll(void *context, const struct td_record *record, const void *message,
                     G_GNUC_UNUSED struct td_error *err)
{
    struct cpu *cpu = context;
    struct td_trace *trace = cpu->trace;
    const Pb__CpuData *data = message;
    const Pb__CpuUsageInfo *usage = data->cpu_usage_info;
    struct poll poll = {.ts = td_record_ts(trace, record), .ipid = TD_NULL, .capacity_ms = TD_NULL};
    if (cpu->pid > 0)
        poll.ipid = td_process_id(td_tasks_process_at(trace->tasks, cpu->pid, poll.ts));

    if (usage) {
        poll.capacity_ms =
            capacity_between(usage->prev_system_boot_time_ms, usage->system_boot_time_ms);
        add_system(cpu, &poll, data);
        for (size_t i = 0; i < usage->n_cores; i++)
            add_core(trace, poll.ts, usage->cores[i]);
    } else { /* the recorder reads nothing once its process has gone */
        td_trace_count(trace, TD_Q_SKIPPED_EVENTS, "empty cpu poll", 1);
    }
    for (size_t i = 0; i < data->n_thread_info; i++)
        add_thread(cpu, &poll, data->thread_info[i]);
    trace->summary->events++;
    return true;
}

bool td_cpu_plugin(struct td_trace *trace, const struct td_recording *recording,
                   struct td_error *err)
{
    const Pb__CpuConfig *config =
        td_recording_config(trace, recording, &pb__cpu_config__descriptor, err);
    if (!config)
        return false;
    struct cpu cpu = {.trace = trace, .pid = config->pid, .last_monotonic_ts = TD_NULL};
    struct td_record_pass pass = {
        .type = &pb__cpu_data__descriptor, .use = use_poll, .context = &cpu};
    return td_records_pass(trace, recording, &pass, err);
}
