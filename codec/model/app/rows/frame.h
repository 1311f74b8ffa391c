/* Table `frame`, whichever system drew the frames. */
#ifndef TD_FRAME_ROWS_H
#define TD_FRAME_ROWS_H

#include "codec/core/trace.h"

/* Stored as these numbers. */
enum td_frame_kind {
    TD_FRAME_NOT_DRAWN,
    TD_FRAME_APP,
    TD_FRAME_RENDER,
};

#define TD_FRAME_COLUMNS(X)     \
    X(I64, ts)                  \
    X(I64, dur)                 \
    X(I64, itid)                \
    X(I64, ipid)                \
    X(I64, frame_id)            \
    X(I16, kind)                \
    X(I64, vsync_id)            \
    X(I64, expected_ts)         \
    X(I64, expected_dur)        \
    X(BOOL, jank)               \
    X(I64, gpu_dur)             \
    X(I64, render_frame_id)     \
    X(BOOL, out_of_step)        \
    X(BOOL, deadline_estimated) \
    X(BOOL, compositor_jank)    \
    X(BOOL, dropped)            \
    X(I64, jank_type)           \
    X(I32, layers)

struct td_frame_row {
    TD_FRAME_COLUMNS(TD_CELL)
};

/* Every column is NULL. */
struct td_frame_row td_frame_row_make(void);

void td_frame_add_row(struct td_trace *trace, const struct td_frame_row *row);

#endif
