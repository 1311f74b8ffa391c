/* Follows each writer's incremental state through one walk over the packets. Two walks over the
 * same packets number the states alike. */
#ifndef TD_PERFETTO_SEQUENCES_H
#define TD_PERFETTO_SEQUENCES_H

#include "base/map.h"
#include "codec/formats/perfetto/packets/framing.h"

struct td_sequence {
    uint32_t state;
    bool is_whole; /* no packet since the state was cleared is missing */
    struct td_bytes defaults;
    uint32_t default_clock;
    uint32_t recording;  /* that its last packet was in */
    uint32_t gaps;       /* so far, between two of its packets */
    bool follows_gap;    /* its last packet does */
    bool is_interrupted; /* by a loss or a new recording; for the walk to clear */
};

struct td_sequences {
    struct td_map by_id;
    struct td_map scales; /* (scope, clock) to how packets state times on it */
    uint32_t last_state;
    uint32_t configs; /* each recording starts with one, and a file may be several end to end */
};

struct td_sequences td_sequences_make(struct td_heap *heap);
void td_sequences_free(struct td_sequences *sequences);

/* Applies a packet to its sequence, which is good until the next call. */
struct td_sequence *td_sequences_follow(struct td_sequences *sequences,
                                        const struct td_packet_header *header);

/* The packet's timestamp as absolute ns on `clock`; UINT64_MAX if it counts from a lost packet.
 * Call it once for each packet that has a timestamp. */
uint64_t td_sequences_time(struct td_sequences *sequences, const struct td_sequence *sequence,
                           const struct td_packet_header *header, uint32_t clock);

#endif
