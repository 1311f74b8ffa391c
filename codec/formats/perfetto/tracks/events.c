/* Two walks: the first takes the descriptors, and the second the events. */
#include "codec/formats/perfetto/tracks/events.h"

#include "base/wire.h"
#include "codec/core/unpack.h"
#include "codec/formats/perfetto/tracks/texts.h"
#include "codec/formats/perfetto/tracks/values.h"

#include <glib.h>

enum {
    TYPE_BEGIN = 1,
    TYPE_END,
    TYPE_INSTANT,
    TYPE_COUNTER,

    SCOPE_GLOBAL = 1,
    SCOPE_PROCESS,

    EVENTS_PER_STRETCH = 4096,
};

struct reader {
    struct td_trace *trace;
    struct td_packets *packets;
    struct td_scratch scratch; /* for one packet */
    struct td_tracks *tracks;
    struct td_descriptors *descriptors;
    struct td_track_writers writers;
    struct td_track_values values;
    struct td_track_texts texts;

    uint64_t events;          /* of this walk so far */
    TD_VEC(int64_t) earliest; /* by stretch of events: of any time from there on */
    bool must_keep_all;       /* a loss or an event's own time can reach back to any slice */
};

static bool has_own_time(struct td_bytes event)
{
    struct td_reader in = td_reader(event);
    for (struct td_field field; td_next_field(&in, &field);)
        if (field.tag == TD_TAG(1, VARINT) || field.tag == TD_TAG(16, VARINT))
            return true;
    return false;
}

static void note_time(struct reader *reader, const struct td_packet *packet)
{
    if (reader->events++ % EVENTS_PER_STRETCH == 0)
        TD_VEC_PUSH(reader->trace->heap, &reader->earliest) = TD_MAX_TIME;
    int64_t *earliest = &reader->earliest.items[reader->earliest.count - 1];
    *earliest = MIN(*earliest, packet->ts);
    reader->must_keep_all |= packet->ts == TD_NULL || has_own_time(packet->body);
}

static void *unpack(struct reader *reader, const ProtobufCMessageDescriptor *type,
                    const struct td_packet *packet, struct td_error *err)
{
    td_arena_reset(&reader->scratch.arena);
    return td_unpack_uncounted(&reader->scratch, type, packet->body, err);
}

static bool scan(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct reader *reader = context;
    reader->must_keep_all |= packet->follows_loss;
    if (packet->kind == TD_PACKET_TRACK_EVENT)
        note_time(reader, packet);
    if (packet->kind != TD_PACKET_TRACK_DESCRIPTOR)
        return true;
    const struct td_track_writer *writer = td_track_writers_follow(&reader->writers, packet, err);
    const Pb__TrackDescriptor *message =
        writer ? unpack(reader, &pb__track_descriptor__descriptor, packet, err) : NULL;
    if (message)
        td_descriptors_add(reader->descriptors, packet, message, writer->defaults->track_uuid);
    return message != NULL;
}

/* For times in microseconds on the monotonic clock, which is the timeline if no snapshot names
 * another. TD_NULL if there is no such time. */
static int64_t legacy_time(const struct reader *reader, const struct td_packet *packet, int64_t us)
{
    if (us < 0 || us > TD_MAX_TIME / 1000)
        return TD_NULL;
    if (!td_packets_count(reader->packets, TD_PACKET_CLOCK_SNAPSHOT))
        return us * 1000;
    return td_packets_time(reader->packets, packet->sequence, TD_PERFETTO_MONOTONIC,
                           (uint64_t)us * 1000);
}

static int64_t time_of(const struct reader *reader, const struct td_packet *packet,
                       struct td_track_writer *writer, const Pb__TrackEvent *event)
{
    int64_t *us = &writer->reference_us;
    if (event->has_timestamp_delta_us) {
        if (*us != TD_NULL && __builtin_add_overflow(*us, event->timestamp_delta_us, us))
            *us = TD_NULL;
        return legacy_time(reader, packet, *us);
    }
    return event->timestamp_absolute_us ? legacy_time(reader, packet, event->timestamp_absolute_us)
                                        : packet->ts;
}

static bool read_track_descriptor(struct reader *reader, const struct td_packet *packet,
                                  struct td_track_writer *writer, struct td_error *err)
{
    const Pb__TrackDescriptor *message =
        unpack(reader, &pb__track_descriptor__descriptor, packet, err);
    if (!message || !message->thread)
        return message != NULL;
    writer->describes_others = !writer->may_change_thread &&
                               (writer->describes_others || message->uuid != writer->thread_uuid);
    writer->may_change_thread = false;
    writer->thread_uuid = message->uuid;
    writer->thread = NULL;
    if (message->thread->has_reference_timestamp_us)
        writer->reference_us = message->thread->reference_timestamp_us;
    return true;
}

static bool read_thread_descriptor(struct reader *reader, const struct td_packet *packet,
                                   struct td_track_writer *writer, struct td_error *err)
{
    const Pb__ThreadDescriptor *message =
        unpack(reader, &pb__thread_descriptor__descriptor, packet, err);
    if (!message)
        return false;
    writer->reference_us = message->reference_timestamp_us;
    writer->thread_uuid = 0;
    writer->thread = NULL;
    if (!message->has_pid || !message->has_tid)
        return true;
    int64_t ts = MAX(MAX(packet->ts, legacy_time(reader, packet, writer->reference_us)), 0);
    writer->thread = td_tracks_thread(reader->tracks, message->pid, (int32_t)message->tid, ts);
    td_tasks_name_thread(reader->trace->tasks, writer->thread, td_pb(message->thread_name),
                         TD_FROM_LOOKUP, ts);
    return true;
}

/* The system's name for a process holds. */
static void name_process(struct reader *reader, struct td_process *process, struct td_bytes name,
                         int64_t ts)
{
    if (!process->name.size)
        td_tasks_name_process(reader->trace->tasks, process, name, ts);
}

static bool read_process_descriptor(struct reader *reader, const struct td_packet *packet,
                                    struct td_error *err)
{
    const Pb__ProcessDescriptor *message =
        unpack(reader, &pb__process_descriptor__descriptor, packet, err);
    int64_t ts = MAX(packet->ts, 0);
    if (message && message->has_pid)
        name_process(reader, td_tracks_process(reader->tracks, message->pid, ts),
                     td_descriptor_process_name(message), ts);
    return message != NULL;
}

/* Whom an event is about. */
struct place {
    td_track track; /* 0 for the thread's own */
    struct td_thread *thread;
    struct td_process *process;
};

static struct place place_of_track(struct reader *reader, uint64_t uuid, int64_t ts)
{
    const struct td_described_track *track = td_descriptors_track(reader->descriptors, uuid, ts);
    return track->is_counter ? (struct place){0}
                             : (struct place){track->track, track->thread, track->process};
}

static struct place place_of_thread(struct td_thread *thread)
{
    return (struct place){0, thread, thread->process};
}

static struct place place_of_writer(struct reader *reader, const struct td_track_reading *at)
{
    const struct td_track_writer *writer = at->writer;
    if (writer->thread)
        return place_of_thread(writer->thread);
    struct place usual = place_of_track(reader, writer->defaults->track_uuid, at->ts);
    if (usual.thread || !writer->thread_uuid || writer->describes_others)
        return usual;
    return place_of_track(reader, writer->thread_uuid, at->ts);
}

static struct place place_of(struct reader *reader, const struct td_track_reading *at)
{
    const Pb__LegacyEvent *legacy = at->event->legacy_event;
    bool has_pid = legacy && legacy->has_pid_override, has_tid = legacy && legacy->has_tid_override;
    bool asks_for_global = at->event->has_track_uuid && at->event->has_type && !has_pid && !has_tid;
    if (at->uuid || asks_for_global)
        return place_of_track(reader, at->uuid, at->ts);

    struct place place = place_of_writer(reader, at);
    if (!place.process && !at->event->has_type) /* it would pair with another thread's */
        place.track = 0;
    if (has_pid) {
        place = (struct place){0};
        if (legacy->pid_override > 0)
            place.process = td_tracks_process(reader->tracks, legacy->pid_override, at->ts);
        place.track = td_tracks_named(reader->tracks, place.process, 0, TD_NO_BYTES);
    }
    if (!has_tid)
        return place;
    if (!place.process)
        return (struct place){0};
    return place_of_thread(
        td_tracks_thread(reader->tracks, place.process->main->tid, legacy->tid_override, at->ts));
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

static bool read_metadata(struct reader *reader, const struct td_track_reading *at,
                          struct place place, struct td_bytes what)
{
    struct td_bytes name = td_track_event_argument(at->event);
    if (place.thread && td_bytes_is(what, "thread_name"))
        td_tasks_name_thread(reader->trace->tasks, place.thread, name, TD_FROM_LOOKUP, at->ts);
    else if (place.process && td_bytes_is(what, "process_name"))
        name_process(reader, place.process, name, at->ts);
    else
        return false;
    return true;
}

static void count_unread_event(struct reader *reader, const Pb__TrackEvent *event, int phase)
{
    char subject[TD_MAX_SUBJECT];
    if (phase > ' ' && phase <= '~')
        g_snprintf(subject, sizeof subject, "track event of phase %c", phase);
    else
        g_snprintf(subject, sizeof subject, "track event of type %d", event->type);
    td_trace_count(reader->trace, TD_Q_SKIPPED_EVENTS, subject, 1);
}

static void read_slice(struct reader *reader, const struct td_track_reading *at,
                       struct td_track_writer *writer)
{
    static const char phases[] = {[TYPE_BEGIN] = 'B', [TYPE_END] = 'E', [TYPE_INSTANT] = 'i'};
    const Pb__TrackEvent *event = at->event;
    struct place place = place_of(reader, at);
    struct td_phase_event slice = {
        .phase = (uint32_t)event->type < sizeof phases ? phases[event->type] : 0,
        .ts = at->ts,
        .name = td_track_event_name(&reader->texts, writer->state, event),
        .category = td_track_event_categories(&reader->texts, writer->state, event),
        .thread = place.thread,
        .process = place.process,
        .track = place.track};
    if (event->legacy_event && event->legacy_event->has_phase)
        take_legacy_fields(&slice, event->legacy_event);
    if (!slice.name.data && slice.phase != 'E' && slice.phase != 'e')
        slice.name = td_str("[unknown]");
    if (slice.phase == 'M' && slice.name.data && read_metadata(reader, at, place, slice.name))
        return;

    td_track track = reader->must_keep_all ? td_tracks_of_event(reader->tracks, &slice) : 0;
    if (track)
        td_track_writers_use(&reader->writers, reader->tracks, writer, track, at->ts);
    if (!td_tracks_phase(reader->tracks, &slice))
        count_unread_event(reader, event, slice.phase);
}

static void count_unread_fields(struct reader *reader, const Pb__TrackEvent *event)
{
    const struct {
        const char *subject;
        size_t count;
    } unread[] = {
        {"track event's arguments", event->n_debug_annotations},
        {"track event's flows", event->n_flow_ids + event->n_flow_ids_old +
                                    event->n_terminating_flow_ids +
                                    event->n_terminating_flow_ids_old +
                                    (event->legacy_event && event->legacy_event->has_bind_id)},
        {"track event's thread time",
         event->has_thread_time_delta_us || event->has_thread_time_absolute_us},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(unread); i++)
        if (unread[i].count)
            td_trace_count(reader->trace, TD_Q_SKIPPED_FIELDS, unread[i].subject, unread[i].count);
    td_count_unknown_fields(&reader->trace->tally, &event->base);
}

static bool read_event(struct reader *reader, const struct td_packet *packet,
                       struct td_track_writer *writer, struct td_error *err)
{
    if (!reader->must_keep_all && reader->events % EVENTS_PER_STRETCH == 0 &&
        !td_tracks_advance(reader->tracks,
                           reader->earliest.items[reader->events / EVENTS_PER_STRETCH], err))
        return false;
    reader->events++;
    const Pb__TrackEvent *event = unpack(reader, &pb__track_event__descriptor, packet, err);
    if (!event)
        return false;
    struct td_track_reading at = {packet, writer, event,
                                  event->has_track_uuid ? event->track_uuid
                                                        : writer->defaults->track_uuid,
                                  time_of(reader, packet, writer, event)};
    if (at.ts == TD_NULL) {
        td_trace_count(reader->trace, TD_Q_LOST_EVENTS, "track_event whose time is not known", 1);
        td_track_writer_note_loss(writer);
        return true;
    }
    reader->trace->summary->events++;
    count_unread_fields(reader, event);
    td_track_values_add_extra(&reader->values, &at);
    if (event->type == TYPE_COUNTER)
        td_track_values_add_own(&reader->values, &at);
    else
        read_slice(reader, &at, writer);
    return true;
}

static bool read_packet(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct reader *reader = context;
    struct td_track_writer *writer = td_track_writers_follow(&reader->writers, packet, err);
    if (!writer)
        return false;
    reader->trace->bytes_done += packet->whole.size;
    switch (packet->kind) {
    case TD_PACKET_TRACK_EVENT:
        return read_event(reader, packet, writer, err);
    case TD_PACKET_TRACK_DESCRIPTOR:
        return read_track_descriptor(reader, packet, writer, err);
    case TD_PACKET_THREAD_DESCRIPTOR:
        return read_thread_descriptor(reader, packet, writer, err);
    default:
        return read_process_descriptor(reader, packet, err);
    }
}

static bool walk(struct reader *reader, td_packet_visitor *visit, struct td_error *err)
{
    reader->events = 0;
    reader->writers = td_track_writers_make(reader->trace);
    return td_packets_each(reader->packets,
                           TD_KINDS(TD_PACKET_TRACK_EVENT, TD_PACKET_TRACK_DESCRIPTOR,
                                    TD_PACKET_THREAD_DESCRIPTOR, TD_PACKET_PROCESS_DESCRIPTOR),
                           visit, reader, err);
}

bool td_perfetto_read_tracks(struct td_trace *trace, struct td_packets *packets,
                             struct td_error *err)
{
    struct reader reader = {.trace = trace,
                            .packets = packets,
                            .scratch = td_scratch_make(trace),
                            .tracks = td_tracks_new(trace),
                            .texts = {.trace = trace, .packets = packets}};
    reader.descriptors = td_descriptors_new(trace, reader.tracks);
    reader.values = td_track_values_make(trace, reader.tracks, reader.descriptors);
    if (!walk(&reader, scan, err))
        return false;
    int64_t *earliest = reader.earliest.items;
    for (size_t i = reader.earliest.count; i > 1; i--)
        earliest[i - 2] = MIN(earliest[i - 2], earliest[i - 1]);
    if (!trace->is_survey && !walk(&reader, read_packet, err))
        return false;
    td_descriptors_finish(reader.descriptors);
    td_track_writers_finish(&reader.writers, reader.tracks);
    return td_tracks_finish(reader.tracks, err);
}
