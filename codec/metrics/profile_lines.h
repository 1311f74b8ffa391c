/* Table profile_line: what a profile's source lines cost.
 *
 * Everything lives on the trace's heap; labels and lines are borrowed. One thread. */
#ifndef TD_PROFILE_LINES_H
#define TD_PROFILE_LINES_H

#include "codec/core/symbol_source.h"
#include "codec/metrics/call_tree.h"

struct td_profile_lines {
    struct td_trace *trace;
    struct td_dict costs;
};

/* One frame of one stack. */
struct td_line_visit {
    const struct td_call_label *process, *function; /* equal ones have one address */
    const struct td_line *line;
    uint64_t stack; /* a number from 1 on, which all frames of a stack share */
    int64_t period;
    bool is_leaf;
};

struct td_profile_lines td_profile_lines_make(struct td_trace *trace);
void td_profile_lines_add(struct td_profile_lines *lines, const struct td_line_visit *visit);

/* Writes the heaviest of each event. Once. */
void td_profile_lines_write(struct td_profile_lines *lines);

#endif
