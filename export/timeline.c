#include "export/timeline.h"

#include "base/json.h"
#include "codec/formats/trace_event/exported.h"

#include <inttypes.h>

enum {
    NS_PER_S = 1000000000,
};

/* Viewers read microseconds into a double, which keeps the nanoseconds for 26 days of uptime. */
#define LAST_EXACT_TS (INT64_C(1) << 51)

struct timeline {
    FILE *out;
    int64_t origin; /* is taken off every time */
    int64_t flows;  /* so far */
};

static int64_t or_else(int64_t value, int64_t fallback)
{
    return value != TD_NULL ? value : fallback;
}

/* A thread without a process stands for one. What has neither goes with the CPUs. */
static int64_t pid_of(const struct td_timeline_row *row)
{
    return or_else(row->pid, or_else(row->tid, TD_CPUS_PID));
}

/* Each kind of interrupt has a track of its own after its CPU's, as they need not nest. */
static int64_t cpu_track(const struct td_timeline_row *row)
{
    static const char *const categories[] = {NULL, "irq", "softirq", "ipi"};
    if (row->cpu == TD_NULL)
        return TD_NULL;
    int64_t count = G_N_ELEMENTS(categories);
    int64_t first = TD_CPUS_PID + 1 + row->cpu * count;
    for (int64_t i = 0; i < count; i++)
        if (g_strcmp0(row->category, categories[i]) == 0)
            return first + i;
    return first;
}

/* These three leave out a member that has no value. Numbers do not pass through a double. */

static void add_text(cJSON *object, const char *name, const char *text)
{
    if (text)
        cJSON_AddItemToObjectCS(object, name, cJSON_CreateString(text));
}

static void add_number(cJSON *object, const char *name, int64_t number)
{
    if (number == TD_NULL)
        return;
    char digits[24];
    g_snprintf(digits, sizeof digits, "%" PRId64, number);
    cJSON_AddItemToObjectCS(object, name, cJSON_CreateRaw(digits));
}

static void add_microseconds(cJSON *object, const char *name, int64_t ns)
{
    if (ns == TD_NULL)
        return;
    char digits[32];
    g_snprintf(digits, sizeof digits, "%s%" PRId64 ".%03" PRId64, ns < 0 ? "-" : "", ABS(ns) / 1000,
               ABS(ns) % 1000);
    cJSON_AddItemToObjectCS(object, name, cJSON_CreateRaw(digits));
}

static cJSON *new_event(const char *phase)
{
    cJSON *event = cJSON_CreateObject();
    add_text(event, "ph", phase);
    return event;
}

static cJSON *new_event_at(const struct timeline *timeline, const char *phase, int64_t ts)
{
    cJSON *event = new_event(phase);
    add_microseconds(event, "ts", ts == TD_NULL ? ts : ts - timeline->origin);
    return event;
}

/* Without a duration it gets `open_phase`: "B" lasts to the trace's end, and "i" claims no length.
 */
static cJSON *new_span(const struct timeline *timeline, const struct td_timeline_row *row,
                       const char *open_phase)
{
    cJSON *event = new_event_at(timeline, row->dur == TD_NULL ? open_phase : "X", row->ts);
    add_microseconds(event, "dur", row->dur);
    return event;
}

struct track {
    int64_t pid, tid;
};

/* `tids` is TD_STATE_TIDS or TD_SAMPLE_TIDS. Idle, and what has no thread, goes with the CPUs. */
static struct track track_beside(int64_t pid, int64_t tid, int64_t tids)
{
    if (tid <= 0)
        return (struct track){TD_CPUS_PID, tids};
    return (struct track){pid > 0 ? pid : tid, tids + tid};
}

static void describe(cJSON *event, const char *category, const char *name, struct track track)
{
    add_text(event, "cat", category);
    add_text(event, "name", name);
    add_number(event, "pid", track.pid);
    add_number(event, "tid", track.tid);
}

static void write_event(struct timeline *timeline, const cJSON *event)
{
    g_autofree char *text = cJSON_PrintUnformatted(event);
    fprintf(timeline->out, ",\n%s", text);
}

/* Names a process if `tid` is TD_NULL, and otherwise a thread. */
static void write_name(struct timeline *timeline, int64_t pid, int64_t tid, const char *name)
{
    g_autoptr(cJSON) event = new_event("M");
    add_text(event, "name", tid == TD_NULL ? "process_name" : "thread_name");
    add_number(event, "pid", pid);
    add_number(event, "tid", tid);
    add_text(cJSON_AddObjectToObject(event, "args"), "name", name);
    write_event(timeline, event);
}

static void write_process(struct timeline *timeline, const struct td_timeline_row *row)
{
    write_name(timeline, row->pid, TD_NULL, row->name);
}

static void write_thread(struct timeline *timeline, const struct td_timeline_row *row)
{
    write_name(timeline, or_else(row->pid, row->tid), row->tid, row->name);
}

static void write_cpu_track(struct timeline *timeline, const struct td_timeline_row *row)
{
    g_autofree char *cpu = g_strdup_printf("CPU %" PRId64, row->cpu);
    g_autofree char *name = g_strjoin(" ", cpu, row->category, NULL);
    write_name(timeline, TD_CPUS_PID, cpu_track(row), name);
}

static void write_sched_slice(struct timeline *timeline, const struct td_timeline_row *row)
{
    g_autofree char *tid = row->tid == TD_NULL ? NULL : g_strdup_printf("%" PRId64, row->tid);
    g_autoptr(cJSON) event = new_span(timeline, row, row->is_cut ? "i" : "B");
    describe(event, "sched", row->name ? row->name : tid,
             (struct track){TD_CPUS_PID, cpu_track(row)});
    cJSON *args = cJSON_AddObjectToObject(event, "args");
    add_number(args, "tid", row->tid);
    add_number(args, "pid", row->pid);
    add_text(args, "end_state", row->end_state);
    add_number(args, "priority", row->priority);
    write_event(timeline, event);
}

/* Of slices that start together, viewers take the first for the outer one, as it is. */
static void write_slice(struct timeline *timeline, const struct td_timeline_row *row)
{
    g_autoptr(cJSON) event = new_span(timeline, row, "B");
    describe(event, row->category, row->name,
             (struct track){pid_of(row), or_else(row->tid, cpu_track(row))});
    if (row->args)
        add_text(cJSON_AddObjectToObject(event, "args"), "args", row->args);
    write_event(timeline, event);
}

/* Perfetto drops one that lacks a pid or an id. */
static void write_async_edge(struct timeline *timeline, const struct td_timeline_row *row,
                             const char *phase, int64_t ts)
{
    int64_t cookie = or_else(row->cookie, row->tid); /* a thread makes one system call at a time */
    g_autofree char *id =
        g_strdup_printf("%s %" PRId64, row->name ? row->name : "", or_else(cookie, 0));
    g_autoptr(cJSON) event = new_event_at(timeline, phase, ts);
    describe(event, row->category, row->name, (struct track){pid_of(row), row->tid});
    add_text(cJSON_AddObjectToObject(event, "id2"), "local", id);
    if (row->details && !g_str_equal(phase, "e"))
        cJSON_AddRawToObject(event, "args", row->details);
    write_event(timeline, event);
}

static void write_async_slice(struct timeline *timeline, const struct td_timeline_row *row)
{
    write_async_edge(timeline, row, "b", row->ts);
    int64_t end = 0;
    if (row->dur != TD_NULL && !__builtin_add_overflow(row->ts, row->dur, &end))
        write_async_edge(timeline, row, "e", end);
}

static void write_counter(struct timeline *timeline, const struct td_timeline_row *row)
{
    g_autoptr(GString) name = g_string_new(row->name);
    if (row->cpu != TD_NULL && g_strcmp0(row->counter_kind, "cpu") == 0)
        g_string_append_printf(name, " %" PRId64, row->cpu);
    if (g_strcmp0(row->counter_kind, "clock_state") == 0)
        g_string_append(name, " enabled");
    g_autoptr(cJSON) event = new_event_at(timeline, "C", row->ts);
    add_number(event, "pid", or_else(row->pid, TD_CPUS_PID));
    g_autofree char *category = g_strconcat(row->counter_kind, "_counter", NULL);
    add_text(event, "cat", category);
    add_text(event, "name", name->str);
    cJSON *args = cJSON_AddObjectToObject(event, "args");
    if (row->value)
        cJSON_AddRawToObject(args, "value", row->value);
    write_event(timeline, event);
}

static void name_track_beside(struct timeline *timeline, const struct td_timeline_row *row,
                              int64_t tids, const char *what)
{
    g_autofree char *name = row->tid <= 0
                                ? g_strconcat(what, " of no thread", NULL)
                                : g_strdup_printf("%s %" PRId64 " %s",
                                                  row->name ? row->name : "Thread", row->tid, what);
    struct track track = track_beside(row->pid, row->tid, tids);
    write_name(timeline, track.pid, track.tid, name);
}

static void write_beside(struct timeline *timeline, const struct td_timeline_row *row, int64_t tids,
                         const char *category)
{
    g_autoptr(cJSON) event = new_span(timeline, row, "i");
    describe(event, category, row->name, track_beside(row->pid, row->tid, tids));
    cJSON_AddRawToObject(event, "args", row->details);
    write_event(timeline, event);
}

static void write_state_track(struct timeline *timeline, const struct td_timeline_row *row)
{
    name_track_beside(timeline, row, TD_STATE_TIDS, "state");
}

static void write_state(struct timeline *timeline, const struct td_timeline_row *row)
{
    write_beside(timeline, row, TD_STATE_TIDS, "thread_state");
}

/* It binds to the slice that was begun last on its track, which must come before it in the file. */
static void write_flow_edge(struct timeline *timeline, const char *phase, int64_t ts,
                            struct track track)
{
    g_autoptr(cJSON) event = new_event_at(timeline, phase, ts);
    describe(event, "wakeup_flow", "wakeup", track);
    add_number(event, "id", timeline->flows);
    add_text(event, "bp", "e");
    write_event(timeline, event);
}

/* The arrow leads from the wake-up's instant to the woken thread's turn on a CPU. */
static void write_wakeup(struct timeline *timeline, const struct td_timeline_row *row)
{
    write_beside(timeline, row, TD_STATE_TIDS, "wakeup");
    if (row->run_ts == TD_NULL)
        return;
    timeline->flows++;
    write_flow_edge(timeline, "s", row->ts, track_beside(row->pid, row->tid, TD_STATE_TIDS));
    write_flow_edge(timeline, "f", row->run_ts,
                    track_beside(row->woken_pid, row->woken_tid, TD_STATE_TIDS));
}

/* Async, since a frame lasts while the GPU has it, and so overlaps the next. */
static void write_frame(struct timeline *timeline, const struct td_timeline_row *row)
{
    struct td_timeline_row frame = *row;
    frame.category = "frame";
    if (frame.dur == TD_NULL)
        write_async_edge(timeline, &frame, "n", frame.ts);
    else
        write_async_slice(timeline, &frame);
}

static void write_sample_track(struct timeline *timeline, const struct td_timeline_row *row)
{
    name_track_beside(timeline, row, TD_SAMPLE_TIDS,
                      row->has_own_clock ? "samples (own clock)" : "samples");
}

/* The format's own samples ("P") have neither nanoseconds nor an event nor a weight in Perfetto. */
static void write_sample(struct timeline *timeline, const struct td_timeline_row *row)
{
    write_beside(timeline, row, TD_SAMPLE_TIDS, "sample");
}

static void write_row(void *timeline, const struct td_timeline_row *row)
{
    static void (*const writers[TD_TIMELINE_KINDS])(struct timeline *,
                                                    const struct td_timeline_row *) = {
        [TD_TIMELINE_PROCESS] = write_process,     [TD_TIMELINE_THREAD] = write_thread,
        [TD_TIMELINE_CPU_TRACK] = write_cpu_track, [TD_TIMELINE_SCHED_SLICE] = write_sched_slice,
        [TD_TIMELINE_SLICE] = write_slice,         [TD_TIMELINE_ASYNC_SLICE] = write_async_slice,
        [TD_TIMELINE_COUNTER] = write_counter,     [TD_TIMELINE_STATE_TRACK] = write_state_track,
        [TD_TIMELINE_STATE] = write_state,         [TD_TIMELINE_WAKEUP] = write_wakeup,
        [TD_TIMELINE_FRAME] = write_frame,         [TD_TIMELINE_SAMPLE_TRACK] = write_sample_track,
        [TD_TIMELINE_SAMPLE] = write_sample,
    };
    writers[row->kind](timeline, row);
}

/* Without this, what lies outside the range would look idle. */
static void write_omission(struct timeline *timeline, int64_t from_ts, int64_t to_ts)
{
    struct td_timeline_row row = {.ts = from_ts};
    if (to_ts <= from_ts || __builtin_sub_overflow(to_ts, from_ts, &row.dur))
        return;
    write_name(timeline, TD_CPUS_PID, TD_CPUS_PID, "Left out");
    g_autoptr(cJSON) event = new_span(timeline, &row, "B");
    describe(event, "left_out", "Left out of this file", (struct track){TD_CPUS_PID, TD_CPUS_PID});
    write_event(timeline, event);
}

int64_t td_timeline_origin(int64_t start_ts, int64_t end_ts)
{
    return end_ts > LAST_EXACT_TS && start_ts > 0 ? start_ts - start_ts % NS_PER_S : 0;
}

bool td_timeline_write(PGconn *db, int64_t trace_id, struct td_time_range range, FILE *out,
                       struct td_error *err)
{
    int64_t start_ts, end_ts;
    if (!td_timeline_extent(db, trace_id, &start_ts, &end_ts, err))
        return false;
    struct timeline timeline = {.out = out, .origin = td_timeline_origin(start_ts, end_ts)};
    /* A first event, so that each of the others can start with its comma. */
    fprintf(out,
            "{\"displayTimeUnit\":\"ns\",\"metadata\":{\"ts_origin_ns\":\"%" PRId64 "\"},"
            "\"traceEvents\":[\n"
            "{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":%d,"
            "\"args\":{\"sort_index\":-1}}",
            timeline.origin, TD_CPUS_PID);
    write_name(&timeline, TD_CPUS_PID, TD_NULL, TD_CPUS_NAME);
    write_omission(&timeline, start_ts, MIN(range.from_ts, end_ts));
    write_omission(&timeline, MAX(range.to_ts, start_ts), end_ts);
    if (!td_timeline_read(db, trace_id, range, write_row, &timeline, err))
        return false;
    fputs("\n]}\n", out);
    return true;
}
