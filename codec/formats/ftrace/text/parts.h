/* Finds the ftrace text and the process listings in a text file or a systrace web page. */
#ifndef TD_TEXT_PARTS_H
#define TD_TEXT_PARTS_H

#include "codec/core/trace.h"

/* Each is a run of whole lines, borrowed from the file. */
struct td_text_parts {
    TD_VEC(struct td_bytes) events;
    TD_VEC(struct td_bytes) listings;
};

/* From the header or the first event on. No value if binary data or the end comes first. */
struct td_bytes td_text_find_start(struct td_bytes text);

/* Whatever is in neither kind of part, and is not a banner or a page's viewer, is counted. */
bool td_text_parts_find(struct td_trace *trace, struct td_bytes file, struct td_text_parts *out,
                        struct td_error *err);

#endif
