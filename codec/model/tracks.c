#include "codec/model/tracks.h"

#include "codec/model/counters.h"
#include "codec/model/decimal.h"
#include "codec/model/track_slices.h"

#include <glib.h>
#include <math.h>

enum {
    VALUES_PER_CHECK = 4096,
    EVENTS_PER_WRITE = 32768,
};

enum track_kind {
    OF_THREAD,
    NAMED,
    OF_INSTANTS,
    OF_ID,          /* b, e and n */
    OF_ID_AND_NAME, /* S and F */
    COUNTER,
    THREAD_CLOCK,
};

/* It has no padding, so that its bytes can be a dictionary's key. */
struct key {
    uint32_t kind;
    uint32_t owner; /* 1 + the index of its thread, or of its process's main one; or 0 */
    uint32_t name, id_text;
    uint64_t id;
};

struct td_tracks {
    struct td_trace *trace;
    struct td_dict texts;
    struct td_dict tracks; /* struct key -> uint32_t, the text for its slices' `args` */

    TD_VEC(struct td_track_event) events;
    size_t left_over; /* of them, by the last write */
    struct td_track_slices *slices;
    struct td_counters *counters;
};

static uint32_t text_number(struct td_tracks *tracks, struct td_bytes text)
{
    text = td_text_head(text);
    return text.size ? td_dict_id(td_dict_put(&tracks->texts, text, NULL)) : 0;
}

struct td_tracks *td_tracks_new(struct td_trace *trace)
{
    struct td_tracks *tracks = TD_ARENA_NEW(&trace->arena, struct td_tracks);
    tracks->trace = trace;
    tracks->texts = td_dict_make(trace->heap, 0);
    tracks->tracks = td_dict_make(trace->heap, sizeof(uint32_t));

    tracks->slices = td_track_slices_new(trace, &tracks->texts);
    tracks->counters = td_counters_new(trace);
    td_dict_put(&tracks->texts, td_str(""), NULL);
    return tracks;
}

static uint32_t process_number(const struct td_process *process)
{
    return process ? process->main->index + 1 : 0;
}

static td_track track_of(struct td_tracks *tracks, struct key key)
{
    return td_dict_id(td_dict_put(&tracks->tracks, td_bytes(&key, sizeof key), NULL)) + 1;
}

static uint32_t *args_of(const struct td_tracks *tracks, td_track track)
{
    return td_dict_at(&tracks->tracks, track - 1);
}

static const struct key *key_of(const struct td_tracks *tracks, td_track track)
{
    return (const void *)td_dict_key(args_of(tracks, track)).data;
}

td_track td_tracks_of_thread(struct td_tracks *tracks, const struct td_thread *thread, uint64_t id)
{
    return track_of(tracks, (struct key){.kind = OF_THREAD, .owner = thread->index + 1, .id = id});
}

td_track td_tracks_named(struct td_tracks *tracks, const struct td_process *process, uint64_t id,
                         struct td_bytes name)
{
    td_track track =
        track_of(tracks, (struct key){.kind = NAMED, .owner = process_number(process), .id = id});
    if (!*args_of(tracks, track))
        *args_of(tracks, track) = text_number(tracks, name);
    return track;
}

static void add(struct td_tracks *tracks, struct td_track_event event)
{
    event.order = (uint32_t)tracks->events.count;
    TD_VEC_PUSH(tracks->trace->heap, &tracks->events) = event;
}

static const struct phase {
    char letter;
    enum td_track_event_kind kind;
    enum track_kind track;
} phases[] = {
    {'B', TD_TRACK_BEGIN, OF_THREAD},    {'E', TD_TRACK_END, OF_THREAD},
    {'X', TD_TRACK_COMPLETE, OF_THREAD}, {'i', TD_TRACK_INSTANT, OF_THREAD},
    {'I', TD_TRACK_INSTANT, OF_THREAD},  {'R', TD_TRACK_INSTANT, OF_THREAD},
    {'b', TD_TRACK_BEGIN, OF_ID},        {'e', TD_TRACK_END, OF_ID},
    {'n', TD_TRACK_INSTANT, OF_ID},      {'S', TD_TRACK_BEGIN, OF_ID_AND_NAME},
    {'F', TD_TRACK_END, OF_ID_AND_NAME},
};

static const struct phase *phase_of(const struct td_phase_event *event)
{
    for (const struct phase *phase = phases; phase < phases + G_N_ELEMENTS(phases); phase++)
        if (phase->letter == event->phase)
            return phase;
    return NULL;
}

static td_track track_of_id(struct td_tracks *tracks, const struct phase *phase,
                            const struct td_phase_event *event)
{
    if (!event->has_id || (event->id_is_local && !event->process))
        return 0;
    struct key key = {
        .kind = phase->track,
        .owner = event->id_is_local ? process_number(event->process) : 0,
        .name = text_number(tracks, phase->track == OF_ID ? event->category : event->name),
        .id_text = text_number(tracks, event->id_text),
        .id = event->id};
    return track_of(tracks, key);
}

td_track td_tracks_of_event(struct td_tracks *tracks, const struct td_phase_event *event)
{
    const struct phase *phase = phase_of(event);
    if (!phase)
        return 0;
    if (phase->track != OF_THREAD)
        return track_of_id(tracks, phase, event);
    if (phase->kind == TD_TRACK_INSTANT && (event->scope == 'p' || event->scope == 'g')) {
        uint32_t owner = event->scope == 'p' ? process_number(event->process) : 0;
        return track_of(tracks, (struct key){.kind = OF_INSTANTS, .owner = owner});
    }
    if (event->track || !event->thread)
        return event->track;
    return td_tracks_of_thread(tracks, event->thread, 0);
}

/* NULL if nothing is wrong with it. */
static const char *fault_of(const struct phase *phase, const struct td_phase_event *event,
                            td_track track)
{
    if (!track)
        return phase->track == OF_THREAD ? "slice without a thread" : "async event without an id";
    bool has_dur = phase->kind == TD_TRACK_COMPLETE && event->dur != TD_NULL;
    if (has_dur && (event->dur < 0 || event->dur > TD_MAX_TIME - event->ts))
        return "slice with an impossible duration";
    return NULL;
}

bool td_tracks_phase(struct td_tracks *tracks, const struct td_phase_event *event)
{
    const struct phase *phase = phase_of(event);
    if (!phase)
        return false;
    td_track track = td_tracks_of_event(tracks, event);
    const char *fault = fault_of(phase, event, track);
    if (fault) {
        td_trace_count(tracks->trace, TD_Q_SKIPPED_EVENTS, fault, 1);
        return true;
    }

    const struct key *key = key_of(tracks, track);
    struct td_track_event kept = {.ts = event->ts,
                                  .end_ts = event->ts,
                                  .track = track,
                                  .name = text_number(tracks, event->name),
                                  .args = event->args.size ? text_number(tracks, event->args)
                                                           : *args_of(tracks, track),
                                  .kind = phase->kind,
                                  .category = event->nesting,
                                  .has_ended = true};
    if (!kept.args)
        kept.args = text_number(tracks, event->category);
    if (key->kind != OF_THREAD)
        kept.process = phase->track == OF_THREAD ? key->owner : process_number(event->process);
    if (phase->kind == TD_TRACK_COMPLETE) {
        kept.has_ended = event->dur != TD_NULL;
        kept.end_ts = event->dur == TD_NULL ? TD_MAX_TIME : event->ts + event->dur;
    }
    add(tracks, kept);
    return true;
}

void td_tracks_lose(struct td_tracks *tracks, td_track track, int64_t ts)
{
    add(tracks,
        (struct td_track_event){.ts = ts, .end_ts = ts, .track = track, .kind = TD_TRACK_LOSS});
}

static td_track counter_of_kind(struct td_tracks *tracks, enum track_kind kind,
                                const struct td_process *process, struct td_bytes name, uint64_t id)
{
    return track_of(tracks, (struct key){.kind = kind,
                                         .owner = process_number(process),
                                         .name = text_number(tracks, name),
                                         .id = id});
}

td_track td_tracks_counter(struct td_tracks *tracks, const struct td_process *process,
                           struct td_bytes name, uint64_t id)
{
    return counter_of_kind(tracks, COUNTER, process, name, id);
}

td_track td_tracks_thread_clock(struct td_tracks *tracks, const struct td_process *process,
                                struct td_bytes name, uint64_t id)
{
    return counter_of_kind(tracks, THREAD_CLOCK, process, name, id);
}

void td_tracks_set(struct td_tracks *tracks, td_track counter, int64_t ts, int64_t value)
{
    add(tracks, (struct td_track_event){
                    .ts = ts, .value = value, .track = counter, .kind = TD_TRACK_VALUE});
}

void td_tracks_set_decimal(struct td_tracks *tracks, td_track counter, int64_t ts,
                           struct td_bytes decimal)
{
    if (isnan(td_decimal_value(decimal)))
        td_trace_count(tracks->trace, TD_Q_SKIPPED_EVENTS, "counter value that is no number", 1);
    else
        add(tracks, (struct td_track_event){.ts = ts,
                                            .track = counter,
                                            .name = text_number(tracks, decimal),
                                            .kind = TD_TRACK_VALUE});
}

static struct td_bytes text_of(const struct td_tracks *tracks, uint32_t text)
{
    return td_dict_key(td_dict_at(&tracks->texts, text));
}

static const struct td_thread *owner_of(const struct td_tracks *tracks, const struct key *key)
{
    return key->owner ? td_tasks_by_index(tracks->trace->tasks, key->owner - 1) : NULL;
}

static bool write_values(const struct td_tracks *tracks, const struct td_track_event *events,
                         size_t count, struct td_error *err)
{
    const struct key *key = key_of(tracks, events->track);
    struct td_counter_track counter = {.kind = TD_COUNTER_MARKER,
                                       .name = text_of(tracks, key->name),
                                       .process = key->owner ? owner_of(tracks, key)->led : NULL,
                                       .instance = events->track,
                                       .has_no_metrics = key->kind == THREAD_CLOCK};
    for (const struct td_track_event *event = events; event < events + count; event++) {
        if (event->name)
            td_counters_set_decimal(tracks->counters, counter, event->ts,
                                    text_of(tracks, event->name));
        else
            td_counters_set(tracks->counters, counter, event->ts, event->value);
        if ((event - tracks->events.items) % VALUES_PER_CHECK == 0 &&
            !td_trace_check(tracks->trace, 0, err))
            return false;
    }
    return true;
}

static int by_track_and_time(const void *left, const void *right)
{
    const struct td_track_event *a = left, *b = right;
    if (a->track != b->track)
        return TD_COMPARE(a->track, b->track);
    return a->ts != b->ts ? TD_COMPARE(a->ts, b->ts) : TD_COMPARE(a->order, b->order);
}

/* Writes the first of one track's events, as far as none from `ts` on can affect them. */
static bool write_track(const struct td_tracks *tracks, struct td_track_event *events, size_t count,
                        int64_t ts, size_t *written, struct td_error *err)
{
    const struct key *key = key_of(tracks, events->track);
    if (key->kind == COUNTER || key->kind == THREAD_CLOCK) {
        for (*written = 0; *written < count && events[*written].ts < ts;)
            ++*written;
        return write_values(tracks, events, *written, err);
    }
    *written = ts > TD_MAX_TIME ? count : td_track_slices_closed(tracks->slices, events, count, ts);
    return td_track_slices_write(tracks->slices,
                                 key->kind == OF_THREAD ? owner_of(tracks, key) : NULL,
                                 (int64_t)key->id, events, *written, err);
}

static bool write_before(struct td_tracks *tracks, int64_t ts, struct td_error *err)
{
    TD_VEC_SORT(&tracks->events, by_track_and_time);
    struct td_track_event *events = tracks->events.items;
    size_t count = tracks->events.count;
    tracks->events.count = 0;
    for (size_t first = 0, end = 0, written = 0; first < count; first = end) {
        while (end < count && events[end].track == events[first].track)
            end++;
        if (!write_track(tracks, events + first, end - first, ts, &written, err))
            return false;
        for (size_t i = first + written; i < end; i++)
            add(tracks, events[i]);
    }
    tracks->left_over = tracks->events.count;
    return td_trace_check(tracks->trace, 0, err);
}

/* Waiting for twice what was left over keeps the sorting from growing with its square. */
bool td_tracks_advance(struct td_tracks *tracks, int64_t ts, struct td_error *err)
{
    return tracks->events.count < EVENTS_PER_WRITE + 2 * tracks->left_over ||
           write_before(tracks, ts, err);
}

bool td_tracks_finish(struct td_tracks *tracks, struct td_error *err)
{
    if (!write_before(tracks, INT64_MAX, err))
        return false;
    td_counters_finish(tracks->counters);
    td_heap_release(tracks->trace->heap, tracks->events.items);
    return true;
}
