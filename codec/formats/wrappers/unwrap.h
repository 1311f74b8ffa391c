/* Takes the wrappers off a trace, within the trace's limits. */
#ifndef TD_UNWRAP_H
#define TD_UNWRAP_H

#include "codec/core/trace.h"

typedef bool td_file_decoder(struct td_trace *trace, struct td_bytes file, struct td_error *err);

/* Calls `decode` on the content of `file`, which is `file` itself unless it is wrapped. Unwrapped
 * content is spooled to disk and is `trace->file` meanwhile, so offsets in messages count in it.
 * The other files of an archive are `trace->companions` meanwhile. */
bool td_unwrap(struct td_trace *trace, struct td_bytes file, td_file_decoder *decode,
               struct td_error *err);

#endif
