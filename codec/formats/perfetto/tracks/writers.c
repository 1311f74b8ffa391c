#include "codec/formats/perfetto/tracks/writers.h"

#include "codec/core/unpack.h"

struct use {
    const struct td_track_writer *writer;
    td_track track;
    uint32_t losses; /* the writer's, at the last use */
    int64_t ts;
};

struct td_track_writers td_track_writers_make(struct td_trace *trace)
{
    return (struct td_track_writers){td_scratch_make(trace),
                                     td_dict_make(trace->heap, sizeof(struct td_track_writer)),
                                     td_dict_make(trace->heap, sizeof(struct use))};
}

void td_track_writer_note_loss(struct td_track_writer *writer)
{
    writer->losses++;
    writer->has_lost_increments = true;
    writer->resumed_ts = TD_NULL;
}

static bool take_defaults(struct td_track_writers *writers, struct td_track_writer *writer,
                          struct td_bytes stated, struct td_error *err)
{
    static const Pb__TrackEventDefaults none = PB__TRACK_EVENT_DEFAULTS__INIT;
    writer->stated_defaults = stated.data;
    writer->defaults = &none;
    if (!stated.size)
        return true;
    const Pb__TrackPacketDefaults *all =
        td_unpack_uncounted(&writers->kept, &pb__track_packet_defaults__descriptor, stated, err);
    if (all && all->track_event_defaults)
        writer->defaults = all->track_event_defaults;
    return all != NULL;
}

struct td_track_writer *td_track_writers_follow(struct td_track_writers *writers,
                                                const struct td_packet *packet,
                                                struct td_error *err)
{
    struct td_track_writer *writer = td_dict_put(
        &writers->by_sequence, td_bytes(&packet->sequence, sizeof packet->sequence), NULL);
    if (packet->follows_loss)
        td_track_writer_note_loss(writer);
    if (packet->follows_loss || packet->state != writer->state)
        writer->reference_us = TD_NULL;
    if (packet->state != writer->state) {
        writer->has_lost_increments &= !packet->state_is_whole;
        writer->may_change_thread = true;
    }
    writer->state = packet->state;
    bool is_current = writer->defaults && writer->stated_defaults == packet->defaults.data;
    return is_current || take_defaults(writers, writer, packet->defaults, err) ? writer : NULL;
}

/* Events can carry any time, so neither side of the gap is sure to be inside a slice that spans it.
 */
static void tell_of_losses(struct td_tracks *tracks, const struct use *use)
{
    if (use->losses == use->writer->losses)
        return;
    if (use->ts != TD_NULL)
        td_tracks_lose(tracks, use->track, use->ts);
    if (use->writer->resumed_ts != TD_NULL)
        td_tracks_lose(tracks, use->track, use->writer->resumed_ts);
}

void td_track_writers_use(struct td_track_writers *writers, struct td_tracks *tracks,
                          struct td_track_writer *writer, td_track track, int64_t ts)
{
    if (writer->resumed_ts == TD_NULL)
        writer->resumed_ts = ts;
    uint32_t key[] = {td_dict_id(writer), track};
    struct use *use = td_dict_put(&writers->uses, td_bytes(key, sizeof key), NULL);
    if (!use->writer)
        *use = (struct use){writer, track, 0, TD_NULL};
    tell_of_losses(tracks, use);
    use->losses = writer->losses;
    use->ts = ts;
}

void td_track_writers_finish(struct td_track_writers *writers, struct td_tracks *tracks)
{
    for (size_t i = 0; i < td_dict_count(&writers->uses); i++)
        tell_of_losses(tracks, td_dict_at(&writers->uses, i));
}
