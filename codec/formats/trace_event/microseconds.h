/* Times as Trace Event JSON spells them. Safe on any thread. */
#ifndef TD_TRACE_EVENT_MICROSECONDS_H
#define TD_TRACE_EVENT_MICROSECONDS_H

#include "base/bytes.h"

/* The nearest ns to "12.345" or "1.2e6", from the digits: a double would round the times of a clock
 * that counts from 1970. TD_NULL if the text is no number, is negative or is past TD_MAX_TIME. */
int64_t td_microseconds_parse(struct td_bytes text);

#endif
