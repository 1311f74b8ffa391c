/* Finds the unwind rule for an address of a process. A file's tables are asked for by build id,
 * when a stack first passes through it.
 *
 * Only the trace's thread may read tables. While it does not, any thread may use what it has read,
 * so neither libdw nor the caches need a lock, and tables are read in the same order on any run. */
#ifndef TD_PERF_CODE_H
#define TD_PERF_CODE_H

#include "codec/formats/perf/maps.h"
#include "codec/symbols/unwind/walk.h"

struct td_perf_code {
    struct td_trace *trace;
    struct td_dict builds;   /* build id to its tables */
    struct td_map of_binary; /* the same by a binary's address, which is quicker */
    struct td_error error;   /* TD_OK unless the source of binaries has failed */
};

/* One process's code, with the maps as they are now. */
struct td_perf_code_view {
    struct td_perf_code *code;
    const struct td_space *process;
    const struct td_machine *machine;
    bool may_read;   /* if not, a rule that is not cached gives TD_RULE_NOT_READ */
    bool met_tables; /* set once some file has had them */
};

struct td_perf_code td_perf_code_make(struct td_trace *trace);
void td_perf_code_close(struct td_perf_code *code);

/* Borrows the view. */
struct td_unwind_process td_perf_code_process(struct td_perf_code_view *view);

#endif
