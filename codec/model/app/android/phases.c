#include "codec/model/app/android/phases.h"

#include <glib.h>

enum {
    MAX_MARKS = 256, /* during one start-up; overlapping ones would else take quadratic time */
};

struct startup {
    struct td_startup whole;
    struct td_phase_mark marks[TD_PHASE_COUNT]; /* without a thread if the phase was not seen */
    int64_t end_ts;
};

/* A package's processes are named PACKAGE or PACKAGE:SUFFIX. Of a long name, Android gives the
 * kernel the end. */
static bool names_package(struct td_bytes name, struct td_bytes package)
{
    if (name.size && td_bytes_equal(name, package))
        return true;
    struct td_bytes stem = name, suffix;
    td_bytes_split(name, ":", &stem, &suffix);
    if (name.size == TD_KERNEL_NAME_LENGTH && stem.size < package.size)
        package = td_bytes_skip(package, package.size - stem.size);
    return stem.size && td_bytes_equal(stem, package);
}

static bool is_of_package(const struct td_process *process, struct td_bytes package)
{
    return names_package(process->name, package) || names_package(process->listed_name, package) ||
           names_package(process->main->name, package);
}

static size_t end_of_marks(const struct td_phases *phases, const struct td_launch *launch)
{
    size_t end = launch->first_mark, most = MIN(phases->marks.count, end + MAX_MARKS);
    while (end < most && phases->marks.items[end].ts < launch->span.end_ts)
        end++;
    return end;
}

/* The package's process that resumed an activity. Of several the last, since one can die and be
 * started again. */
static const struct td_process *find_process(const struct td_phases *phases,
                                             const struct td_launch *launch)
{
    for (size_t i = end_of_marks(phases, launch); i > launch->first_mark; i--) {
        const struct td_phase_mark *mark = &phases->marks.items[i - 1];
        if (mark->phase == TD_FOREGROUND && is_of_package(mark->thread->process, launch->package))
            return mark->thread->process;
    }
    return NULL;
}

static void find_phases(const struct td_phases *phases, const struct td_launch *launch,
                        struct startup *startup)
{
    enum td_phase reached = TD_START_REQUEST;
    const struct td_drawing *frame = NULL; /* of the first resumed activity that drew one */
    for (size_t i = launch->first_mark, end = end_of_marks(phases, launch); i < end; i++) {
        const struct td_phase_mark *mark = &phases->marks.items[i];
        bool is_own = mark->phase == TD_PROCESS_CREATION
                          ? names_package(mark->process_name, launch->package)
                          : mark->thread->process == startup->whole.process;
        if (is_own && mark->phase > reached)
            startup->marks[reached = mark->phase] = *mark;
        if (is_own && !frame && mark->frame && mark->frame->render.thread)
            frame = mark->frame;
    }
    if (!startup->marks[TD_APPLICATION_LAUNCH].thread) /* it was another process of the package */
        startup->marks[TD_PROCESS_CREATION].thread = NULL;
    if (frame && frame->ui.ts >= startup->marks[reached].ts && frame->ui.ts < startup->end_ts)
        startup->marks[TD_FIRST_FRAME] = (struct td_phase_mark){.phase = TD_FIRST_FRAME,
                                                                .thread = frame->ui.thread,
                                                                .ts = frame->ui.ts,
                                                                .frame = frame};
}

static enum td_start_type type_by_phases(const struct startup *startup)
{
    if (!startup->whole.process)
        return TD_START_UNKNOWN;
    if (startup->marks[TD_APPLICATION_LAUNCH].thread)
        return TD_START_COLD;
    return startup->marks[TD_ABILITY_LAUNCH].thread ? TD_START_WARM : TD_START_HOT;
}

/* NULL after the last. */
static const struct td_phase_mark *next_mark(const struct startup *startup,
                                             const struct td_phase_mark *mark)
{
    while (++mark < startup->marks + TD_PHASE_COUNT)
        if (mark->thread)
            return mark;
    return NULL;
}

static int64_t end_of(const struct startup *startup, const struct td_phase_mark *mark)
{
    const struct td_phase_mark *next = next_mark(startup, mark);
    return next ? next->ts : startup->end_ts;
}

/* A phase's time is that of the thread which begins the next one, since the start-up goes on only
 * once that thread gets there. */
static void split_phase(struct td_phases *phases, const struct startup *startup,
                        const struct td_phase_mark *mark)
{
    const struct td_phase_mark *next = next_mark(startup, mark);
    if (mark->phase == TD_FIRST_FRAME)
        td_drawing_split(mark->frame, mark->ts, startup->end_ts, &phases->split);
    else
        td_turns_split(phases->turns, next ? next->thread : mark->thread, mark->ts,
                       end_of(startup, mark), &phases->split);
}

static void add_metrics(struct td_phases *phases, const struct startup *startup)
{
    const struct td_startup *whole = &startup->whole;
    const struct td_phase_mark *request = &startup->marks[TD_START_REQUEST];
    const struct td_phase_mark *first = whole->process ? request : NULL;
    for (const struct td_phase_mark *mark = first; mark; mark = next_mark(startup, mark)) {
        td_split_clear(&phases->split);
        split_phase(phases, startup, mark);
        td_startup_add_metric(phases->trace, whole, td_phase_name(mark->phase),
                              end_of(startup, mark) - mark->ts, &phases->split);
    }
    td_split_clear(&phases->split);
    for (const struct td_phase_mark *mark = first; mark; mark = next_mark(startup, mark))
        split_phase(phases, startup, mark);
    const struct td_split *split = first ? &phases->split : NULL;
    int64_t dur = startup->end_ts - request->ts;
    td_startup_add_metric(phases->trace, whole, NULL, dur, split);
    if (whole->type)
        td_startup_add_metric(phases->trace, whole, td_start_type_name(whole->type), dur, split);
}

void td_phases_write(struct td_phases *phases, const struct td_launch *launch)
{
    struct startup startup = {.whole = {.id = ++phases->written,
                                        .process = find_process(phases, launch),
                                        .bundle = launch->package},
                              .end_ts = launch->span.end_ts};
    struct td_phase_mark *request = &startup.marks[TD_START_REQUEST];
    *request = (struct td_phase_mark){
        .phase = TD_START_REQUEST, .thread = launch->span.thread, .ts = launch->span.ts};
    if (startup.whole.process)
        find_phases(phases, launch, &startup);
    else
        td_trace_count(phases->trace, TD_Q_SKIPPED_EVENTS,
                       "phases of a start-up whose process is unknown", 1);
    startup.whole.type = launch->type ? launch->type : type_by_phases(&startup);

    for (const struct td_phase_mark *mark = request; mark; mark = next_mark(&startup, mark))
        td_startup_add_row(phases->trace, &startup.whole, mark->phase, mark->thread, mark->ts,
                           end_of(&startup, mark));
    add_metrics(phases, &startup);
}
