/* The parts of a memory poll that are about shared and graphics memory. Their sizes are bytes. */
#ifndef TD_BUFFERS_H
#define TD_BUFFERS_H

#include "codec/core/trace.h"

#include <memory.pb-c.h>

/* `only_pid` is the process that the plugin was given; 0 if it was given none or several. */
void td_buffers_write(struct td_trace *trace, int64_t ts, const Pb__MemoryData *data,
                      int32_t only_pid);

#endif
