/* How packets lie in a file, and the fields that any of them may have. */
#ifndef TD_PERFETTO_FRAMING_H
#define TD_PERFETTO_FRAMING_H

#include "base/wire.h"
#include "codec/core/trace.h"
#include "codec/formats/perfetto/packets/kinds.h"

#include <glib.h>

struct td_packet_header {
    struct td_bytes whole;
    uint32_t kind;
    struct td_bytes body;
    uint32_t bodies; /* one at most, from a writer that keeps to the format */
    bool has_timestamp;
    uint64_t timestamp;
    uint32_t clock, sequence, machine;
    int32_t pid;
    bool clears_state, needs_state, follows_drop, is_first;
    struct td_bytes defaults;
    bool has_interned;
};

enum {
    TD_MAX_KIND_NAME = 48,
    TD_TAG_PACKET = TD_TAG(1, BYTES),
    TD_TAG_INTERNED = TD_TAG(12, BYTES),
    TD_TAG_CLOCK = TD_TAG(58, VARINT), /* of a packet, and of its defaults */
};

/* False at the end, and on broken input, which sets in->failed. */
bool td_framing_next(struct td_reader *in, struct td_packet_header *header);

/* Whether what follows the last whole packet is the start of another, or only zeros. */
bool td_framing_is_cut(struct td_bytes rest);

/* The format has no magic number, so this goes by the first packets. */
bool td_perfetto_recognise(struct td_bytes file);

/* Reports the packet that begins at `start` as broken, and returns false. */
bool td_framing_fail(const struct td_trace *trace, const uint8_t *start, struct td_error *err);

/* Passes the trace's checkpoint if `at` is far enough beyond `*checked`. On the trace's thread. */
bool td_framing_check(struct td_trace *trace, const uint8_t *at, const uint8_t **checked,
                      struct td_error *err);

/* In lower case; "field N" if we have no name for it. */
const char *td_packet_kind_name(uint32_t kind, char name[static TD_MAX_KIND_NAME]);

#endif
