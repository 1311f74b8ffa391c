/* `perf record --threads` writes a folder: `data` has the header, and data.0, data.1 and so on
 * have the records of one buffer each, with a zstd stream of their own. This merges them by time.
 *
 * Lives on the trace's heap. One thread. */
#ifndef TD_PERF_PARTS_H
#define TD_PERF_PARTS_H

#include "codec/formats/perf/records.h"

struct td_perf_parts;

/* Takes the parts from the trace's companions. `main` walks the file `data`, and gets how the walk
 * of all ended, which is at once if a part is missing. */
struct td_perf_parts *td_perf_parts_open(struct td_perf_records *main);
void td_perf_parts_close(struct td_perf_parts *parts);

/* As td_perf_records_next. */
bool td_perf_parts_next(struct td_perf_parts *parts, struct td_perf_record *out);

#endif
