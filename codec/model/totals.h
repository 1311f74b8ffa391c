/* Arithmetic on the running totals that polls report. Any argument may be TD_NULL. */
#ifndef TD_TOTALS_H
#define TD_TOTALS_H

#include "codec/core/table.h"

/* Unknown if the total fell, since it was then reset. */
static inline int64_t td_growth(int64_t before, int64_t now)
{
    return before >= 0 && now >= before ? now - before : TD_NULL;
}

/* Unknown if the clock did not advance, so that a rate never divides by zero. */
static inline int64_t td_interval(int64_t before, int64_t now)
{
    return now == before ? TD_NULL : td_growth(before, now);
}

static inline double td_percent(int64_t part, int64_t whole)
{
    return part >= 0 && whole > 0 ? 100.0 * (double)part / (double)whole : NAN;
}

#endif
