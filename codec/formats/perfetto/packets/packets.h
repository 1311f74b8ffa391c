/* The packets of a Perfetto trace, as its readers get them: by kind, in the file's order, with
 * their time on the trace's timeline and with what their sequence said before them.
 *
 * A sequence is the packets of one writer. To save room a writer states defaults and interns
 * names, and its later packets refer to that incremental state until it is cleared.
 *
 * Nothing is kept for a single packet: each walk reads the packets' headers again. All bytes lie in
 * `trace->file`, and last until the last reader returns. What takes a const pointer is safe on any
 * thread. */
#ifndef TD_PERFETTO_PACKETS_H
#define TD_PERFETTO_PACKETS_H

#include "codec/core/trace.h"
#include "codec/formats/perfetto/packets/clocks.h"
#include "codec/formats/perfetto/packets/kinds.h"

struct td_packets;

struct td_packet {
    uint32_t kind;         /* enum td_packet_kind, or a number that we have no name for */
    struct td_bytes body;  /* the message of that kind */
    struct td_bytes whole; /* the TracePacket */
    int64_t ts;            /* on the timeline; TD_NULL if the packet states none */
    uint32_t clock;        /* that the packet's own times are on, for td_packets_time */
    uint32_t sequence;
    int32_t pid;              /* of the writer, as the service saw it; 0 if not stated */
    uint32_t state;           /* names the incremental state; unique in the trace, never 0 */
    bool state_is_whole;      /* it was cleared, and nothing was lost since */
    struct td_bytes defaults; /* the TracePacketDefaults in force; empty if there are none */
    bool follows_loss;        /* a gap, or another recording, began since the last one visited */
};

/* The first pass, over whole packets that are not compressed. NULL on failure. */
struct td_packets *td_packets_index(struct td_trace *trace, struct td_bytes file, uint32_t machine,
                                    struct td_error *err);

uint64_t td_packets_count(const struct td_packets *packets, enum td_packet_kind kind);

/* The bytes of all of them. */
uint64_t td_packets_size(const struct td_packets *packets);

typedef bool td_packet_visitor(void *context, const struct td_packet *packet, struct td_error *err);

/* Visits the packets of some kinds, and passes the trace's checkpoint on the way. It costs nothing
 * if there are none. A kind that was asked for counts as read; the reader adds to
 * `summary->events`.
 *
 * Left out, and counted here: packets of other machines, those that need incremental state that
 * was lost, and those whose time cannot be converted.
 *
 *     td_packets_each(packets, TD_KINDS(TD_PACKET_SYS_STATS, TD_PACKET_PROCESS_STATS), ...) */
bool td_packets_each(struct td_packets *packets, const uint32_t *kinds, td_packet_visitor *visit,
                     void *context, struct td_error *err);

#define TD_KINDS(...) ((const uint32_t[]){__VA_ARGS__, TD_KINDS_END})
#define TD_KINDS_END UINT32_MAX

/* The `iid` of an entry of any kind; 0 if it has none. */
uint64_t td_interned_id(struct td_bytes entry);

/* The entry with that `iid` in field number `field` of InternedData, as a whole message, for a
 * packet's `state`. No value (`data` is NULL) if there is none. Also after the walk. */
struct td_bytes td_packets_interned(const struct td_packets *packets, uint32_t state,
                                    uint32_t field, uint64_t iid);

/* The text of such an entry, for those who ask at each event: its cost is bounded. */
struct td_bytes td_packets_interned_text(const struct td_packets *packets, uint32_t state,
                                         uint32_t field, uint64_t iid);

/* Moves a time from inside a packet to the timeline: `ns` is absolute, on an enum td_perfetto_clock
 * or a clock of `sequence`. TD_NULL if no snapshot allows it, which the caller counts. */
int64_t td_packets_time(const struct td_packets *packets, uint32_t sequence, uint32_t clock,
                        uint64_t ns);

/* The last reader: counts by name what no reader asked for. */
bool td_packets_count_unread(struct td_trace *trace, struct td_packets *packets,
                             struct td_error *err);

#endif
