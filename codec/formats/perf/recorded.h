/* How a profile was recorded: its row of table recording_config. One thread. */
#ifndef TD_PERF_RECORDED_H
#define TD_PERF_RECORDED_H

#include "codec/formats/perf/header.h"

/* The events must have their names. `arguments` is the stored command line, as valid UTF-8 and
 * ended by NULL, or NULL if there is none. Fails if the memory budget is spent. */
bool td_perf_write_config(struct td_trace *trace, const struct td_perf_header *header,
                          char *const *arguments, struct td_error *err);

#endif
