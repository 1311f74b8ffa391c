/* system_server reports a launch in up to three ways, and each release adds to the older ones:
 *
 *  up to API 28  the async slice `launching: PACKAGE`, which a hot start lacks
 *  from API 29   the same, after `...IntentStarted` and with `...ActivityLaunchFinished`
 *  from API 33   the async slice `launchingActivity#N`, and then the instant
 *                `launchingActivity#N:completed[-TYPE]:PACKAGE`
 *
 * The newest way that a trace has is used for all of it, so nothing is decided before its end. */
#include "codec/model/app/android/launches.h"

#include "base/map.h"
#include "codec/model/app/android/phases.h"

#include <glib.h>

#define NUMBERED "launchingActivity#"
#define NAMED "launching: "
#define LOGGER "MetricsLogger:"
#define START_PROCESS "Start proc: "

struct named {
    struct td_launch launch;
    const struct td_process *reporter; /* may be NULL */
    size_t intent;                     /* how many came before it */
};

struct intent {
    struct td_launch launch; /* only its beginning */
    size_t launches;
    bool has_finished;
};

struct td_launches {
    struct td_trace *trace;
    struct td_launches *next;
    struct td_phases phases;
    TD_VEC(struct td_launch *) numbered;
    struct td_map by_number; /* -> struct td_launch *, the latest */
    TD_VEC(struct named *) named;
    TD_VEC(struct intent) intents;
    TD_VEC(size_t) resumed; /* by thread index: 1 + its latest TD_FOREGROUND mark */
    bool has_outcomes, has_logger;
};

struct td_launches *td_launches_new(struct td_trace *trace, struct td_turns *turns)
{
    struct td_launches *launches = TD_ARENA_NEW(&trace->arena, struct td_launches);
    launches->trace = trace;
    launches->next = trace->launches;
    trace->launches = launches;
    launches->phases = (struct td_phases){.trace = trace, .turns = turns};
    launches->by_number = td_map_make(trace->heap, sizeof(struct td_launch *));
    return launches;
}

static struct td_launch begun_by(const struct td_launches *launches, const struct td_thread *thread,
                                 int64_t ts)
{
    return (struct td_launch){.span = {thread, ts, TD_NULL, 0},
                              .first_mark = launches->phases.marks.count};
}

static struct td_bytes keep_rest(struct td_launches *launches, struct td_bytes name,
                                 const char *prefix)
{
    return td_arena_copy(&launches->trace->arena, td_bytes_skip(name, strlen(prefix)));
}

static void on_logger(struct td_launches *launches, const struct td_slice *slice)
{
    launches->has_logger = true;
    if (td_bytes_is(slice->name, LOGGER "launchObserverNotifyIntentStarted"))
        TD_VEC_PUSH(launches->trace->heap, &launches->intents) =
            (struct intent){.launch = begun_by(launches, slice->thread, slice->ts)};
    else if (td_bytes_is(slice->name, LOGGER "launchObserverNotifyActivityLaunchFinished") &&
             launches->intents.count)
        launches->intents.items[launches->intents.count - 1].has_finished = true;
}

static enum td_phase phase_of(const struct td_slice *slice)
{
    static const char *const names[] = {[TD_APPLICATION_LAUNCH] = "bindApplication",
                                        [TD_ABILITY_LAUNCH] = "activityStart",
                                        [TD_FOREGROUND] = "activityResume"};
    if (td_bytes_starts(slice->name, START_PROCESS))
        return TD_PROCESS_CREATION;
    if (!slice->thread->process || slice->thread->process->main != slice->thread)
        return TD_NO_PHASE;
    for (enum td_phase phase = TD_APPLICATION_LAUNCH; phase <= TD_FOREGROUND; phase++)
        if (td_bytes_is(slice->name, names[phase]))
            return phase;
    return TD_NO_PHASE;
}

static void add_mark(struct td_launches *launches, const struct td_slice *slice,
                     enum td_phase phase)
{
    struct td_heap *heap = launches->trace->heap;
    struct td_phase_mark mark = {.phase = phase, .thread = slice->thread, .ts = slice->ts};
    if (phase == TD_PROCESS_CREATION)
        mark.process_name = keep_rest(launches, slice->name, START_PROCESS);
    TD_VEC_PUSH(heap, &launches->phases.marks) = mark;
    if (phase == TD_FOREGROUND)
        TD_VEC_AT(heap, &launches->resumed, slice->thread->index) = launches->phases.marks.count;
    td_turns_keep(launches->phases.turns, slice->thread);
}

/* A frame that drew nothing gives way to the next. */
static void on_frame(struct td_launches *launches, const struct td_thread *thread,
                     const struct td_drawing *frame)
{
    size_t resumed = TD_VEC_AT(launches->trace->heap, &launches->resumed, thread->index);
    struct td_phase_mark *mark = resumed ? &launches->phases.marks.items[resumed - 1] : NULL;
    if (mark && !(mark->frame && mark->frame->render.thread))
        mark->frame = frame;
}

void td_launches_begin(struct td_launches *launches, struct td_slice *slice)
{
    const struct td_drawing *frame =
        td_drawings_begin(launches->trace, launches->phases.turns, slice);
    enum td_phase phase = phase_of(slice);
    if (frame)
        on_frame(launches, slice->thread, frame);
    else if (phase != TD_NO_PHASE)
        add_mark(launches, slice, phase);
    else if (td_bytes_starts(slice->name, LOGGER))
        on_logger(launches, slice);
}

static void on_end(void *watcher, G_GNUC_UNUSED const struct td_slice *slice, int64_t end_ts)
{
    ((struct td_launch *)watcher)->span.end_ts = end_ts;
}

static struct td_launch *begin_numbered(struct td_launches *launches, struct td_launch begun,
                                        int64_t number)
{
    struct td_launch *launch = TD_ARENA_NEW(&launches->trace->arena, struct td_launch);
    *launch = begun;
    TD_VEC_PUSH(launches->trace->heap, &launches->numbered) = launch;
    *(struct td_launch **)td_map_put(&launches->by_number, (uint64_t)number, 0) = launch;
    return launch;
}

static struct td_launch *begin_named(struct td_launches *launches, struct td_launch begun,
                                     const struct td_slice *slice)
{
    struct named *named = TD_ARENA_NEW(&launches->trace->arena, struct named);
    *named = (struct named){begun, slice->process, launches->intents.count};
    named->launch.package = keep_rest(launches, slice->name, NAMED);
    TD_VEC_PUSH(launches->trace->heap, &launches->named) = named;
    return &named->launch;
}

void td_launches_begin_async(struct td_launches *launches, struct td_slice *slice,
                             const struct td_thread *writer)
{
    struct td_launch begun = begun_by(launches, writer, slice->ts);
    int64_t number = 0;
    if (td_bytes_starts(slice->name, NAMED))
        slice->watcher = begin_named(launches, begun, slice);
    else if (td_bytes_starts(slice->name, NUMBERED) &&
             td_parse_int(td_bytes_skip(slice->name, strlen(NUMBERED)), &number))
        slice->watcher = begin_numbered(launches, begun, number);
    else
        return;
    slice->on_close = on_end;
}

/* Other outcomes are `failed`, `canceled` and `completed-same-process`. */
static bool is_completion(struct td_bytes outcome, enum td_start_type *type)
{
    static const char *const outcomes[TD_START_TYPES] = {"completed", "completed-cold",
                                                         "completed-warm", "completed-hot"};
    for (*type = TD_START_UNKNOWN; *type < TD_START_TYPES; ++*type)
        if (td_bytes_is(outcome, outcomes[*type]))
            return true;
    return false;
}

void td_launches_instant(struct td_launches *launches, const struct td_slice *slice)
{
    struct td_bytes digits, rest, outcome, package;
    int64_t number = 0;
    if (!td_bytes_starts(slice->name, NUMBERED) ||
        !td_bytes_split(td_bytes_skip(slice->name, strlen(NUMBERED)), ":", &digits, &rest) ||
        !td_parse_int(digits, &number))
        return;
    launches->has_outcomes = true;
    struct td_launch **launch = td_map_find(&launches->by_number, (uint64_t)number, 0);
    enum td_start_type type = TD_START_UNKNOWN;
    if (launch && !(*launch)->package.size && td_bytes_split(rest, ":", &outcome, &package) &&
        is_completion(outcome, &type)) {
        (*launch)->package = td_arena_copy(&launches->trace->arena, package);
        (*launch)->type = type;
    }
}

static void write_if(struct td_launches *launches, const struct td_launch *launch, bool is_complete)
{
    if (is_complete && launch->span.end_ts > launch->span.ts)
        td_phases_write(&launches->phases, launch);
    else
        td_trace_count(launches->trace, TD_Q_SKIPPED_EVENTS, "launch not seen to start an app", 1);
}

/* Any program can name a slice so. */
static void keep_those_of_the_system(struct td_launches *launches)
{
    size_t kept = 0;
    TD_VEC_EACH(named, &launches->named) {
        const struct td_process *reporter = (*named)->reporter;
        struct td_bytes name = reporter ? td_process_name(reporter) : TD_NO_BYTES;
        if (!name.size || td_bytes_is(name, "system_server"))
            launches->named.items[kept++] = *named;
    }
    launches->named.count = kept;
}

/* An intent is a start-up if it led to one launch, which finished before the next intent. */
static void write_intents(struct td_launches *launches)
{
    struct intent *intents = launches->intents.items;
    TD_VEC_EACH(named, &launches->named)
        if ((*named)->intent)
            intents[(*named)->intent - 1].launches++;
    TD_VEC_EACH(named, &launches->named) {
        size_t next = (*named)->intent;
        struct td_launch launch = next ? intents[next - 1].launch : (*named)->launch;
        launch.package = (*named)->launch.package;
        launch.span.end_ts = (*named)->launch.span.end_ts;
        bool is_overtaken =
            next < launches->intents.count && intents[next].launch.span.ts < launch.span.end_ts;
        write_if(launches, &launch,
                 next && intents[next - 1].launches == 1 && intents[next - 1].has_finished &&
                     !is_overtaken);
    }
}

/* An activity that resumes outside any launch is a hot start, until its next frame is drawn. A
 * token shows a newer release, which would have reported one. */
static void write_if_hot(struct td_launches *launches, size_t index)
{
    const struct td_phase_mark *mark = &launches->phases.marks.items[index];
    if (!mark->frame || mark->frame->has_token || !mark->frame->render.thread)
        return;
    struct td_launch launch = {.span = {mark->thread, mark->ts, mark->frame->render.end_ts, 0},
                               .first_mark = index,
                               .package = td_process_name(mark->thread->process),
                               .type = TD_START_HOT};
    write_if(launches, &launch, true);
}

static void write_oldest(struct td_launches *launches)
{
    int64_t launching_until = TD_NULL;
    size_t next = 0;
    for (size_t i = 0; i <= launches->phases.marks.count; i++) {
        for (; next < launches->named.count && launches->named.items[next]->launch.first_mark <= i;
             next++) {
            const struct td_launch *launch = &launches->named.items[next]->launch;
            write_if(launches, launch, true);
            launching_until = MAX(launching_until,
                                  launch->span.end_ts == TD_NULL ? INT64_MAX : launch->span.end_ts);
        }
        if (i < launches->phases.marks.count &&
            launches->phases.marks.items[i].ts > launching_until)
            write_if_hot(launches, i);
    }
}

static void write_stream(struct td_launches *launches)
{
    keep_those_of_the_system(launches);
    if (launches->has_outcomes)
        TD_VEC_EACH(launch, &launches->numbered)
            write_if(launches, *launch, (*launch)->package.size);
    else if (launches->has_logger)
        write_intents(launches);
    else
        write_oldest(launches);
}

void td_launches_write(struct td_trace *trace)
{
    int64_t written = 0;
    for (struct td_launches *launches = trace->launches; launches; launches = launches->next) {
        launches->phases.written = written;
        write_stream(launches);
        written = launches->phases.written;
    }
}
