/* The columns of a line of a text trace. Safe on any thread.
 *
 *     <comm>-<tid> (<tgid>) [<cpu>] <flags> <seconds>.<fraction>: <event>: <arguments>
 *
 * The tgid and the flags can be absent, and a comm can hold anything. */
#ifndef TD_TEXT_LINE_H
#define TD_TEXT_LINE_H

#include "base/bytes.h"

/* Borrows from the text. */
struct td_text_line {
    struct td_bytes comm; /* empty if the kernel has forgotten it */
    int32_t tid, tgid;    /* tgid is 0 if unknown */
    uint32_t cpu;
    bool in_interrupt; /* by its flags */
    int64_t ts;
    struct td_bytes event, arguments;
};

/* Takes the next line from `text`, trimmed. */
struct td_bytes td_text_line_take(struct td_bytes *text);

/* False if `text`, which must be trimmed, is no event. */
bool td_text_line_parse(struct td_bytes text, struct td_text_line *out);

/* The earliest time of the events among whole lines; TD_MAX_TIME if there are none. */
int64_t td_text_first_time(struct td_bytes lines);

#endif
