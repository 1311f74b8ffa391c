#include "codec/model/app/rows/frame.h"

TD_TABLE(frame, TD_BLOCKS, TD_FRAME_COLUMNS);

struct td_frame_row td_frame_row_make(void)
{
#define NULL_CELL(type, name) .name = TD_NULL,
    return (struct td_frame_row){TD_FRAME_COLUMNS(NULL_CELL)};
#undef NULL_CELL
}

void td_frame_add_row(struct td_trace *trace, const struct td_frame_row *row)
{
    td_writer_add(&trace->writer, frame_table(), row);
}
