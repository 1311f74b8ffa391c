/* Slices and counters that programs put on tracks, as Perfetto's track events and Trace Event JSON
 * do. Unlike markers these come in any order, so they are kept, at 40 bytes each, until
 * they can be sorted, paired and written. Text is copied. Times are within 0..TD_MAX_TIME.
 *
 * A slice nests only with those of its track. On a thread's own track it is a marker or an instant.
 * On any other it is async and has no thread. The decoding thread only. */
#ifndef TD_TRACKS_H
#define TD_TRACKS_H

#include "codec/model/slices.h"

typedef uint32_t td_track; /* 0 is none */

struct td_tracks *td_tracks_new(struct td_trace *trace);

/* The thread's own track has id 0. Other writers in its process may have tracks of their own for
 * it. */
td_track td_tracks_of_thread(struct td_tracks *tracks, const struct td_thread *thread, uint64_t id);

/* The track of no thread that has this id and process, which may be NULL. Its slices get the id as
 * their cookie, and its first `name`, if there is one, in place of their category. */
td_track td_tracks_named(struct td_tracks *tracks, const struct td_process *process, uint64_t id,
                         struct td_bytes name);

/* An event as the Trace Event format has it. */
struct td_phase_event {
    /* B, E, X, i, I and R go on the thread's track; b, e, n, S and F on that of their id. An end
     * closes the innermost slice of its name, or of any if it has none. */
    int phase;
    int64_t ts;
    int64_t dur; /* of X; TD_NULL if it did not end */
    struct td_bytes name, category;
    struct td_bytes args;     /* optional: stored in place of the category */
    enum td_category nesting; /* optional: for a thread's slice, one below TD_SLICE_ASYNC */

    const struct td_thread *thread;   /* may be NULL */
    const struct td_process *process; /* may be NULL */
    td_track track;                   /* optional: in place of the thread's */
    char scope;                       /* of an instant: 'p' for the process, 'g' for all */

    bool has_id;
    bool id_is_local; /* to the process */
    uint64_t id;
    struct td_bytes id_text; /* optional: its scope, or an id that is no number */
};

/* False for any other phase, which the caller counts. An event that lacks what its phase needs is
 * counted here. */
bool td_tracks_phase(struct td_tracks *tracks, const struct td_phase_event *event);

/* The track that it would go on; 0 if there is none. */
td_track td_tracks_of_event(struct td_tracks *tracks, const struct td_phase_event *event);

/* Ends may have been lost at `ts`: slices that are open then get no duration. Among events of one
 * time, the order of the calls counts. */
void td_tracks_lose(struct td_tracks *tracks, td_track track, int64_t ts);

/* `process` may be NULL. `id` keeps counters of one name and process apart. */
td_track td_tracks_counter(struct td_tracks *tracks, const struct td_process *process,
                           struct td_bytes name, uint64_t id);

/* A counter of what a thread has used since its birth. Its level tells the thread's age rather than
 * the recording's work, so it gives no metrics. */
td_track td_tracks_thread_clock(struct td_tracks *tracks, const struct td_process *process,
                                struct td_bytes name, uint64_t id);

void td_tracks_set(struct td_tracks *tracks, td_track counter, int64_t ts, int64_t value);

/* What td_decimal_value refuses is counted. */
void td_tracks_set_decimal(struct td_tracks *tracks, td_track counter, int64_t ts,
                           struct td_bytes decimal);

/* Optional, to save memory: nothing to come is earlier than `ts`. Once many events are kept, it
 * writes those of each track up to the last moment when that had no open slice. */
bool td_tracks_advance(struct td_tracks *tracks, int64_t ts, struct td_error *err);

bool td_tracks_finish(struct td_tracks *tracks, struct td_error *err);

#endif
