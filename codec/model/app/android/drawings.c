#include "codec/model/app/android/drawings.h"

#include "base/map.h"

#include <glib.h>

enum role {
    NO_ROLE,
    DO_FRAME,
    RESYNC, /* inside a doFrame that began late: it goes on under another token */
    DRAW,
    COMPOSE,
};

/* The first that fits. Each is followed by a token, or on older releases by nothing. */
static const struct {
    const char *name;
    enum role role;
} markers[] = {
    {"Choreographer#doFrame - resynced to", RESYNC},
    {"Choreographer#doFrame", DO_FRAME},
    {"DrawFrames", DRAW},
    {"DrawFrame", DRAW},
    {"onMessageInvalidate", COMPOSE},
    {"commit", COMPOSE},
    {"composite", COMPOSE},
};

enum {
    NO_TOKEN = 0,
};

struct td_drawings {
    struct td_map by_token;             /* pid, token -> struct td_drawing * */
    TD_VEC(struct td_drawing *) latest; /* by the index of the UI thread */
};

static enum role role_of(struct td_bytes name, int64_t *token)
{
    for (size_t i = 0; i < G_N_ELEMENTS(markers); i++) {
        if (!td_bytes_starts(name, markers[i].name))
            continue;
        struct td_bytes rest = td_bytes_skip(name, strlen(markers[i].name));
        if (!rest.size)
            return markers[i].role;
        struct td_bytes number = td_bytes_skip(rest, 1), after;
        td_bytes_split(number, " ", &number, &after);
        bool has_token = rest.data[0] == ' ' && td_parse_int(number, token) && *token > 0;
        return has_token ? markers[i].role : NO_ROLE;
    }
    return NO_ROLE;
}

static struct td_drawings *state_of(struct td_trace *trace)
{
    if (!trace->drawings) {
        trace->drawings = TD_ARENA_NEW(&trace->arena, struct td_drawings);
        trace->drawings->by_token = td_map_make(trace->heap, sizeof(struct td_drawing *));
    }
    return trace->drawings;
}

/* These two are good until the next call. */
static struct td_drawing **latest_of(struct td_trace *trace, const struct td_thread *thread)
{
    return &TD_VEC_AT(trace->heap, &state_of(trace)->latest, thread->index);
}

static struct td_drawing **place_of(struct td_trace *trace, const struct td_process *process,
                                    int64_t token)
{
    return td_map_put(&state_of(trace)->by_token, (uint64_t)process->main->tid, (uint64_t)token);
}

static struct td_drawing *drawing_for(struct td_trace *trace, struct td_turns *turns,
                                      const struct td_process *process, int64_t token)
{
    struct td_drawing *unlisted = NULL;
    struct td_drawing **drawing = token == NO_TOKEN ? &unlisted : place_of(trace, process, token);
    if (!*drawing) {
        *drawing = TD_ARENA_NEW(&trace->arena, struct td_drawing);
        **drawing = (struct td_drawing){.turns = turns, .has_token = token != NO_TOKEN};
    }
    return *drawing;
}

static void on_end(void *watcher, G_GNUC_UNUSED const struct td_slice *slice, int64_t end_ts)
{
    ((struct td_span *)watcher)->end_ts = end_ts;
}

/* A span stays with the first thread that worked on it. */
static void extend(struct td_drawing *drawing, struct td_span *span, struct td_slice *slice)
{
    if (!span->thread)
        *span = (struct td_span){slice->thread, slice->ts, TD_NULL, 0};
    if (span->thread != slice->thread)
        return;
    slice->on_close = on_end;
    slice->watcher = span;
    td_turns_keep(drawing->turns, slice->thread);
}

const struct td_drawing *td_drawings_begin(struct td_trace *trace, struct td_turns *turns,
                                           struct td_slice *slice)
{
    int64_t token = NO_TOKEN;
    enum role role = role_of(slice->name, &token);
    const struct td_process *process = slice->thread->process;
    if (role == NO_ROLE || !process)
        return NULL;
    struct td_drawing *drawing = NULL;
    if (role == DO_FRAME || (role == COMPOSE && token != NO_TOKEN)) {
        drawing = drawing_for(trace, turns, process, token);
        extend(drawing, &drawing->ui, slice);
    } else if (role == DRAW) {
        drawing = token == NO_TOKEN ? *latest_of(trace, process->main)
                                    : drawing_for(trace, turns, process, token);
        if (drawing)
            extend(drawing, &drawing->render, slice);
    } else if (role == RESYNC && token != NO_TOKEN) {
        drawing = *latest_of(trace, slice->thread);
        if (drawing && drawing->ui.end_ts == TD_NULL)
            *place_of(trace, process, token) = drawing;
    }
    return role == DO_FRAME ? *latest_of(trace, slice->thread) = drawing : NULL;
}

const struct td_drawing *td_drawings_find(const struct td_trace *trace,
                                          const struct td_process *process, int64_t token)
{
    struct td_drawing **drawing =
        trace->drawings
            ? td_map_find(&trace->drawings->by_token, (uint64_t)process->main->tid, (uint64_t)token)
            : NULL;
    return drawing ? *drawing : NULL;
}

/* Returns how far it got. */
static int64_t split_span(struct td_turns *turns, struct td_span span, int64_t from, int64_t to,
                          struct td_split *split)
{
    if (!span.thread || span.end_ts == TD_NULL)
        return from;
    to = CLAMP(span.end_ts, from, to);
    td_turns_split(turns, span.thread, from, to, split);
    return to;
}

void td_drawing_split(const struct td_drawing *drawing, int64_t from, int64_t to,
                      struct td_split *split)
{
    if (drawing) {
        int64_t handover = drawing->render.thread ? CLAMP(drawing->render.ts, from, to) : to;
        from = split_span(drawing->turns, drawing->ui, from, handover, split);
        split->dur += handover - from;
        from = split_span(drawing->turns, drawing->render, handover, to, split);
    }
    split->dur += to - from;
}
