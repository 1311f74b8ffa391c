/* The fields of tracepoint samples, decoded by the formats in the file's own tracing data.
 *
 * Borrows from the file. Belongs to the trace's thread. */
#ifndef TD_PERF_TRACEPOINTS_H
#define TD_PERF_TRACEPOINTS_H

#include "codec/formats/ftrace/format.h"
#include "codec/formats/perf/sample.h"

struct td_perf_tracepoints {
    struct td_trace *trace;
    struct td_map formats; /* by id */
};

/* Reads the header's tracing data, if it has any, and stores the formats. */
bool td_perf_tracepoints_read(struct td_trace *trace, const struct td_perf_header *header,
                              struct td_perf_tracepoints *out, struct td_error *err);

/* Stores the fields of a sample; those that cannot be read are counted. */
void td_perf_tracepoints_add(struct td_perf_tracepoints *tracepoints,
                             const struct td_perf_sample *sample, int64_t sample_id, int64_t ts);

#endif
