#include "codec/formats/trace_event/meaning.h"

#include "codec/core/stated.h"
#include "codec/formats/trace_event/exported.h"
#include "codec/formats/trace_event/metadata.h"
#include "codec/formats/trace_event/plain_ids.h"
#include "codec/model/counters.h"
#include "codec/model/kernel/timeline.h"
#include "codec/model/tracks.h"

#include <glib.h>

#define READ_PHASES "BEXiIRbenSFC"
#define END_PHASES "EeF"

struct td_json_meaning {
    struct td_trace *trace;
    struct td_tracks *tracks;
    struct td_counters *cpu_counters;
    struct td_dict odd_ids; /* pids and tids that are text, or fit no column */
    struct td_map plain_ids;
    struct td_arena scratch;
    TD_VEC(uint8_t) args;
    bool is_export; /* the file is our own timeline */
};

/* What the export writes as `cat`, for the rows that come back. */
static const char *const exported_slices[] = {
    [TD_SLICE_MARKER] = "marker",       [TD_SLICE_BINDER] = "binder",
    [TD_SLICE_WORKQUEUE] = "workqueue", [TD_SLICE_FFRT] = "ffrt",
    [TD_SLICE_INSTANT] = "instant",     [TD_SLICE_ASYNC] = "async"};
static const char *const exported_counters[] = {[TD_COUNTER_CPU] = "cpu_counter",
                                                [TD_COUNTER_CLOCK_RATE] = "clock_rate_counter",
                                                [TD_COUNTER_CLOCK_STATE] = "clock_state_counter",
                                                [TD_COUNTER_MARKER] = "marker_counter"};

/* 0 if it is none of them. */
static unsigned place_among(struct td_bytes name, const char *const *names, size_t count)
{
    for (unsigned place = 1; place < count; place++)
        if (td_bytes_is(name, names[place]))
            return place;
    return 0;
}

static unsigned exported_kind(const struct td_json_event *event)
{
    return event->phase == 'C'
               ? place_among(event->category, exported_counters, G_N_ELEMENTS(exported_counters))
               : place_among(event->category, exported_slices, G_N_ELEMENTS(exported_slices));
}

struct td_json_meaning *td_json_meaning_new(struct td_trace *trace)
{
    struct td_json_meaning *meaning = TD_ARENA_NEW(&trace->arena, struct td_json_meaning);
    *meaning = (struct td_json_meaning){.trace = trace,
                                        .tracks = td_tracks_new(trace),
                                        .cpu_counters = td_counters_new(trace),
                                        .odd_ids = td_dict_make(trace->heap, 0),
                                        .plain_ids = td_plain_ids_make(trace->heap),
                                        .scratch = td_arena_make(trace->heap)};
    return meaning;
}

/* Odd ids are numbered from -1 down, where they meet no other. */
static int32_t id_of(struct td_json_meaning *meaning, struct td_bytes text)
{
    int64_t id = 0;
    if (!text.size || (td_parse_int(text, &id) && id >= 0 && id <= INT32_MAX))
        return (int32_t)id;
    return -1 - (int32_t)td_dict_id(td_dict_put(&meaning->odd_ids, text, NULL));
}

/* The export gives a thread without a process its own id as a pid, and names no such process. */
static bool stands_for_no_process(const struct td_json_meaning *meaning, int32_t pid, int32_t tid,
                                  int64_t ts)
{
    if (!meaning->is_export || pid != tid)
        return false;
    const struct td_thread *thread = td_tasks_find(meaning->trace->tasks, tid, ts);
    return !thread || !thread->process;
}

static bool is_of_no_process(struct td_json_meaning *meaning, const struct td_json_event *event)
{
    return meaning->is_export && (!event->pid.size || id_of(meaning, event->pid) == TD_CPUS_PID);
}

static struct td_process *process_of(struct td_json_meaning *meaning,
                                     const struct td_json_event *event, int64_t ts)
{
    if (is_of_no_process(meaning, event))
        return NULL;
    int32_t pid = id_of(meaning, event->pid);
    struct td_process *process = td_stated_process(meaning->trace->tasks, pid, ts);
    if (pid < 0 && !process->listed_name.data)
        td_tasks_list_process(meaning->trace->tasks, process, event->pid);
    return process;
}

/* Without a tid it is the main thread. */
static struct td_thread *thread_of(struct td_json_meaning *meaning,
                                   const struct td_json_event *event, int64_t ts)
{
    struct td_tasks *tasks = meaning->trace->tasks;
    int32_t pid = id_of(meaning, event->pid);
    int32_t tid = event->tid.size ? id_of(meaning, event->tid) : pid;
    if (event->tid.size && stands_for_no_process(meaning, pid, tid, ts))
        return td_tasks_thread_at(tasks, tid, ts);
    if (!process_of(meaning, event, ts))
        return NULL;
    struct td_thread *thread = td_stated_thread(tasks, pid, tid, ts);
    if (tid < 0)
        td_tasks_name_thread(tasks, thread, event->tid, TD_FROM_LISTING, ts);
    return thread;
}

static struct td_bytes argument(const struct td_json_event *event, const char *name)
{
    for (size_t i = 0; i < event->argument_count; i++)
        if (td_bytes_is(event->arguments[i].name, name))
            return event->arguments[i].value;
    return TD_NO_BYTES;
}

void td_json_meaning_describe(struct td_json_meaning *meaning, const struct td_json_event *event)
{
    struct td_trace *trace = meaning->trace;
    struct td_bytes name = argument(event, "name");
    bool is_of_cpus = id_of(meaning, event->pid) == TD_CPUS_PID;
    meaning->is_export |= is_of_cpus && td_bytes_is(name, TD_CPUS_NAME);
    if (meaning->is_export &&
        (is_of_no_process(meaning, event) || id_of(meaning, event->tid) >= TD_STATE_TIDS))
        return;
    if (td_bytes_is(event->name, "process_name")) {
        td_tasks_name_process(trace->tasks, process_of(meaning, event, 0), name, TD_MAX_TIME);
    } else if (td_bytes_is(event->name, "thread_name")) {
        td_tasks_name_thread(trace->tasks, thread_of(meaning, event, 0), name, TD_FROM_LOOKUP, 0);
    } else if (td_bytes_is(event->name, "trace_buffer_overflowed")) {
        td_json_note_full_buffer(trace);
    } else if (!td_bytes_ends(event->name, "_sort_index")) {
        td_tally_printf(&trace->tally, TD_Q_SKIPPED_EVENTS, 1, "metadata %.*s",
                        TD_BYTES_ARG(td_bytes_head(event->name, TD_MAX_SUBJECT)));
    }
}

/* No value if there is no reason. */
static struct td_bytes why_skipped(const struct td_json_meaning *meaning,
                                   const struct td_json_event *event, struct td_arena *arena)
{
    if (!g_ascii_isgraph(event->phase))
        return td_str("event without a phase");
    if (meaning->is_export && !exported_kind(event))
        return td_arena_printf(arena, "exported %.*s",
                               TD_BYTES_ARG(td_bytes_head(event->category, TD_MAX_SUBJECT)));
    if (!strchr(READ_PHASES, event->phase))
        return td_arena_printf(arena, "phase %c", event->phase);
    if (event->ts == TD_NULL)
        return td_str("event without a valid time");
    if (event->phase == 'C' && !event->argument_count)
        return td_str("counter without a value");
    return TD_NO_BYTES;
}

bool td_json_meaning_accepts(const struct td_json_meaning *meaning,
                             const struct td_json_event *event, struct td_scratch *scratch)
{
    struct td_bytes why = why_skipped(meaning, event, &scratch->arena);
    if (why.data)
        td_tally_add(&scratch->tally, TD_Q_SKIPPED_EVENTS, why, 1);
    return !why.data;
}

/* The export adds a CPU's number to the name, and " enabled" for a clock's state. */
static void set_cpu_counter(struct td_json_meaning *meaning, const struct td_json_event *event)
{
    struct td_counter_track track = {
        .kind = exported_kind(event), .name = event->name, .cpu = TD_NULL};
    struct td_bytes suffix = TD_NO_BYTES;
    if (track.kind != TD_COUNTER_CLOCK_RATE)
        td_bytes_split_last(event->name, ' ', &track.name, &suffix);
    bool lacks_cpu = track.kind == TD_COUNTER_CPU &&
                     (!td_parse_int(suffix, &track.cpu) || (uint64_t)track.cpu >= TD_MAX_CPUS);
    int64_t value = 0;
    if (lacks_cpu || !track.name.size || !td_parse_int(argument(event, "value"), &value))
        td_trace_count(meaning->trace, TD_Q_SKIPPED_EVENTS, "unreadable counter of a CPU", 1);
    else
        td_counters_set(meaning->cpu_counters, track, event->ts, value);
}

/* The event's name, its id, and the name of the series unless that is "value". */
static struct td_bytes counter_name(struct td_arena *arena, const struct td_json_event *event,
                                    struct td_bytes series)
{
    struct td_bytes name = td_bytes_head(event->name, TD_MAX_TEXT);
    if (event->id.data)
        name = td_arena_printf(arena, "%.*s[%.*s]", TD_BYTES_ARG(name),
                               TD_BYTES_ARG(td_bytes_head(event->id, TD_MAX_TEXT)));
    if (td_bytes_is(series, "value"))
        return name;
    return td_arena_printf(arena, "%.*s %.*s", TD_BYTES_ARG(name),
                           TD_BYTES_ARG(td_bytes_head(series, TD_MAX_TEXT)));
}

static void set_counters(struct td_json_meaning *meaning, const struct td_json_event *event)
{
    const struct td_process *process = process_of(meaning, event, event->ts);
    for (size_t i = 0; i < event->argument_count && !td_heap_exceeded(meaning->trace->heap, 0);
         i++) {
        const struct td_json_argument *series = &event->arguments[i];
        td_track counter = td_tracks_counter(
            meaning->tracks, process, counter_name(&meaning->scratch, event, series->name), 0);
        int64_t value = 0;
        if (td_parse_int(series->value, &value) && value != TD_NULL)
            td_tracks_set(meaning->tracks, counter, event->ts, value);
        else
            td_tracks_set_decimal(meaning->tracks, counter, event->ts, series->value);
        td_arena_reset(&meaning->scratch);
    }
}

static void append(struct td_json_meaning *meaning, const char *mark, struct td_bytes text)
{
    TD_VEC_APPEND(meaning->trace->heap, &meaning->args, mark, strlen(mark));
    TD_VEC_APPEND(meaning->trace->heap, &meaning->args, text.data, text.size);
}

/* As a marker has them: "name=value,name=value". Good until the next call. */
static struct td_bytes join_arguments(struct td_json_meaning *meaning,
                                      const struct td_json_event *event)
{
    meaning->args.count = 0;
    for (size_t i = 0; i < event->argument_count; i++) {
        append(meaning, i ? "," : "", event->arguments[i].name);
        append(meaning, "=", event->arguments[i].value);
    }
    return td_bytes(meaning->args.items, meaning->args.count);
}

/* 16, "16" and "0x10" are one id. The category and the scope are part of it. */
static void set_id(struct td_json_meaning *meaning, const struct td_json_event *event,
                   struct td_phase_event *slice)
{
    bool is_number = td_parse_int_or_hex(event->id, (int64_t *)&slice->id);
    slice->id_text = td_arena_printf(&meaning->scratch, "%.*s\n%.*s\n%.*s",
                                     TD_BYTES_ARG(event->category), TD_BYTES_ARG(event->scope),
                                     TD_BYTES_ARG(is_number ? TD_NO_BYTES : event->id));
    if (!event->id_is_local && !event->id_is_global)
        td_plain_ids_place(&meaning->plain_ids, slice);
}

/* The export's id is a name and a cookie, and is local even where the pid is only a thread's. */
static void restore(struct td_arena *arena, const struct td_json_event *event,
                    struct td_phase_event *slice)
{
    struct td_bytes name, cookie;
    unsigned category = exported_kind(event);
    slice->nesting = category < TD_SLICE_ASYNC ? category : 0;
    slice->category = TD_NO_BYTES;
    slice->args = argument(event, "args");
    if (!td_bytes_split_last(event->id, ' ', &name, &cookie))
        return;
    td_parse_int(cookie, (int64_t *)&slice->id);
    slice->id_is_local = false;
    slice->id_text =
        td_arena_printf(arena, "%.*s\n%.*s", TD_BYTES_ARG(event->pid), TD_BYTES_ARG(name));
}

static void add_slice(struct td_json_meaning *meaning, const struct td_json_event *event)
{
    const struct td_thread *thread = thread_of(meaning, event, event->ts);
    struct td_phase_event slice = {.phase = event->phase,
                                   .ts = event->ts,
                                   .dur = event->dur,
                                   .name = event->name,
                                   .category = event->category,
                                   .args = join_arguments(meaning, event),
                                   .thread = thread,
                                   .process = thread ? thread->process : NULL,
                                   .scope = event->reach,
                                   .has_id = event->id.data != NULL,
                                   .id_is_local = event->id_is_local};
    if (meaning->is_export)
        restore(&meaning->scratch, event, &slice);
    else if (slice.has_id)
        set_id(meaning, event, &slice);
    if (!meaning->is_export && strchr(END_PHASES, event->phase))
        td_trace_count(meaning->trace, TD_Q_SKIPPED_FIELDS, "args of an end",
                       event->argument_count);
    td_tracks_phase(meaning->tracks, &slice);
    td_arena_reset(&meaning->scratch);
}

bool td_json_meaning_apply(struct td_json_meaning *meaning, const struct td_json_event *event,
                           struct td_error *err)
{
    meaning->trace->summary->events++;
    if (event->phase != 'C')
        add_slice(meaning, event);
    else if (meaning->is_export && exported_kind(event) != TD_COUNTER_MARKER)
        set_cpu_counter(meaning, event);
    else
        set_counters(meaning, event);
    return td_tracks_advance(meaning->tracks, event->ts, err);
}

bool td_json_meaning_finish(struct td_json_meaning *meaning, struct td_error *err)
{
    td_counters_finish(meaning->cpu_counters);
    return td_tracks_finish(meaning->tracks, err);
}
