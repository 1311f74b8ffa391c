/* Tables process_memory and system_memory: polls of /proc. The decoding thread only. */
#ifndef TD_MEMORY_H
#define TD_MEMORY_H

#include "codec/core/tasks.h"

#define TD_PROCESS_MEMORY_COLUMNS(X) \
    X(I64, ts)                       \
    X(I64, ipid)                     \
    X(I64, vm_size_kb)               \
    X(I64, vm_rss_kb)                \
    X(I64, rss_anon_kb)              \
    X(I64, rss_file_kb)              \
    X(I64, rss_shmem_kb)             \
    X(I64, vm_swap_kb)               \
    X(I64, vm_locked_kb)             \
    X(I64, vm_hwm_kb)                \
    X(I32, oom_score_adj)            \
    X(I64, purgeable_kb)             \
    X(I64, purgeable_pinned_kb)      \
    X(I64, gl_pss_kb)                \
    X(I64, graph_pss_kb)

struct td_process_memory {
    TD_PROCESS_MEMORY_COLUMNS(TD_CELL)
};

/* Fills in `ipid`, and feeds the process's metrics. */
void td_memory_add_process(struct td_trace *trace, const struct td_process *process,
                           struct td_process_memory row);

/* Recorders number the first counters of /proc/meminfo alike, and from here on each in its way. */
enum {
    TD_MEMINFO_OWN = 34,
};

/* `own` names those from TD_MEMINFO_OWN on, and ends with NULL. Counters from a newer recorder are
 * kept under their number. */
void td_memory_add_meminfo(struct td_trace *trace, int64_t ts, uint32_t key, const char *const *own,
                           uint64_t value);

/* The same for /proc/vmstat. `own` is the name, in any case, if the recorder added it; or NULL. */
void td_memory_add_vmstat(struct td_trace *trace, int64_t ts, uint32_t key, const char *own,
                          uint64_t value);

void td_memory_add_system(struct td_trace *trace, int64_t ts, const char *source, const char *name,
                          uint64_t value);

#endif
