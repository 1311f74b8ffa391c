/* What a writer says of the whole recording, in a member beside `traceEvents`. The decoding thread
 * only. */
#ifndef TD_TRACE_EVENT_METADATA_H
#define TD_TRACE_EVENT_METADATA_H

#include "codec/model/buffer_losses.h"

struct td_json_metadata {
    int64_t origin; /* ns, to add to every time */
    struct td_buffer_losses losses;
};

bool td_json_metadata_is_named(struct td_bytes member);

/* Adds to `metadata`. `value` is the member's, and lies in the file. */
bool td_json_metadata_read(struct td_trace *trace, struct td_bytes value,
                           struct td_json_metadata *metadata, struct td_error *err);

/* Call it once the events are counted: their number gives the size of a loss. */
void td_json_metadata_count_losses(struct td_trace *trace, const struct td_json_metadata *metadata);

/* For a writer that says that its buffer was full, but not how much it lost. */
void td_json_note_full_buffer(struct td_trace *trace);

#endif
