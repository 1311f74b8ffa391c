#include "codec/metrics/by_task.h"

#include "base/map.h"
#include "codec/metrics/durations.h"
#include "codec/metrics/names.h"
#include "codec/metrics/stand_ins.h"

#include <glib.h>

struct times {
    bool is_seen;
    bool has[TD_TIME_KINDS]; /* a row of that kind with a `dur` */
    double ns[TD_TIME_KINDS];
};

struct frames {
    const struct td_process *process;
    uint64_t count, judged, janky, outcomes, missed;
    struct td_durations durations;
};

struct td_gauge {
    const struct td_process *process;
    enum td_gauge_kind kind;
    struct td_bytes name;
    uint64_t readings;
    int64_t last_ts;
    double max, last;
    double span, area; /* the time up to the last reading, and the values summed over it */
};

struct td_by_task {
    TD_VEC(struct times) times; /* by thread index */
    bool has_gap[TD_TIME_KINDS];
    struct td_dict frames; /* by process */
    TD_VEC(struct td_gauge *) gauges;
    struct td_map memory; /* process, kind -> struct td_gauge * */
    struct td_stand_ins stand_ins;
    struct td_arena scratch;
};

static struct td_by_task *state_of(struct td_trace *trace)
{
    if (!trace->by_task) {
        trace->by_task = TD_ARENA_NEW(&trace->arena, struct td_by_task);
        trace->by_task->frames = td_dict_make(trace->heap, sizeof(struct frames));
        trace->by_task->memory = td_map_make(trace->heap, sizeof(struct td_gauge *));
        trace->by_task->stand_ins = td_stand_ins_make(trace->heap);
        trace->by_task->scratch = td_arena_make(trace->heap);
    }
    return trace->by_task;
}

void td_by_task_add_time(struct td_trace *trace, const struct td_thread *thread,
                         enum td_time_kind kind, int64_t dur)
{
    struct td_by_task *state = state_of(trace);
    struct times *times = &TD_VEC_AT(trace->heap, &state->times, thread->index);
    times->is_seen = true;
    times->has[kind] = true;
    times->ns[kind] += (double)dur;
}

void td_by_task_note_gap(struct td_trace *trace, enum td_time_kind kind)
{
    state_of(trace)->has_gap[kind] = true;
}

static struct frames *frames_of(struct td_trace *trace, const struct td_process *process)
{
    int64_t ipid = td_process_id(process);
    struct frames *frames =
        td_dict_put(&state_of(trace)->frames, td_bytes(&ipid, sizeof ipid), NULL);
    frames->process = process;
    return frames;
}

void td_by_task_add_outcome(struct td_trace *trace, const struct td_process *process,
                            bool is_missed)
{
    struct frames *frames = frames_of(trace, process);
    frames->outcomes++;
    frames->missed += is_missed;
}

void td_by_task_add_frame(struct td_trace *trace, const struct td_process *process, int64_t dur,
                          int64_t jank)
{
    struct frames *frames = frames_of(trace, process);
    frames->count++;
    frames->judged += jank != TD_NULL;
    frames->janky += jank == true;
    if (dur != TD_NULL)
        td_durations_add(trace->heap, &frames->durations, dur);
}

struct td_gauge *td_gauge_new(struct td_trace *trace, const struct td_process *process,
                              enum td_gauge_kind kind, struct td_bytes name)
{
    struct td_by_task *state = state_of(trace);
    struct td_gauge *gauge = td_arena_alloc(&trace->arena, sizeof *gauge);
    *gauge = (struct td_gauge){.process = process, .kind = kind, .name = name, .max = -INFINITY};
    TD_VEC_PUSH(trace->heap, &state->gauges) = gauge;
    return gauge;
}

void td_gauge_set(struct td_gauge *gauge, int64_t ts, double value)
{
    gauge->max = MAX(gauge->max, value);
    if (gauge->readings++) {
        if (ts < gauge->last_ts) /* a second plugin can poll the same figure */
            return;
        double held = (double)(ts - gauge->last_ts);
        gauge->span += held;
        gauge->area += held * gauge->last;
    }
    gauge->last_ts = ts;
    gauge->last = value;
}

void td_by_task_add_memory(struct td_trace *trace, const struct td_process *process,
                           enum td_gauge_kind kind, int64_t ts, int64_t kb)
{
    if (kb == TD_NULL)
        return;
    struct td_gauge **gauge = td_map_put(&state_of(trace)->memory, (uintptr_t)process, kind);
    if (!*gauge)
        *gauge = td_gauge_new(trace, process, kind, TD_NO_BYTES);
    td_gauge_set(*gauge, ts, 1024 * (double)kb);
}

static int64_t pid_of(const struct td_process *process)
{
    return process ? process->main->tid : 0;
}

struct td_bytes td_by_task_process_name(const struct td_trace *trace, struct td_arena *arena,
                                        const struct td_process *process)
{
    if (!process)
        return td_str(TD_UNKNOWN_NAME);
    struct td_bytes name = td_process_name(process);
    return name.size ? td_stable_name(arena, name, pid_of(process), 0)
                     : td_stand_in(&trace->by_task->stand_ins, process->main->index);
}

struct td_bytes td_by_task_thread_name(struct td_arena *arena, const struct td_thread *thread)
{
    const struct td_process *process = thread->process;
    bool goes_by_process = !thread->name.size && process && process->main == thread;
    return td_stable_name(arena, goes_by_process ? td_process_name(process) : thread->name,
                          pid_of(process), thread->tid);
}

/* A thread can run without ever waiting, which is a true 0. But each one that we know of has run,
 * even if we saw no turn of its from end to end. */
static bool is_measured(const struct td_by_task *state, const struct times *times,
                        enum td_time_kind kind)
{
    return times->has[kind] || (kind != TD_TIME_CPU && !state->has_gap[kind]);
}

static void report_times(struct td_trace *trace, const struct td_thread *thread,
                         const struct times *times)
{
    if (times->has[TD_TIME_CPU])
        td_metrics_add(trace, (struct td_metric){.family = TD_M_CPU_TIME,
                                                 .value = thread->tid ? times->ns[TD_TIME_CPU] : 0,
                                                 .importance = INFINITY});
    if (!thread->tid)
        return;
    struct td_arena *scratch = &trace->by_task->scratch;
    struct td_bytes process = td_by_task_process_name(trace, scratch, thread->process);
    struct td_bytes name = td_by_task_thread_name(scratch, thread);
    if (td_bytes_is(process, TD_UNKNOWN_NAME))
        td_trace_count(trace, TD_Q_UNOWNED_CPU_TIME, "sched_slice",
                       (uint64_t)MIN(times->ns[TD_TIME_CPU], 0x1p62));
    for (unsigned kind = 0; kind < TD_TIME_KINDS; kind++) {
        if (!is_measured(trace->by_task, times, kind))
            continue;
        double ns = times->ns[kind];
        struct td_metric metric = {
            .family = TD_M_CPU_TIME + kind, .of = process, .value = ns, .importance = ns};
        td_metrics_add(trace, metric);
        metric.family = TD_M_THREAD_CPU_TIME + kind;
        metric.part = name;
        td_metrics_add(trace, metric);
    }
    td_arena_reset(scratch);
}

static void report_rate(struct td_trace *trace, struct td_metric metric, enum td_family family,
                        uint64_t count, uint64_t among)
{
    if (!among)
        return;
    metric.family = family;
    metric.weight = (double)among;
    metric.value = (double)count / metric.weight;
    td_metrics_add(trace, metric);
}

static void report_frames_of(struct td_trace *trace, struct td_bytes process, struct frames *frames)
{
    struct td_metric metric = {.family = TD_M_FRAME_COUNT,
                               .of = process,
                               .value = (double)frames->count,
                               .importance = (double)frames->count};
    td_metrics_add(trace, metric);
    metric.family = TD_M_FRAME_P50;
    td_durations_report(trace, &frames->durations, metric);
    report_rate(trace, metric, TD_M_JANK_RATE, frames->janky, frames->judged);
    report_rate(trace, metric, TD_M_MISSED_FRAME_RATE, frames->missed, frames->outcomes);
}

/* Processes of one name are merged first, which keeps their percentiles exact. */
static void report_frames(struct td_trace *trace)
{
    struct td_by_task *state = trace->by_task;
    struct td_dict by_name = td_dict_make(trace->heap, sizeof(struct frames));
    for (size_t i = 0; i < td_dict_count(&state->frames); i++) {
        const struct frames *own = td_dict_at(&state->frames, i);
        struct td_bytes name = td_by_task_process_name(trace, &state->scratch, own->process);
        struct frames *all = td_dict_put(&by_name, name, NULL);
        all->count += own->count;
        all->judged += own->judged;
        all->janky += own->janky;
        all->outcomes += own->outcomes;
        all->missed += own->missed;
        td_durations_merge(trace->heap, &all->durations, &own->durations);
        td_arena_reset(&state->scratch);
    }
    for (size_t i = 0; i < td_dict_count(&by_name); i++) {
        struct frames *frames = td_dict_at(&by_name, i);
        report_frames_of(trace, td_dict_key(frames), frames);
    }
}

static void report_gauge(struct td_trace *trace, const struct td_gauge *gauge)
{
    static const struct {
        enum td_family max, last;
    } families[] = {[TD_GAUGE_RSS] = {TD_M_RSS_PEAK, TD_M_RSS_LAST},
                    [TD_GAUGE_PSS] = {TD_M_PSS_PEAK, TD_M_PSS_LAST},
                    [TD_GAUGE_COUNTER] = {TD_M_COUNTER_MAX, TD_M_COUNTER_LAST}};
    struct td_arena *scratch = &trace->by_task->scratch;
    bool is_counter = gauge->kind == TD_GAUGE_COUNTER;
    struct td_metric metric = {
        .family = families[gauge->kind].max,
        .of = td_by_task_process_name(trace, scratch, gauge->process),
        .part = is_counter ? td_stable_name(scratch, gauge->name, pid_of(gauge->process), 0)
                           : TD_NO_BYTES,
        .value = gauge->max,
        .importance = is_counter ? (double)gauge->readings : gauge->max};
    td_metrics_add(trace, metric);

    metric.family = families[gauge->kind].last;
    metric.value = gauge->last;
    metric.weight = (double)gauge->last_ts;
    td_metrics_add(trace, metric);

    if (is_counter) {
        metric.family = TD_M_COUNTER_MEAN;
        metric.value = gauge->span > 0 ? gauge->area / gauge->span : gauge->last;
        metric.weight = MAX(gauge->span, 1);
        td_metrics_add(trace, metric);
    }
    td_arena_reset(scratch);
}

/* A pid that only markers give may be a container's, which several processes can share. */
static void name_nameless_processes(struct td_trace *trace)
{
    struct td_by_task *state = trace->by_task;
    for (size_t i = 0; i < td_tasks_count(trace->tasks); i++) {
        const struct td_thread *thread = td_tasks_by_index(trace->tasks, i);
        const struct td_process *process = thread->process;
        if (!process || !process->is_proven || td_process_name(process).size)
            continue;
        td_stand_ins_add(&state->stand_ins, process->main->index,
                         td_by_task_thread_name(&state->scratch, thread),
                         i < state->times.count ? state->times.items[i].ns[TD_TIME_CPU] : 0);
        td_arena_reset(&state->scratch);
    }
    td_stand_ins_choose(&state->stand_ins);
}

void td_by_task_report(struct td_trace *trace)
{
    const struct td_by_task *state = state_of(trace);
    name_nameless_processes(trace);
    for (size_t i = 0; i < state->times.count; i++)
        if (state->times.items[i].is_seen)
            report_times(trace, td_tasks_by_index(trace->tasks, i), &state->times.items[i]);
    report_frames(trace);
    TD_VEC_EACH(gauge, &state->gauges)
        report_gauge(trace, *gauge);
}
