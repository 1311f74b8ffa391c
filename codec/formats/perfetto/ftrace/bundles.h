/* Decodes bundles of kernel events, with what the first pass found. Safe on any thread. */
#ifndef TD_PERFETTO_BUNDLES_H
#define TD_PERFETTO_BUNDLES_H

#include "base/wire.h"
#include "codec/core/merge.h"
#include "codec/formats/perfetto/ftrace/event.h"
#include "codec/formats/perfetto/ftrace/lineage.h"
#include "codec/formats/perfetto/ftrace/recording.h"

enum {
    TD_BUNDLE_CPU = TD_TAG(1, VARINT),
    TD_BUNDLE_EVENT = TD_TAG(2, BYTES),
    TD_BUNDLE_LOST = TD_TAG(3, VARINT),
    TD_BUNDLE_COMPACT = TD_TAG(4, BYTES),
    TD_BUNDLE_CLOCK = TD_TAG(5, VARINT),
    TD_BUNDLE_CLOCK_READING = TD_TAG(6, VARINT),
    TD_BUNDLE_BOOT_READING = TD_TAG(7, VARINT),
    TD_BUNDLE_ERROR = TD_TAG(8, BYTES),
    TD_BUNDLE_LAST_READ = TD_TAG(9, VARINT), /* the next one's older form */
    TD_BUNDLE_PREVIOUS_END = TD_TAG(10, VARINT),
    TD_BUNDLE_DESCRIPTOR = TD_TAG(11, BYTES),
};

/* A flag of a bundle's td_chunk. */
enum {
    TD_AFTER_LOSS = 1,
};

/* The bundles from `start` on have this incremental state, and so are of one data source. */
struct td_bundle_stretch {
    const uint8_t *start;
    uint32_t state;
    uint8_t stream;
};

struct td_bundles {
    const struct td_trace *trace;
    const struct td_packets *packets;
    const struct td_kernel_recording *recording;
    struct td_event_kinds *kinds;
    struct td_lineage *lineage;
    TD_VEC(struct td_bundle_stretch) stretches;
    int64_t start, complete_from; /* on the events' clock; earlier events are left out */
};

/* For a td_event_source whose context is a td_bundles. */
bool td_bundle_decode(const void *context, const struct td_chunk *chunk, struct td_batch *batch,
                      struct td_error *err);
int32_t td_bundles_tgid(const void *context, int32_t tid, int64_t ts);

/* Reports it as damaged, and returns false. */
bool td_bundle_fail(const struct td_trace *trace, struct td_bytes bundle, struct td_error *err);

#endif
