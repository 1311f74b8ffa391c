#include "export/timeline.h"

#include "base/json.h"

#include <inttypes.h>

enum {
    /* The format has no CPUs, so they are the threads of a process whose id no kernel gives out. */
    CPUS_PID = 10000000,
};

static int64_t or_else(int64_t value, int64_t fallback)
{
    return value != TD_NULL ? value : fallback;
}

/* Each kind of interrupt has a track of its own after its CPU's, as they need not nest. */
static int64_t cpu_track(const struct td_timeline_row *row)
{
    static const char *const categories[] = {NULL, "irq", "softirq", "ipi"};
    if (row->cpu == TD_NULL)
        return TD_NULL;
    int64_t count = G_N_ELEMENTS(categories);
    int64_t first = CPUS_PID + 1 + row->cpu * count;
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

/* A slice without an end is only begun. */
static cJSON *new_span(const struct td_timeline_row *row)
{
    cJSON *event = new_event(row->dur == TD_NULL ? "B" : "X");
    add_microseconds(event, "ts", row->ts);
    add_microseconds(event, "dur", row->dur);
    return event;
}

static void write_event(FILE *out, const cJSON *event)
{
    g_autofree char *text = cJSON_PrintUnformatted(event);
    fprintf(out, ",\n%s", text);
}

/* Names a process if `tid` is TD_NULL, and otherwise a thread. */
static void write_name(FILE *out, int64_t pid, int64_t tid, const char *name)
{
    g_autoptr(cJSON) event = new_event("M");
    add_text(event, "name", tid == TD_NULL ? "process_name" : "thread_name");
    add_number(event, "pid", pid);
    add_number(event, "tid", tid);
    add_text(cJSON_AddObjectToObject(event, "args"), "name", name);
    write_event(out, event);
}

static void write_process(FILE *out, const struct td_timeline_row *row)
{
    write_name(out, row->pid, TD_NULL, row->name);
}

static void write_thread(FILE *out, const struct td_timeline_row *row)
{
    write_name(out, or_else(row->pid, row->tid), row->tid, row->name);
}

static void write_cpu_track(FILE *out, const struct td_timeline_row *row)
{
    g_autofree char *cpu = g_strdup_printf("CPU %" PRId64, row->cpu);
    g_autofree char *name = g_strjoin(" ", cpu, row->category, NULL);
    write_name(out, CPUS_PID, cpu_track(row), name);
}

static void write_sched_slice(FILE *out, const struct td_timeline_row *row)
{
    g_autofree char *tid = row->tid == TD_NULL ? NULL : g_strdup_printf("%" PRId64, row->tid);
    g_autoptr(cJSON) event = new_span(row);
    add_text(event, "cat", "sched");
    add_text(event, "name", row->name ? row->name : tid);
    add_number(event, "pid", CPUS_PID);
    add_number(event, "tid", cpu_track(row));
    cJSON *args = cJSON_AddObjectToObject(event, "args");
    add_number(args, "tid", row->tid);
    add_number(args, "pid", row->pid);
    add_text(args, "end_state", row->end_state);
    add_number(args, "priority", row->priority);
    write_event(out, event);
}

/* Of slices that start together, viewers take the first for the outer one, as it is. */
static void write_slice(FILE *out, const struct td_timeline_row *row)
{
    g_autoptr(cJSON) event = new_span(row);
    add_text(event, "cat", row->category);
    add_text(event, "name", row->name);
    add_number(event, "pid", or_else(row->pid, or_else(row->tid, CPUS_PID)));
    add_number(event, "tid", or_else(row->tid, cpu_track(row)));
    if (row->args)
        add_text(cJSON_AddObjectToObject(event, "args"), "args", row->args);
    write_event(out, event);
}

static void write_async_edge(FILE *out, const struct td_timeline_row *row, const char *phase,
                             int64_t ts)
{
    int64_t cookie = or_else(row->cookie, row->tid); /* a thread makes one system call at a time */
    bool has_id = row->name && cookie != TD_NULL;
    g_autofree char *id = has_id ? g_strdup_printf("%s %" PRId64, row->name, cookie) : NULL;
    g_autoptr(cJSON) event = new_event(phase);
    add_microseconds(event, "ts", ts);
    add_text(event, "cat", row->category);
    add_text(event, "name", row->name);
    add_number(event, "pid", or_else(row->pid, row->tid));
    add_number(event, "tid", row->tid);
    add_text(cJSON_AddObjectToObject(event, "id2"), "local", id);
    write_event(out, event);
}

static void write_async_slice(FILE *out, const struct td_timeline_row *row)
{
    write_async_edge(out, row, "b", row->ts);
    int64_t end = 0;
    if (row->dur != TD_NULL && !__builtin_add_overflow(row->ts, row->dur, &end))
        write_async_edge(out, row, "e", end);
}

static void write_counter(FILE *out, const struct td_timeline_row *row)
{
    g_autoptr(GString) name = g_string_new(row->name);
    if (row->cpu != TD_NULL && g_strcmp0(row->counter_kind, "cpu") == 0)
        g_string_append_printf(name, " %" PRId64, row->cpu);
    if (g_strcmp0(row->counter_kind, "clock_state") == 0)
        g_string_append(name, " enabled");
    g_autoptr(cJSON) event = new_event("C");
    add_microseconds(event, "ts", row->ts);
    add_number(event, "pid", or_else(row->pid, CPUS_PID));
    add_text(event, "name", name->str);
    cJSON *args = cJSON_AddObjectToObject(event, "args");
    if (row->value)
        cJSON_AddRawToObject(args, "value", row->value);
    write_event(out, event);
}

static void write_row(void *out, const struct td_timeline_row *row)
{
    static void (*const writers[TD_TIMELINE_KINDS])(FILE *, const struct td_timeline_row *) = {
        [TD_TIMELINE_PROCESS] = write_process,     [TD_TIMELINE_THREAD] = write_thread,
        [TD_TIMELINE_CPU_TRACK] = write_cpu_track, [TD_TIMELINE_SCHED_SLICE] = write_sched_slice,
        [TD_TIMELINE_SLICE] = write_slice,         [TD_TIMELINE_ASYNC_SLICE] = write_async_slice,
        [TD_TIMELINE_COUNTER] = write_counter,
    };
    writers[row->kind](out, row);
}

bool td_timeline_write(PGconn *db, int64_t trace_id, FILE *out, struct td_error *err)
{
    /* A first event, so that each of the others can start with its comma. */
    fprintf(out,
            "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
            "{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":%d,"
            "\"args\":{\"sort_index\":-1}}",
            CPUS_PID);
    write_name(out, CPUS_PID, TD_NULL, "CPUs");
    if (!td_timeline_read(db, trace_id, write_row, out, err))
        return false;
    fputs("\n]}\n", out);
    return true;
}
