/* What each sequence of track events has said and lost so far. The decoding thread only. */
#ifndef TD_PERFETTO_WRITERS_H
#define TD_PERFETTO_WRITERS_H

#include "codec/core/scratch.h"
#include "codec/formats/perfetto/tracks/descriptors.h"

struct td_track_writer {
    uint32_t state;
    const uint8_t *stated_defaults;
    const Pb__TrackEventDefaults *defaults; /* never NULL */

    int64_t reference_us; /* what the next delta counts from; TD_NULL if that is not known */

    /* Where events go that name no track: to the thread that it has described, by either means. */
    uint64_t thread_uuid;
    bool describes_others;  /* and so that is in doubt */
    bool may_change_thread; /* it has described none in this state */
    struct td_thread *thread;

    uint32_t losses;
    bool has_lost_increments; /* since its state was cleared */
    int64_t resumed_ts;       /* of the first event after the last loss; TD_NULL until that comes */
};

struct td_track_writers {
    struct td_scratch kept;
    struct td_dict by_sequence;
    struct td_dict uses; /* of a track by a writer */
};

struct td_track_writers td_track_writers_make(struct td_trace *trace);

/* The packet's writer, brought up to that packet. NULL on failure. */
struct td_track_writer *td_track_writers_follow(struct td_track_writers *writers,
                                                const struct td_packet *packet,
                                                struct td_error *err);

void td_track_writer_note_loss(struct td_track_writer *writer);

/* Call it before each event of a slice. What a writer lost may have been on any track that it
 * uses, so the track hears of the losses since its last use. */
void td_track_writers_use(struct td_track_writers *writers, struct td_tracks *tracks,
                          struct td_track_writer *writer, td_track track, int64_t ts);

/* The same for the tracks that were not used again. */
void td_track_writers_finish(struct td_track_writers *writers, struct td_tracks *tracks);

#endif
