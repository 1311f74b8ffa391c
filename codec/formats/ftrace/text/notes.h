/* The lines of a text trace that are no events. Safe on any thread. */
#ifndef TD_TEXT_NOTES_H
#define TD_TEXT_NOTES_H

#include "codec/core/quality.h"

/* A line that tells of dropped events. */
struct td_text_loss {
    int64_t cpu; /* -1 if it does not say */
    int64_t count;
};

bool td_text_loss_parse(struct td_bytes line, struct td_text_loss *out);

/* Counts the line as unreadable, unless it is blank, a header, a tool's banner, or a frame of a
 * stack, which is counted once, as an event. */
void td_text_note_count(struct td_tally *tally, struct td_bytes line);

#endif
