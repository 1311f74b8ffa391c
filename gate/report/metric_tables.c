#include "gate/report/anchors.h"
#include "gate/report/links.h"
#include "gate/report/passages.h"
#include "gate/report/tables.h"

enum {
    MOST_UNFOLDED_METRICS = 100,
    MOST_PAGE_ROWS = 20000, /* of metrics that are not gated, over all scenarios */
};

/* A comment has little room, so there only the first failures lead anywhere. */
static const char *address_of(const struct td_outline *outline,
                              const struct td_metric_result *metric, guint row)
{
    GPtrArray *pool = outline->pool;
    if (outline->form != TD_OUTLINE_PAGE)
        return td_metric_fails(metric) && row < TD_EXAMPLE_ROWS
                   ? td_history_address(pool, outline->result, metric)
                   : NULL;
    bool has_plot = g_hash_table_contains(outline->plotted, metric);
    return td_say(pool, "#%s", (has_plot ? td_plot_anchor : td_metric_anchor)(pool, metric));
}

static void add_row(struct td_outline *outline, GPtrArray *cells,
                    const struct td_metric_result *metric, guint row)
{
    GPtrArray *pool = outline->pool;
    const struct td_figures *figures = td_deciding_figures(metric);
    const char *unit = metric->unit, *note = td_say_note(pool, metric);
    const char *mark = g_str_has_prefix(note, TD_QUOTE) ? ": " : "; "; /* before a reason, or not */
    const char *subject =
        td_say_link(pool, address_of(outline, metric, row), td_say_subject(pool, metric));
    const char *history =
        outline->form == TD_OUTLINE_PAGE ? td_say_history_link(pool, outline->result, metric) : "";
    td_add_cells(cells, TD_ROW(td_verdict_name(metric->verdict),
                               td_say(pool, "%s%s%s%s", subject, *note ? mark : "", note, history),
                               td_say_amount(pool, figures->baseline, unit),
                               td_say_amount(pool, figures->candidate, unit),
                               td_say_change(pool, figures->change, unit),
                               td_say_interval(pool, figures, unit),
                               td_say_detectable(pool, figures, unit)));
    td_outline_anchor_row(outline, td_metric_anchor(pool, metric));
}

void td_outline_add_metrics(struct td_outline *outline, const char *heading,
                            const GPtrArray *metrics, guint most)
{
    if (!metrics->len)
        return;
    if (heading)
        td_outline_add_heading(outline, heading);
    GPtrArray *cells =
        td_outline_add_table(outline, TD_ROW("Verdict", "Metric", "Baseline", "Candidate", "Change",
                                             "Interval", "Detectable"));
    td_outline_last(outline)->is_long = most == TD_LONG_ROWS;
    for (guint i = 0; i < MIN(metrics->len, most); i++)
        add_row(outline, cells, metrics->pdata[i], i);
    for (guint i = 0; i < MIN(metrics->len, TD_EXAMPLE_ROWS); i++)
        g_hash_table_add(outline->featured, metrics->pdata[i]);
    if (metrics->len > most)
        td_add_item(
            td_outline_add_list(outline),
            td_say(outline->pool, "Not listed: %s", td_say_tally(outline->pool, metrics, most)));
}

/* "slice_max/" of "slice_max/draw"; all of a name that has no slash. */
static const char *kind_of(GPtrArray *pool, const char *name)
{
    return td_say(pool, "%.*s", (int)strcspn(name, "/") + 1, name);
}

/* The name that the metrics share, or else a pattern as in a policy. */
static const char *say_kind(GPtrArray *pool, const char *kind, const GPtrArray *metrics)
{
    const char *name = td_metric_at(metrics, 0)->name;
    for (guint i = 1; i < metrics->len; i++)
        if (!g_str_equal(td_metric_at(metrics, i)->name, name))
            return td_say_quoted(pool, td_say(pool, "%s*", kind));
    return td_say_quoted(pool, name);
}

static int by_text(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
    return strcmp(a, b);
}

void td_outline_add_metric_kinds(struct td_outline *outline, const char *heading,
                                 const GPtrArray *metrics)
{
    if (!metrics->len)
        return;
    GPtrArray *pool = outline->pool;
    g_autoptr(GTree) kinds =
        g_tree_new_full(by_text, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < metrics->len; i++) {
        const char *kind = kind_of(pool, td_metric_at(metrics, i)->name);
        if (!g_tree_lookup(kinds, kind))
            g_tree_insert(kinds, (void *)kind, g_ptr_array_new());
        td_add_item(g_tree_lookup(kinds, kind), metrics->pdata[i]);
    }
    td_outline_add_heading(outline, heading);
    GPtrArray *cells = td_outline_add_table(outline, TD_ROW("Verdicts", "Metrics"));
    for (GTreeNode *node = g_tree_node_first(kinds); node; node = g_tree_node_next(node)) {
        const GPtrArray *members = g_tree_node_value(node);
        td_add_cells(cells, TD_ROW(td_say_tally(pool, members, 0),
                                   say_kind(pool, g_tree_node_key(node), members)));
    }
}

/* Each array is of struct td_metric_result. */
struct scenario {
    const char *name;
    GPtrArray *gated, *others, *plotted;
};

static void free_scenario(void *item)
{
    struct scenario *scenario = item;
    g_ptr_array_unref(scenario->gated);
    g_ptr_array_unref(scenario->others);
    g_ptr_array_unref(scenario->plotted);
    g_free(scenario);
}

/* In the order of their worst metrics. Equal texts of a result have one address. */
static GPtrArray *scenarios_of(const GPtrArray *metrics, const GPtrArray *plotted)
{
    GPtrArray *scenarios = g_ptr_array_new_with_free_func(free_scenario);
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < metrics->len; i++) {
        const struct td_metric_result *metric = td_metric_at(metrics, i);
        struct scenario *scenario = g_hash_table_lookup(by_name, metric->scenario);
        if (!scenario) {
            scenario = g_new(struct scenario, 1);
            *scenario = (struct scenario){metric->scenario, g_ptr_array_new(), g_ptr_array_new(),
                                          g_ptr_array_new()};
            g_hash_table_insert(by_name, (void *)metric->scenario, scenario);
            g_ptr_array_add(scenarios, scenario);
        }
        td_add_item(metric->is_gated ? scenario->gated : scenario->others, metric);
    }
    for (guint i = 0; i < plotted->len; i++) {
        struct scenario *scenario =
            g_hash_table_lookup(by_name, td_metric_at(plotted, i)->scenario);
        td_add_item(scenario->plotted, plotted->pdata[i]);
    }
    return scenarios;
}

static const char *say_scenario(GPtrArray *pool, const struct scenario *scenario)
{
    return td_say(pool, "%s: %s",
                  *scenario->name ? td_say_quoted(pool, scenario->name) : "No scenario",
                  scenario->gated->len ? td_say_tally(pool, scenario->gated, 0) : "nothing gated");
}

/* The lead links to the rows of those that it names. */
static void add_link_to_rows(struct td_outline *outline, const struct scenario *scenario)
{
    GPtrArray *pool = outline->pool;
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    for (guint i = 0; i < scenario->gated->len; i++) {
        const struct td_metric_result *metric = td_metric_at(scenario->gated, i);
        if (metric->let_through_by && g_hash_table_contains(outline->featured, metric))
            td_add_item(named, metric);
    }
    td_outline_add_metrics(outline, NULL, named, G_MAXUINT);
    const char *address = td_row_address(pool, outline->result, scenario->name,
                                         td_scenario_anchor(pool, scenario->name));
    const char *count = td_say_count(pool, scenario->gated->len + scenario->others->len, "metric");
    td_add_item(td_outline_add_list(outline),
                td_say_link(pool, address, td_say(pool, "List its %s", count)));
}

static void add_rows(struct td_outline *outline, const struct scenario *scenario, guint most_gated,
                     guint most_others)
{
    GPtrArray *pool = outline->pool;
    td_outline_add_metrics(outline, NULL, scenario->gated, most_gated);
    if (scenario->others->len > 0) {
        const char *tally = td_say_tally(pool, scenario->others, 0);
        td_outline_begin_fold(outline, td_say(pool, "Not gated: %s", tally), NULL, false);
        td_outline_add_metrics(outline, NULL, scenario->others, most_others);
        td_outline_end_fold(outline);
    }
}

static void add_scenario(struct td_outline *outline, const struct scenario *scenario, bool is_open,
                         guint most_others)
{
    GPtrArray *pool = outline->pool;
    td_outline_begin_fold(outline, say_scenario(pool, scenario),
                          td_scenario_anchor(pool, scenario->name), is_open);
    if (!outline->is_paged)
        add_rows(outline, scenario, G_MAXUINT, most_others);
    else if (g_strcmp0(scenario->name, outline->scenario) == 0)
        add_rows(outline, scenario, TD_SERVED_ROWS, TD_SERVED_ROWS);
    else
        add_link_to_rows(outline, scenario);
    if (scenario->plotted->len > 0) {
        const char *count = td_say_count(pool, scenario->plotted->len, "more plot");
        td_outline_begin_fold(outline, count, NULL, false);
        td_outline_add_plots(outline, scenario->plotted);
        td_outline_end_fold(outline);
    }
    td_outline_end_fold(outline);
}

void td_outline_add_scenarios(struct td_outline *outline, const struct td_gate_result *result,
                              const GPtrArray *plotted)
{
    g_autoptr(GPtrArray) scenarios = scenarios_of(result->metrics, plotted);
    if (scenarios->len == 0)
        return;
    guint gated = 0;
    for (guint i = 0; i < scenarios->len; i++)
        gated += ((struct scenario *)scenarios->pdata[i])->gated->len;
    bool is_open = td_verdict_is_green(result->verdict) && gated <= MOST_UNFOLDED_METRICS;
    td_outline_add_heading(outline, "All metrics");
    for (guint i = 0; i < scenarios->len; i++)
        add_scenario(outline, scenarios->pdata[i], is_open,
                     MAX(MOST_PAGE_ROWS / scenarios->len, TD_EXAMPLE_ROWS));
}
