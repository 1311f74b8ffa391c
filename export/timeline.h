/* A trace in the Trace Event format, which Perfetto opens: docs/export.md, "The timeline".
 * One thread at a time per connection. */
#ifndef TD_EXPORT_TIMELINE_H
#define TD_EXPORT_TIMELINE_H

#include "store/timeline.h"

#include <stdio.h>

/* After td_timeline_open, streams it, one event a line. A failed write shows in ferror(out). */
bool td_timeline_write(PGconn *db, int64_t trace_id, struct td_time_range range, FILE *out,
                       struct td_error *err);

/* What is taken off every time of a trace with this extent. */
int64_t td_timeline_origin(int64_t start_ts, int64_t end_ts);

#endif
