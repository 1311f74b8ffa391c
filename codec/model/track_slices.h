/* Pairs and nests the events of one track, and writes its slices. For tracks.c. */
#ifndef TD_TRACK_SLICES_H
#define TD_TRACK_SLICES_H

#include "codec/model/slices.h"

enum td_track_event_kind {
    TD_TRACK_BEGIN,
    TD_TRACK_END,
    TD_TRACK_COMPLETE,
    TD_TRACK_INSTANT,
    TD_TRACK_LOSS,
    TD_TRACK_VALUE,
};

/* Text is a number in the dictionary of texts, where 0 is the empty one. */
struct td_track_event {
    int64_t ts;
    union {
        int64_t end_ts;
        int64_t value;
    };
    uint32_t track;
    uint32_t order; /* of arrival, among those that are kept */
    uint32_t name;  /* for a value, its digits if it is no int64_t */
    uint32_t args;
    uint32_t process; /* 1 + the index of its main thread; 0 if it has none */
    uint8_t kind;     /* enum td_track_event_kind */
    uint8_t category; /* enum td_category; 0 for the usual one */
    bool has_ended;   /* if not, `end_ts` is where it was given up. An end has ended a slice */
};

struct td_track_slices *td_track_slices_new(struct td_trace *trace, const struct td_dict *texts);

/* How many of a track's events, which are in time order, no event from `ts` on can affect. */
size_t td_track_slices_closed(struct td_track_slices *writer, struct td_track_event *events,
                              size_t count, int64_t ts);

/* `events` are in time order, and are changed. `thread` is NULL if the track is no thread's. */
bool td_track_slices_write(struct td_track_slices *writer, const struct td_thread *thread,
                           int64_t cookie, struct td_track_event *events, size_t count,
                           struct td_error *err);

#endif
