/* SurfaceFlinger's frame timeline into table `frame`: when each frame was expected, when it was
 * made, and SurfaceFlinger's verdict on it. The decoding thread only. */
#ifndef TD_FRAME_TIMELINE_H
#define TD_FRAME_TIMELINE_H

#include "codec/model/app/rows/frame.h"

/* The beginning of an expected or actual frame; of an application's, that of one layer. */
struct td_frame_start {
    int64_t ts, cookie;
    enum td_frame_kind kind;
    int32_t pid;
    int64_t token, display_token;
    bool is_actual;

    /* Of an actual frame. */
    uint32_t jank_type; /* Android's bits; 0 if not given */
    bool is_dropped;
    bool lacks_prediction, prediction_expired;
};

/* `began` is when the recording did, or 0 if that is unknown. */
struct td_frame_timeline *td_frame_timeline_new(struct td_trace *trace, int64_t began);

/* An end comes after the start that has its cookie. Times need be in no order. */
void td_frame_timeline_start(struct td_frame_timeline *timeline, struct td_frame_start start);
void td_frame_timeline_end(struct td_frame_timeline *timeline, int64_t cookie, int64_t ts);

/* Writes the frames. Call it after the trace's markers, which give their threads and waits. */
void td_frame_timeline_finish(struct td_frame_timeline *timeline);

#endif
