/* OpenHarmony's start-ups: the phases from a touch to an application's first frame on the screen.
 */
#ifndef TD_STARTUPS_H
#define TD_STARTUPS_H

#include "codec/model/turns.h"

struct td_startups *td_startups_new(struct td_trace *trace, struct td_turns *turns);

/* Takes every marker that has just begun. */
void td_startups_begin(struct td_startups *startups, const struct td_slice *slice);

/* Takes every application frame, in any order, with the render frame that consumed it. */
void td_startups_add_frame(struct td_startups *startups, const struct td_process *process,
                           struct td_span app, struct td_span render);

/* Writes all rows. Call it after the last frame. */
void td_startups_finish(struct td_startups *startups);

#endif
