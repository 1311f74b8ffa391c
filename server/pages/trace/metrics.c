/* A trace's metrics: the leading ones, or with the parameter `metrics` all that match it. */
#include "server/pages/trace/sections.h"
#include "store/trace_metrics.h"

#include <inttypes.h>

enum {
    LEADING_METRICS = 30,
    METRICS_A_PAGE = 500,
};

static const char *say_value(GPtrArray *pool, const struct td_trace_metric *metric)
{
    static const struct {
        const char *status, *words;
    } absences[] = {{"unmatched", "not measured: nothing matched"},
                    {"pending", "not evaluated yet"},
                    {"expired", "not measured: its events were gone"},
                    {"failed", "failed"}};
    for (size_t i = 0; i < G_N_ELEMENTS(absences); i++)
        if (g_str_equal(metric->status, absences[i].status))
            return td_say(pool, "%s%s", absences[i].words, td_say_after(pool, ": ", metric->error));
    const char *unit = td_say_escaped(pool, metric->unit ? metric->unit : "");
    const char *least = td_say_amount(pool, metric->least, unit);
    if (metric->least == metric->greatest)
        return least;
    return td_say(pool, "%s to %s (%" PRId64 " values)", least,
                  td_say_amount(pool, metric->greatest, unit), metric->values);
}

/* Among runs like the trace's latest. */
static const char *say_linked_name(const struct td_trace_page *page, const char *name)
{
    struct td_history_target target = {.metric = name};
    if (page->runs->len) {
        const struct td_trace_run *run = &g_array_index(page->runs, struct td_trace_run, 0);
        target.branch = run->branch;
        target.build = run->build;
        target.scenario = run->scenario ? run->scenario : "";
        target.model = run->model ? run->model : "";
    }
    return td_say_metric_link(page->pool, page->request, target);
}

/* Returns how many match, listed or not. */
static int64_t add_table(const struct td_trace_page *page, const GArray *metrics)
{
    if (!metrics->len)
        return 0;
    GPtrArray *cells = td_outline_add_table(page->outline, TD_ROW("Kind", "Metric", "Value"));
    for (guint i = 0; i < metrics->len; i++) {
        const struct td_trace_metric *metric = &g_array_index(metrics, struct td_trace_metric, i);
        td_add_cells(cells,
                     TD_ROW(td_say_escaped(page->pool, metric->source),
                            say_linked_name(page, metric->name), say_value(page->pool, metric)));
    }
    return g_array_index(metrics, struct td_trace_metric, 0).total;
}

static void add_search_form(const struct td_trace_page *page, const char *text)
{
    const char *path = td_say(page->pool, "traces/%" PRId64, page->trace_id);
    td_outline_add_html(page->outline,
                        td_search_form(page->pool, page->request, path, "metrics", "Metric", text));
}

static const char *say_search_link(const struct td_trace_page *page, const char *text,
                                   uint64_t first, const char *phrase)
{
    const char *const *parameters =
        TD_ROW("metrics", text, "skip", td_say(page->pool, "%" PRIu64, first));
    return td_say_link(page->pool, td_trace_address(page, "", "", parameters), phrase);
}

static bool has_lost_overflow(const struct td_trace_page *page)
{
    return page->facts.is_expired && page->facts.overflow_metrics;
}

static void tell_of_lost_overflow(const struct td_trace_page *page)
{
    if (has_lost_overflow(page))
        td_outline_add_line(page->outline,
                            td_say(page->pool, "Up to %s expired, and only a reload gives them.",
                                   td_say_count(page->pool, (size_t)page->facts.overflow_metrics,
                                                "lighter metric")));
}

bool td_add_trace_metrics(const struct td_trace_page *page, struct td_error *err)
{
    g_autoptr(GArray) metrics = td_select_leading_metrics(&page->scope, LEADING_METRICS, err);
    if (!metrics)
        return false;
    td_outline_add_heading(page->outline, "Metrics");
    int64_t total = add_table(page, metrics);
    if (!has_lost_overflow(page))
        total += page->facts.overflow_metrics;
    if (!total)
        td_outline_add_line(page->outline, "Nothing that it recorded gives a metric.");
    if (total > metrics->len) {
        const char *all = td_say(page->pool, "all %" PRId64 " metrics", total);
        td_outline_add_line(page->outline, td_say(page->pool, "These are %u. See %s.", metrics->len,
                                                  say_search_link(page, "", 0, all)));
        add_search_form(page, "");
    }
    tell_of_lost_overflow(page);
    return true;
}

bool td_add_trace_metric_search(const struct td_trace_page *page, struct td_error *err)
{
    GPtrArray *pool = page->pool;
    const char *text = td_request_parameter(page->request, "metrics");
    int64_t skipped;
    if (!td_request_skipped(page->request, &skipped, err))
        return false;
    uint64_t first = (uint64_t)skipped;
    g_autoptr(GArray) metrics =
        td_search_trace_metrics(&page->scope, text, first, METRICS_A_PAGE, err);
    if (!metrics)
        return false;
    td_outline_add_line(
        page->outline, td_say_trace_link(pool, page->request, page->trace_id, "Back to the trace"));
    add_search_form(page, text);
    uint64_t total = (uint64_t)add_table(page, metrics), end = first + metrics->len;
    const char *next = end < total ? say_search_link(page, text, end, "Next") : "";
    td_outline_add_line(
        page->outline, total ? td_say(pool, "Metrics %" PRIu64 " to %" PRIu64 " of %" PRIu64 ". %s",
                                      first + 1, end, total, next)
                             : "No metric matches.");
    tell_of_lost_overflow(page);
    return true;
}
