#include "gate/report/outline.h"

#include "gate/report/causes.h"
#include "gate/report/lead.h"
#include "gate/report/links.h"
#include "gate/report/passages.h"
#include "gate/report/tables.h"

enum {
    FIRST_PLOTS = 3, /* above the tables; the others are with their scenarios */
    FAILED_PLOTS = 48,
    MOST_PLOTS = 200, /* beyond the featured ones, a page has plots while it is within these two */
    MOST_DOTS = 20000,
    PAGED_ROWS = 100, /* of the failed metrics, and of the accepted ones */
};

static void clear_passage(void *item)
{
    struct td_passage *passage = item;
    g_ptr_array_unref(passage->items);
    g_clear_pointer(&passage->row_anchors, g_ptr_array_unref);
}

static size_t dots_of(const struct td_metric_result *metric)
{
    return metric->runs[TD_ROLE_BASELINE] + metric->runs[TD_ROLE_CANDIDATE];
}

/* Without a baseline or a budget, a metric has no models, and nothing to plot its runs against. */
static void choose_plot(struct td_outline *outline, GPtrArray *plots,
                        const struct td_metric_result *metric)
{
    if (metric->models->len > 0 && g_hash_table_add(outline->plotted, (void *)metric))
        td_add_item(plots, metric);
}

static void feature_plots(struct td_outline *outline, GPtrArray *plots, const GPtrArray *metrics,
                          guint most)
{
    for (guint i = 0; i < MIN(metrics->len, most); i++) {
        choose_plot(outline, plots, metrics->pdata[i]);
        g_hash_table_add(outline->featured, metrics->pdata[i]);
    }
}

/* The most important first. */
static GPtrArray *choose_plots(struct td_outline *outline, const GPtrArray *metrics,
                               const struct td_groups *groups)
{
    GPtrArray *plots = g_ptr_array_new();
    feature_plots(outline, plots, groups->failed, FAILED_PLOTS);
    feature_plots(outline, plots, groups->accepted, TD_EXAMPLE_ROWS);
    feature_plots(outline, plots, groups->passed, TD_EXAMPLE_ROWS);
    feature_plots(outline, plots, groups->moved, TD_EXAMPLE_ROWS);
    size_t dots = 0;
    for (guint i = 0; i < metrics->len && plots->len < MOST_PLOTS && dots < MOST_DOTS; i++) {
        choose_plot(outline, plots, metrics->pdata[i]);
        dots += dots_of(metrics->pdata[i]);
    }
    return plots;
}

/* Moves them from `plots` to the outline. Those of passes would distract from a failure. */
static void add_first_plots(struct td_outline *outline, GPtrArray *plots, bool is_green)
{
    g_autoptr(GPtrArray) first = g_ptr_array_new();
    while (first->len < FIRST_PLOTS && plots->len > 0 &&
           (is_green || td_metric_fails(plots->pdata[0])))
        td_add_item(first, g_ptr_array_remove_index(plots, 0));
    if (first->len == 0)
        return;
    td_outline_add_heading(outline, "Each run");
    td_outline_add_plots(outline, first);
}

/* Those that the table of passed metrics has no room for, and those that are not gated. */
static void add_new_metrics(struct td_outline *outline, const struct td_groups *groups,
                            guint passed_rows)
{
    g_autoptr(GPtrArray) unlisted = g_ptr_array_new();
    for (guint i = passed_rows; i < groups->passed->len; i++)
        if (td_metric_at(groups->passed, i)->verdict == TD_NEW)
            td_add_item(unlisted, groups->passed->pdata[i]);
    for (guint i = 0; i < groups->quiet->len; i++)
        if (td_metric_at(groups->quiet, i)->verdict == TD_NEW)
            td_add_item(unlisted, groups->quiet->pdata[i]);
    td_outline_add_metrics(outline, "New", unlisted, TD_EXAMPLE_ROWS);
}

/* The metrics that neither failed nor were accepted. A page has them all under their scenarios. */
static void add_other_metrics(struct td_outline *outline, const struct td_gate_result *result,
                              const struct td_groups *groups, enum td_outline_form form)
{
    bool names_all = form == TD_OUTLINE_GATED || form == TD_OUTLINE_LONG;
    guint rows = names_all ? TD_LONG_ROWS : TD_EXAMPLE_ROWS;
    if (form != TD_OUTLINE_PAGE)
        td_outline_add_metrics(outline, "Passed", groups->passed, rows);
    td_outline_add_metrics(outline, "Changed, but not gated", groups->moved, rows);
    if (form != TD_OUTLINE_LONG && result->baseline.runs > 0)
        add_new_metrics(outline, groups, rows);
    if (form == TD_OUTLINE_GATED)
        td_outline_add_metric_kinds(outline, "Not gated (--format json has the figures)",
                                    groups->quiet);
    if (form == TD_OUTLINE_LONG)
        td_outline_add_metrics(outline, "Not gated", groups->quiet, rows);
}

static void add_footnotes(struct td_outline *outline, const struct td_gate_result *result,
                          const GPtrArray *quiet, enum td_outline_form form)
{
    if (form == TD_OUTLINE_SHORT && quiet->len > 0)
        td_add_item(td_outline_add_list(outline),
                    td_say(outline->pool, "Other metrics that are not gated: %s",
                           td_say_tally(outline->pool, quiet, 0)));
    if (!result->only_budgets && result->metrics->len > 0)
        td_add_item(
            td_outline_add_list(outline),
            "Detectable is the smallest worsening that these runs would show four times in five.");
}

struct td_outline *td_outline_new_empty(void)
{
    struct td_outline *outline = g_new(struct td_outline, 1);
    *outline = (struct td_outline){.passages = g_array_new(false, false, sizeof(struct td_passage)),
                                   .featured = g_hash_table_new(NULL, NULL),
                                   .plotted = g_hash_table_new(NULL, NULL),
                                   .pool = g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(outline->passages, clear_passage);
    return outline;
}

void td_outline_add_result(struct td_outline *outline, const struct td_gate_result *result,
                           enum td_outline_form form)
{
    outline->result = result;
    outline->form = form;
    g_auto(td_groups) groups = td_groups_of(result->metrics);
    g_autoptr(GPtrArray) plots = choose_plots(outline, result->metrics, &groups);

    td_outline_add_lead(outline, result, &groups);
    if (form == TD_OUTLINE_PAGE)
        td_outline_add_next_steps(outline, groups.failed);
    td_outline_add_left_out(outline, result->left_out);
    if (form == TD_OUTLINE_PAGE)
        add_first_plots(outline, plots, td_verdict_is_green(result->verdict));
    guint rows = outline->is_paged ? PAGED_ROWS : G_MAXUINT;
    td_outline_add_metrics(outline, "Failed", groups.failed, rows);
    for (guint i = 0; i < result->explanations->len; i++)
        td_outline_add_explanation(outline, result->explanations->pdata[i]);
    td_outline_add_metrics(outline, "Accepted", groups.accepted, rows);
    td_outline_add_baselines(outline, result->baselines);
    add_other_metrics(outline, result, &groups, form);
    if (form == TD_OUTLINE_PAGE)
        td_outline_add_scenarios(outline, result, plots);
    add_footnotes(outline, result, groups.quiet, form);
    if (form == TD_OUTLINE_PAGE)
        td_outline_add_runs(outline, result);
}

struct td_outline *td_outline_new(const struct td_gate_result *result, enum td_outline_form form)
{
    struct td_outline *outline = td_outline_new_empty();
    td_outline_add_result(outline, result, form);
    return outline;
}

void td_outline_free(struct td_outline *outline)
{
    g_array_unref(outline->passages);
    g_hash_table_unref(outline->featured);
    g_hash_table_unref(outline->plotted);
    g_ptr_array_unref(outline->pool);
    g_free(outline);
}
