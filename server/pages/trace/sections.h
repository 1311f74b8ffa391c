/* The parts of a trace's page. Each appends passages to its outline. */
#ifndef TD_SERVER_TRACE_SECTIONS_H
#define TD_SERVER_TRACE_SECTIONS_H

#include "server/pages/frame.h"
#include "store/trace_facts.h"

struct td_trace_page {
    const struct td_request *request;
    struct td_outline *outline;
    GPtrArray *pool; /* the outline's */
    int64_t trace_id;
    struct td_trace_scope scope;
    struct td_trace_facts facts;
    GArray *runs;      /* the latest, of struct td_trace_run */
    bool has_timeline; /* that can be read now */
};

typedef bool td_trace_section(const struct td_trace_page *page, struct td_error *err);

td_trace_section td_add_trace_actions, td_add_trace_quality;
td_trace_section td_add_trace_labels, td_add_trace_verdicts;
td_trace_section td_add_trace_spans, td_add_trace_metrics;

/* All metrics, a page at a time, in place of the other sections. */
td_trace_section td_add_trace_metric_search;

/* Outside any transaction. */
td_trace_section td_add_trace_profile;

/* The address of "traces/ID" and `rest`, with `prefix` before it. */
const char *td_trace_address(const struct td_trace_page *page, const char *prefix, const char *rest,
                             const char *const *parameters);

/* "build 42 · scenario scroll · model phone" */
const char *td_say_run_labels(GPtrArray *pool, const struct td_trace_run *run);

/* A phrase that opens Perfetto at this time, if that can be done, and is otherwise plain. */
const char *td_say_perfetto_link(const struct td_trace_page *page, int64_t ts, int64_t dur,
                                 const char *phrase);

#endif
