/* Reads the events of one chunk. Safe on any thread. */
#ifndef TD_TRACE_EVENT_EVENT_H
#define TD_TRACE_EVENT_EVENT_H

#include "codec/core/scratch.h"

struct td_json_argument {
    struct td_bytes name, value;
};

/* A text has no value if its member is absent. Numbers and strings are both kept as spelled. */
struct td_json_event {
    int64_t ts, dur;                /* ns; TD_NULL if absent, negative or out of range */
    char phase;                     /* 0 unless it is one character */
    char reach;                     /* of an instant: 't', 'p', 'g' or 0 */
    bool id_is_local, id_is_global; /* neither for a plain `id` */
    struct td_bytes name, category, pid, tid, id, scope;
    const struct td_json_argument *arguments; /* those that are no object or array */
    size_t argument_count;
};

struct td_json_events {
    int64_t origin; /* is added to each `ts` */
    void (*take)(void *context, const struct td_json_event *event);
    void *context;
};

/* What the events point to is in the scratch arena. The members that are not read are counted. */
bool td_json_events_read(struct td_bytes chunk, struct td_json_events reader,
                         struct td_scratch *scratch, struct td_error *err);

#endif
