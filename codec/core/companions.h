/* Files that belong to a trace and come in one archive with it. They are known by their names.
 *
 * Names and bytes are borrowed for as long as the trace is decoded. One thread. */
#ifndef TD_COMPANIONS_H
#define TD_COMPANIONS_H

#include "base/bytes.h"

enum td_companion_kind {
    TD_NO_COMPANION,
    TD_BUILD_ID_LIST,
    TD_PERF_PART, /* data.N, of `perf record --threads` */
    TD_JIT_MAP,   /* perf-PID.map */
    TD_JIT_DUMP,  /* jit-PID.dump */
};

struct td_companion {
    enum td_companion_kind kind;
    uint64_t number; /* the one in its name */
    struct td_bytes name, bytes;
    bool is_used; /* the decoder sets it; a trace with a file that nothing read is refused */
};

/* What a file of this name, without folders, would be. */
struct td_companion td_companion_named(struct td_bytes name);
bool td_is_companion(struct td_bytes name);

#endif
