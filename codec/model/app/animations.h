/* Table `animation`: how soon after the user's input an animation began, and its frame rate. */
#ifndef TD_ANIMATIONS_H
#define TD_ANIMATIONS_H

#include "codec/model/slices.h"

/* `clock` is that of the markers' events. */
struct td_animations *td_animations_new(struct td_trace *trace, enum td_clock clock,
                                        const struct td_slices *slices);

/* These take every marker that has just begun. The first returns whether it was one of theirs. */
bool td_animations_begin(struct td_animations *animations, struct td_slice *slice);
void td_animations_begin_async(struct td_animations *animations, struct td_slice *slice);

/* A clock-sync marker has given the time of day at `ts`. */
void td_animations_sync(struct td_animations *animations, int64_t ts, int64_t realtime_ms);

/* Writes the rows and their metrics. Call it after td_slices_finish. */
void td_animations_finish(struct td_animations *animations);

#endif
