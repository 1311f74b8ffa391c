/* The parts of a Trace Event file: an array of events, or an object that has one among its members.
 * They borrow from the file. The decoding thread only. */
#ifndef TD_TRACE_EVENT_DOCUMENT_H
#define TD_TRACE_EVENT_DOCUMENT_H

#include "codec/core/merge.h"
#include "codec/formats/trace_event/metadata.h"

struct td_json_document {
    td_chunks chunks;             /* whole events with commas between them */
    struct td_bytes system_trace; /* a JSON string as written; the file may end inside it */
    struct td_json_metadata metadata;
};

bool td_trace_event_recognise(struct td_bytes file);

/* Counts the other members, and marks the trace as unfinished if the file is cut off. */
bool td_json_document_read(struct td_trace *trace, struct td_bytes file,
                           struct td_json_document *out, struct td_error *err);

#endif
