/* OpenHarmony's frames: what applications drew and the render service composed, and if in time. */
#ifndef TD_FRAMES_H
#define TD_FRAMES_H

#include "codec/model/app/startups.h"

/* `clock` is that of the markers' events. Application frames are also passed to `startups`. */
struct td_frames *td_frames_new(struct td_trace *trace, enum td_clock clock, struct td_turns *turns,
                                struct td_startups *startups);

/* These take every marker that has just begun. The first returns whether it was a frame's.
 * `pid` is the one in the marker. */
bool td_frames_begin(struct td_frames *frames, struct td_slice *slice, int32_t pid);
void td_frames_begin_async(struct td_frames *frames, struct td_slice *slice);

/* Writes the frames. Call it after td_slices_finish. */
void td_frames_finish(struct td_frames *frames);

#endif
