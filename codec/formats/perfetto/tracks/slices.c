#include "codec/formats/perfetto/tracks/slices.h"

#include "codec/core/stated.h"
#include "codec/core/unpack.h"

enum {
    SCOPE_GLOBAL = 1,
    SCOPE_PROCESS,
};

/* Whom an event is about. */
struct place {
    td_track track; /* 0 for the thread's own */
    struct td_thread *thread;
    struct td_process *process;
};

static struct place place_of_track(struct td_track_slices *slices, uint64_t uuid, int64_t ts)
{
    const struct td_described_track *track = td_descriptors_track(slices->descriptors, uuid, ts);
    return track->is_counter ? (struct place){0}
                             : (struct place){track->track, track->thread, track->process};
}

static struct place place_of_thread(struct td_thread *thread)
{
    return (struct place){0, thread, thread->process};
}

static struct place place_of_writer(struct td_track_slices *slices,
                                    const struct td_track_reading *at)
{
    const struct td_track_writer *writer = at->writer;
    if (writer->thread)
        return place_of_thread(writer->thread);
    struct place usual = place_of_track(slices, writer->defaults->track_uuid, at->ts);
    if (usual.thread || !writer->thread_uuid || writer->describes_others)
        return usual;
    return place_of_track(slices, writer->thread_uuid, at->ts);
}

static struct place place_of(struct td_track_slices *slices, const struct td_track_reading *at)
{
    const Pb__LegacyEvent *legacy = at->event->legacy_event;
    bool has_pid = legacy && legacy->has_pid_override, has_tid = legacy && legacy->has_tid_override;
    bool asks_for_global = at->event->has_track_uuid && at->event->has_type && !has_pid && !has_tid;
    if (at->uuid || asks_for_global)
        return place_of_track(slices, at->uuid, at->ts);

    struct place place = place_of_writer(slices, at);
    if (!place.process && !at->event->has_type) /* it would pair with another thread's */
        place.track = 0;
    if (has_pid) {
        place = (struct place){0};
        if (legacy->pid_override > 0)
            place.process = td_stated_process(slices->trace->tasks, legacy->pid_override, at->ts);
        place.track = td_tracks_named(slices->tracks, place.process, 0, TD_NO_BYTES);
    }
    if (!has_tid)
        return place;
    if (!place.process)
        return (struct place){0};
    return place_of_thread(td_stated_thread(slices->trace->tasks, place.process->main->tid,
                                            legacy->tid_override, at->ts));
}

static void take_legacy_fields(struct td_phase_event *slice, const Pb__LegacyEvent *legacy)
{
    slice->phase = legacy->phase;
    if (__builtin_mul_overflow(legacy->duration_us, 1000, &slice->dur))
        slice->dur = INT64_MAX;
    if (!legacy->has_duration_us || legacy->duration_us == -1) /* Chrome's for an open one */
        slice->dur = TD_NULL;
    if (legacy->phase != 'R' && legacy->instant_event_scope == SCOPE_GLOBAL)
        slice->scope = 'g';
    if (legacy->phase != 'R' && legacy->instant_event_scope == SCOPE_PROCESS)
        slice->scope = 'p';
    slice->has_id = legacy->id_case != PB__LEGACY_EVENT__ID__NOT_SET;
    slice->id_is_local = legacy->id_case == PB__LEGACY_EVENT__ID_LOCAL_ID;
    slice->id = legacy->unscoped_id; /* all three share their place */
    slice->id_text = td_pb(legacy->id_scope);
}

static bool read_metadata(struct td_track_slices *slices, const struct td_track_reading *at,
                          struct place place, struct td_bytes what)
{
    struct td_bytes name = td_track_event_argument(at->event);
    if (place.thread && td_bytes_is(what, "thread_name"))
        td_tasks_name_thread(slices->trace->tasks, place.thread, name, TD_FROM_LOOKUP, at->ts);
    else if (place.process && td_bytes_is(what, "process_name"))
        td_describe_process(slices->trace, place.process, name, at->ts);
    else
        return false;
    return true;
}

static void count_unread_event(struct td_track_slices *slices, const Pb__TrackEvent *event,
                               int phase)
{
    struct td_tally *tally = &slices->trace->tally;
    if (phase > ' ' && phase <= '~')
        td_tally_printf(tally, TD_Q_SKIPPED_EVENTS, 1, "track event of phase %c", phase);
    else
        td_tally_printf(tally, TD_Q_SKIPPED_EVENTS, 1, "track event of type %d", event->type);
}

void td_track_slices_add(struct td_track_slices *slices, const struct td_track_reading *at,
                         struct td_track_writer *writer)
{
    static const char phases[] = {
        [TD_TRACK_EVENT_BEGIN] = 'B', [TD_TRACK_EVENT_END] = 'E', [TD_TRACK_EVENT_INSTANT] = 'i'};
    const Pb__TrackEvent *event = at->event;
    struct place place = place_of(slices, at);
    struct td_phase_event slice = {
        .phase = (uint32_t)event->type < sizeof phases ? phases[event->type] : 0,
        .ts = at->ts,
        .name = td_track_event_name(&slices->texts, writer->state, event),
        .category = td_track_event_categories(&slices->texts, writer->state, event),
        .thread = place.thread,
        .process = place.process,
        .track = place.track};
    if (event->legacy_event && event->legacy_event->has_phase)
        take_legacy_fields(&slice, event->legacy_event);
    if (!slice.name.data && slice.phase != 'E' && slice.phase != 'e')
        slice.name = td_str("[unknown]");
    if (slice.phase == 'M' && slice.name.data && read_metadata(slices, at, place, slice.name))
        return;

    td_track track = slices->writers ? td_tracks_of_event(slices->tracks, &slice) : 0;
    if (track)
        td_track_writers_use(slices->writers, slices->tracks, writer, track, at->ts);
    if (!td_tracks_phase(slices->tracks, &slice))
        count_unread_event(slices, event, slice.phase);
}
