/* Which threads worked on an Android frame and when, by the markers that carry its token.
 * The decoding thread only. */
#ifndef TD_DRAWINGS_H
#define TD_DRAWINGS_H

#include "codec/model/turns.h"

struct td_drawing {
    struct td_turns *turns;
    bool has_token;        /* markers have one since Android 12 */
    struct td_span ui;     /* Choreographer#doFrame, or SurfaceFlinger's main thread */
    struct td_span render; /* from the first DrawFrames to the end of the last */
};

/* Takes every marker that has just begun. Returns the drawing if it was Choreographer#doFrame,
 * and otherwise NULL. Drawings never move. */
const struct td_drawing *td_drawings_begin(struct td_trace *trace, struct td_turns *turns,
                                           struct td_slice *slice);

/* NULL if no marker of the process had that token. */
const struct td_drawing *td_drawings_find(const struct td_trace *trace,
                                          const struct td_process *process, int64_t token);

/* Adds the time from `from` to `to` to `split`: the UI thread's until the render thread takes
 * over, and then that one's. The rest is not recorded, and so is all if `drawing` is NULL. */
void td_drawing_split(const struct td_drawing *drawing, int64_t from, int64_t to,
                      struct td_split *split);

#endif
