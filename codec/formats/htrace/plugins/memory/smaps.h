/* What the memory plugin reads from one process's /proc/PID/smaps. */
#ifndef TD_SMAPS_H
#define TD_SMAPS_H

#include "codec/core/scratch.h"
#include "codec/core/tasks.h"

#include <memory.pb-c.h>

/* Writes its mappings and their summary, if it has them. False if a mapping is broken. */
bool td_smaps_write(struct td_trace *trace, struct td_scratch *scratch, int64_t ts,
                    const struct td_process *process, const Pb__ProcessMemoryInfo *info,
                    struct td_error *err);

#endif
