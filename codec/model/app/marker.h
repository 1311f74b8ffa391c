/* The text that programs write to trace_marker, in OpenHarmony's older and newer grammar and in
 * Android's. Safe on any thread. */
#ifndef TD_MARKER_H
#define TD_MARKER_H

#include "base/bytes.h"

enum td_marker_kind {
    TD_MARKER_UNREADABLE,
    TD_MARKER_CLOCK_SYNC,
    TD_MARKER_BEGIN,
    TD_MARKER_END,
    TD_MARKER_ASYNC_BEGIN,
    TD_MARKER_ASYNC_END,
    TD_MARKER_INSTANT,
    TD_MARKER_COUNTER,
};

/* Borrows from the text. */
struct td_marker {
    enum td_marker_kind kind;
    int32_t pid;    /* 0 if not given */
    int64_t number; /* an async slice's cookie, a counter's value, or a sync's realtime_ts */
    struct td_bytes decimal; /* instead, a counter's value that is no int64_t: "59.5", "1e-3" */

    /* The name is `prefix` ("H:" or nothing) and `name` together. They are apart only where a
     * call-chain id, which differs in every call, was cut out between them. */
    struct td_bytes prefix, name;
    struct td_bytes track;          /* Android's named track; such slices pair by it, not by name */
    struct td_bytes level_and_tags; /* "M62" */
    struct td_bytes args;           /* what follows the level and tags */
};

struct td_marker td_marker_parse(struct td_bytes text);

/* Async slices and counters belong to a process; the others to the thread that wrote them. */
static inline bool td_marker_is_of_process(const struct td_marker *marker)
{
    return marker->kind == TD_MARKER_ASYNC_BEGIN || marker->kind == TD_MARKER_ASYNC_END ||
           marker->kind == TD_MARKER_COUNTER;
}

#endif
