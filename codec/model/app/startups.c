/* A start-up passes through several processes, and its markers say more as it goes. The first three
 * name no application, so each continues the latest one before it. The fourth names the bundle,
 * and the fifth comes from the bundle's own process. */
#include "codec/model/app/startups.h"

#include "codec/model/app/rows/startup.h"

#include <glib.h>

/* Most touches, and requests for a running application, start no process. Without a limit they
 * would become the first phases of whichever starts next. */
#define MAX_WAIT_NS INT64_C(10000000000)

struct startup {
    struct td_span phases[TD_PHASE_COUNT];
    struct td_startup whole;
};

struct td_startups {
    struct td_trace *trace;
    struct td_turns *turns;
    struct td_split split;                         /* scratch */
    struct startup unnamed[TD_APPLICATION_LAUNCH]; /* by phase: the latest to have got that far */
    struct td_dict attached;           /* bundle -> struct startup that awaits its launch */
    TD_VEC(struct startup *) launched; /* by the index of the process's main thread */
    int64_t count;
};

struct td_startups *td_startups_new(struct td_trace *trace, struct td_turns *turns)
{
    struct td_startups *startups = TD_ARENA_NEW(&trace->arena, struct td_startups);
    startups->trace = trace;
    startups->turns = turns;
    startups->attached = td_dict_make(trace->heap, sizeof(struct startup));
    return startups;
}

/* Markers are C++ signatures. Return types and parameters change between releases, so only the
 * function's own name is compared. */
static enum td_phase phase_of(struct td_bytes name)
{
    static const char *const functions[] = {
        [TD_START_REQUEST] = "AbilityManagerClient::StartUIAbilityBySCB",
        [TD_PROCESS_CREATION] = "AppMgrServiceInner::LoadAbility",
        [TD_APPLICATION_LAUNCH] = "AppMgrServiceInner::AttachApplication",
        [TD_ABILITY_LAUNCH] = "MainThread::HandleLaunchAbility",
        [TD_FOREGROUND] = "AbilityThread::HandleAbilityTransaction",
    };
    if (td_bytes_starts(name, "H:client dispatch touchId:"))
        return TD_TOUCH;
    struct td_bytes function = name, rest;
    if (!td_bytes_split(name, "(", &function, &rest))
        td_bytes_split(name, "#", &function, &rest);
    for (enum td_phase phase = TD_START_REQUEST; phase <= TD_FOREGROUND; phase++)
        if (td_bytes_ends(function, functions[phase]))
            return td_bytes_contains(name, ")::") ? TD_NO_PHASE : phase; /* a lambda inside it */
    return TD_NO_PHASE;
}

/* What follows "##", up to the next one. */
static struct td_bytes bundle_of(struct td_bytes name)
{
    struct td_bytes rest, bundle = TD_NO_BYTES;
    if (td_bytes_split(name, "##", &rest, &bundle))
        td_bytes_split(bundle, "##", &bundle, &rest);
    return bundle;
}

/* The start-up that has got furthest without a name, continued by `phase`. */
static struct startup continue_unnamed(const struct td_startups *startups, enum td_phase phase,
                                       struct td_span span)
{
    struct startup startup = {0};
    for (enum td_phase earlier = TD_TOUCH; earlier < phase; earlier++) {
        const struct td_span *last = &startups->unnamed[earlier].phases[earlier];
        if (last->thread && (earlier == TD_PROCESS_CREATION || span.ts - last->ts <= MAX_WAIT_NS))
            startup = startups->unnamed[earlier];
    }
    startup.phases[phase] = span;
    return startup;
}

static void on_attach(struct td_startups *startups, struct td_bytes bundle, struct td_span span)
{
    if (!bundle.size)
        return;
    *(struct startup *)td_dict_put(&startups->attached, bundle, NULL) =
        continue_unnamed(startups, TD_APPLICATION_LAUNCH, span);
    memset(startups->unnamed, 0, sizeof startups->unnamed);
}

static struct startup *launch_of(const struct td_startups *startups,
                                 const struct td_process *process)
{
    bool is_known = process && process->main->index < startups->launched.count;
    return is_known ? startups->launched.items[process->main->index] : NULL;
}

/* A process launches further abilities as it runs; only the first is its start-up. */
static void on_launch(struct td_startups *startups, struct td_bytes bundle, struct td_span span)
{
    struct td_trace *trace = startups->trace;
    const struct td_process *process = span.thread->process;
    if (!process || launch_of(startups, process))
        return;
    struct startup *startup = TD_ARENA_NEW(&trace->arena, struct startup);
    struct startup *attached = td_dict_find(&startups->attached, bundle);
    if (attached) {
        *startup = *attached;
        *attached = (struct startup){0};
    }
    startup->whole = (struct td_startup){
        .id = ++startups->count,
        .process = process,
        .bundle = td_arena_copy(&trace->arena, bundle),
        .type = startup->phases[TD_APPLICATION_LAUNCH].thread ? TD_START_COLD : TD_START_UNKNOWN};
    startup->phases[TD_ABILITY_LAUNCH] = span;
    TD_VEC_AT(trace->heap, &startups->launched, process->main->index) = startup;
}

static void on_foreground(struct td_startups *startups, struct td_span span)
{
    struct startup *startup = launch_of(startups, span.thread->process);
    if (startup && !startup->phases[TD_FOREGROUND].thread)
        startup->phases[TD_FOREGROUND] = span;
}

void td_startups_begin(struct td_startups *startups, const struct td_slice *slice)
{
    enum td_phase phase = phase_of(slice->name);
    struct td_span span = {slice->thread, slice->ts, TD_NULL, 0};
    if (phase != TD_NO_PHASE)
        td_turns_keep(startups->turns, slice->thread);
    if (phase == TD_FOREGROUND)
        on_foreground(startups, span);
    else if (phase == TD_ABILITY_LAUNCH)
        on_launch(startups, bundle_of(slice->name), span);
    else if (phase == TD_APPLICATION_LAUNCH)
        on_attach(startups, bundle_of(slice->name), span);
    else if (phase != TD_NO_PHASE)
        startups->unnamed[phase] = continue_unnamed(startups, phase, span);
}

void td_startups_add_frame(struct td_startups *startups, const struct td_process *process,
                           struct td_span app, struct td_span render)
{
    struct startup *startup = launch_of(startups, process);
    if (!startup || app.ts < startup->phases[TD_ABILITY_LAUNCH].ts)
        return;
    if (!startup->phases[TD_FIRST_FRAME].thread || app.ts < startup->phases[TD_FIRST_FRAME].ts) {
        startup->phases[TD_FIRST_FRAME] = app;
        startup->phases[TD_FIRST_RENDER] = render;
    }
}

/* A phase that is not a frame lasts until the next one begins. */
static int64_t end_of(const struct startup *startup, enum td_phase phase)
{
    if (phase >= TD_FIRST_FRAME)
        return startup->phases[phase].end_ts;
    const struct td_span *next = &startup->phases[phase + 1];
    return next->thread && next->ts >= startup->phases[phase].ts ? next->ts : TD_NULL;
}

/* Up to each phase's start, the time is that of the thread which begins the phase, since the
 * start-up goes on only once that thread gets there. A frame's time is its own thread's. */
static void split_time(struct td_startups *startups, const struct startup *startup,
                       enum td_phase first, int64_t from, int64_t to)
{
    td_split_clear(&startups->split);
    for (enum td_phase phase = first; phase < TD_PHASE_COUNT && from < to; phase++) {
        struct td_span span = startup->phases[phase];
        if (phase < TD_FIRST_FRAME || span.end_ts == TD_NULL || span.end_ts > to)
            span = (struct td_span){span.thread, span.ts, MIN(span.ts, to), 0};
        if (span.thread && span.end_ts > from) {
            td_span_split(startups->turns, span, from, &startups->split);
            from = span.end_ts;
        }
    }
}

/* Of the time from `from` to `to`, which may be TD_NULL. */
static void add_metric(struct td_startups *startups, const struct startup *startup,
                       enum td_phase phase, int64_t from, int64_t to)
{
    if (to == TD_NULL)
        return;
    split_time(startups, startup, phase, from, to);
    td_startup_add_metric(startups->trace, &startup->whole, td_phase_name(phase), to - from,
                          &startups->split);
}

/* The whole ends with the first frame. Without one it is unknown, rather than short. */
static void add_metrics(struct td_startups *startups, const struct startup *startup)
{
    int64_t start_ts = INT64_MAX, end_ts = TD_NULL;
    for (enum td_phase phase = TD_TOUCH; phase < TD_PHASE_COUNT; phase++) {
        const struct td_span *span = &startup->phases[phase];
        if (!span->thread)
            continue;
        add_metric(startups, startup, phase, span->ts, end_of(startup, phase));
        start_ts = MIN(start_ts, span->ts);
        if (phase >= TD_FIRST_FRAME)
            end_ts = span->end_ts == TD_NULL ? TD_NULL : MAX(end_ts, span->end_ts);
    }
    add_metric(startups, startup, TD_NO_PHASE, start_ts, end_ts);
}

static void write_startup(struct td_startups *startups, const struct startup *startup)
{
    for (enum td_phase phase = TD_TOUCH; phase < TD_PHASE_COUNT; phase++) {
        const struct td_span *span = &startup->phases[phase];
        if (span->thread)
            td_startup_add_row(startups->trace, &startup->whole, phase, span->thread, span->ts,
                               end_of(startup, phase));
    }
    add_metrics(startups, startup);
}

void td_startups_finish(struct td_startups *startups)
{
    for (size_t i = 0; i < startups->launched.count; i++)
        if (startups->launched.items[i])
            write_startup(startups, startups->launched.items[i]);
}
