#include "codec/metrics/profile_lines.h"

#include <glib.h>

#define LINE_COLUMNS(X)  \
    X(TEXT, event)       \
    X(TEXT, process)     \
    X(TEXT, library)     \
    X(TEXT, function)    \
    X(TEXT, source_file) \
    X(I32, line)         \
    X(I64, self_period)  \
    X(I64, total_period)
TD_TABLE(profile_line, TD_BUNDLES, LINE_COLUMNS);

enum {
    MOST_LINES = 1000, /* stored per event */
};

/* A function is in one file, but for the odd line of a macro; the first file seen stands. */
struct key {
    const struct td_call_label *function;
    int64_t line;
};

struct cost {
    struct td_line_visit first;
    struct td_weight self, total;
    uint64_t last_stack; /* the latest to be added to `total` */
};

struct td_profile_lines td_profile_lines_make(struct td_trace *trace)
{
    return (struct td_profile_lines){trace, td_dict_make(trace->heap, sizeof(struct cost))};
}

void td_profile_lines_add(struct td_profile_lines *lines, const struct td_line_visit *visit)
{
    struct key key = {visit->function, visit->line->line};
    struct td_weight weight = {.period = visit->period};
    bool added = false;
    struct cost *cost =
        td_dict_put(&lines->costs, td_bytes((const void *)&key, sizeof key), &added);
    if (added)
        cost->first = *visit;
    if (visit->is_leaf)
        td_weight_add(&cost->self, weight);
    if (cost->last_stack != visit->stack)
        td_weight_add(&cost->total, weight);
    cost->last_stack = visit->stack;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct cost *a = *(const struct cost *const *)left,
                      *b = *(const struct cost *const *)right;
    return a->total.period != b->total.period ? TD_COMPARE(b->total.period, a->total.period)
                                              : TD_COMPARE(td_dict_id(a), td_dict_id(b));
}

void td_profile_lines_write(struct td_profile_lines *lines)
{
    struct td_trace *trace = lines->trace;
    TD_VEC(const struct cost *) costs = {0};
    for (size_t i = 0; i < td_dict_count(&lines->costs); i++)
        TD_VEC_PUSH(trace->heap, &costs) = td_dict_at(&lines->costs, i);
    TD_VEC_SORT(&costs, heaviest_first);
    struct td_dict written = td_dict_make(trace->heap, sizeof(size_t)); /* by event */
    for (size_t i = 0; i < costs.count; i++) {
        const struct cost *cost = costs.items[i];
        const struct td_line_visit *at = &cost->first;
        if (++*(size_t *)td_dict_put(&written, at->process->event, NULL) <= MOST_LINES)
            TD_ADD_ROW(trace, profile_line, .event = at->process->event,
                       .process = at->process->process, .library = at->function->library,
                       .function = at->function->function, .source_file = at->line->file,
                       .line = at->line->line, .self_period = cost->self.period,
                       .total_period = cost->total.period);
    }
}
