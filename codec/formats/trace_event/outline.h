/* Finds where the values of a JSON file begin and end, without reading them, so that the events can
 * be cut into chunks. It checks only the punctuation between the values. Safe on any thread. */
#ifndef TD_TRACE_EVENT_OUTLINE_H
#define TD_TRACE_EVENT_OUTLINE_H

#include "base/bytes.h"

/* Each of these first passes over white space in `text`, which is what remains of the file. */

/* Takes `mark` if it comes next. */
bool td_outline_take_mark(struct td_bytes *text, const char *mark);

/* False if the file ends first: `value` is then all the rest. It is empty if punctuation came. */
bool td_outline_take_value(struct td_bytes *text, struct td_bytes *value);

/* Takes `"name":`, and gives the name without its quotes. If that fails because the file ends,
 * `text` is left empty. */
bool td_outline_take_name(struct td_bytes *text, struct td_bytes *name);

#endif
