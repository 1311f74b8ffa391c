/* What the plugins that poll have in common. */
#ifndef TD_POLLS_H
#define TD_POLLS_H

#include "codec/formats/htrace/plugins/records.h"
#include "codec/model/totals.h"

/* The time in a message with tv_sec and tv_nsec, in ns; 0 if the message is absent. */
#define TD_TIME_OF(message) ((message) ? td_nanoseconds((message)->tv_sec, (message)->tv_nsec) : 0)

/* The same for a column. */
static inline int64_t td_time_or_null(uint64_t ns)
{
    return ns ? td_time_clamp(ns) : TD_NULL;
}

#endif
