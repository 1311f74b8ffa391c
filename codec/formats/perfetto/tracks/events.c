/* Two walks: the first takes the descriptors, and the second the events. */
#include "codec/formats/perfetto/tracks/events.h"

#include "base/wire.h"
#include "codec/core/stated.h"
#include "codec/core/unpack.h"
#include "codec/formats/perfetto/tracks/slices.h"
#include "codec/formats/perfetto/tracks/values.h"

#include <glib.h>

enum {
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
    struct td_track_slices slices;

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
    writer->thread =
        td_stated_thread(reader->trace->tasks, message->pid, (int32_t)message->tid, ts);
    td_tasks_name_thread(reader->trace->tasks, writer->thread, td_pb(message->thread_name),
                         TD_FROM_LOOKUP, ts);
    return true;
}

static bool read_process_descriptor(struct reader *reader, const struct td_packet *packet,
                                    struct td_error *err)
{
    const Pb__ProcessDescriptor *message =
        unpack(reader, &pb__process_descriptor__descriptor, packet, err);
    int64_t ts = MAX(packet->ts, 0);
    if (message && message->has_pid)
        td_describe_process(reader->trace,
                            td_stated_process(reader->trace->tasks, message->pid, ts),
                            td_descriptor_process_name(message), ts);
    return message != NULL;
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
    if (event->type == TD_TRACK_EVENT_COUNTER)
        td_track_values_add_own(&reader->values, &at);
    else
        td_track_slices_add(&reader->slices, &at, writer);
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
                            .tracks = td_tracks_new(trace)};
    reader.descriptors = td_descriptors_new(trace, reader.tracks);
    reader.values = td_track_values_make(trace, reader.tracks, reader.descriptors);
    if (!walk(&reader, scan, err))
        return false;
    reader.slices =
        (struct td_track_slices){.trace = trace,
                                 .tracks = reader.tracks,
                                 .descriptors = reader.descriptors,
                                 .writers = reader.must_keep_all ? &reader.writers : NULL,
                                 .texts = {.trace = trace, .packets = packets}};
    int64_t *earliest = reader.earliest.items;
    for (size_t i = reader.earliest.count; i > 1; i--)
        earliest[i - 2] = MIN(earliest[i - 2], earliest[i - 1]);
    if (!trace->is_survey && !walk(&reader, read_packet, err))
        return false;
    td_descriptors_finish(reader.descriptors);
    td_track_writers_finish(&reader.writers, reader.tracks);
    return td_tracks_finish(reader.tracks, err);
}
