/* The names of a recording's events, and table perf_event.
 *
 * Names borrow from the file or live on the trace's arena. One thread. */
#ifndef TD_PERF_EVENTS_H
#define TD_PERF_EVENTS_H

#include "codec/formats/perf/header.h"
#include "codec/model/stacks/samples.h"

/* Gives every event a name and a canonical name, and writes perf_event.
 * `pmu_names` maps an attr type to a td_bytes. */
bool td_perf_events_name(struct td_trace *trace, struct td_perf_header *header,
                         const struct td_map *pmu_names, struct td_error *err);

/* "cycles:upp" from "cycles" and an attr's flags. */
struct td_bytes td_perf_with_modifiers(struct td_arena *arena, struct td_bytes name,
                                       uint64_t flags);

/* The value of a key in simpleperf's table of facts; no value if it is absent. */
struct td_bytes td_perf_meta_info(const struct td_perf_header *header, const char *key);

/* "none", "fp", "dwarf" or "lbr". */
const char *td_perf_call_stack_mode(const struct td_perf_event *event);

/* Whether its periods are nanoseconds. */
bool td_perf_is_clock(const struct td_perf_event *event);

/* Whether it only carries maps and names, and never samples. */
bool td_perf_is_dummy(const struct td_perf_event *event);

#endif
