/* The file that the hiebpf recorder writes: file calls, page faults and block requests. */
#ifndef TD_HIEBPF_H
#define TD_HIEBPF_H

#include "codec/core/trace.h"

/* `file` must be inside the trace's file. */
bool td_hiebpf_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err);

#endif
