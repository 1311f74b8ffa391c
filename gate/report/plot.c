/* A metric's runs as dots. Each model has its own axis, since models differ more than builds do.
 * A run that is off the axis is a ring at its edge, and is named below. plot.js does the rest. */
#include "base/heap.h"
#include "gate/report/anchors.h"
#include "gate/report/axis.h"
#include "gate/report/formats.h"
#include "gate/report/links.h"

#include <inttypes.h>
#include <math.h>

enum {
    DOT_LANES = 3, /* so that equal values don't hide one another */
    LANE_HEIGHT = 4,
    LEVEL_HALF_HEIGHT = 9,
    NAMED_OUTLIERS = 3,
    /* In percent of the width. */
    MARGIN = 2,
    GUTTER = 8, /* for the runs that are off the axis */
};

static const int side_y[] = {[TD_ROLE_BASELINE] = 11, [TD_ROLE_CANDIDATE] = 32};

/* Of one model. */
struct plot {
    GString *html;
    GPtrArray *pool;
    const struct td_gate_result *result;
    const struct td_metric_result *metric;
    const struct td_model_result *model;
    struct td_axis axis;
    int left, right; /* where the axis ends, in percent of the width */
};

struct dot {
    double value, distance; /* from the axis */
    enum td_role side;
    int64_t run_id;
};

static double distance_from(struct td_axis axis, double value)
{
    return fmax(fmax(axis.low - value, value - axis.high), 0);
}

static double place_of(const struct plot *plot, double value)
{
    if (value < plot->axis.low)
        return MARGIN;
    if (value > plot->axis.high)
        return 100 - MARGIN;
    double share = (value - plot->axis.low) / (plot->axis.high - plot->axis.low);
    return isfinite(share) ? plot->left + (plot->right - plot->left) * share : 50;
}

static const char *say_value(const struct plot *plot, double value)
{
    return td_html_of(plot->pool, td_say_amount(plot->pool, value, plot->metric->unit));
}

static void append_line(const struct plot *plot, const char *kind, double x)
{
    g_string_append_printf(
        plot->html, "<line class=\"%s\" x1=\"%.1f%%\" x2=\"%.1f%%\" y2=\"100%%\"/>", kind, x, x);
}

static int lowest_first(const void *a, const void *b)
{
    const struct dot *first = a, *second = b;
    return TD_COMPARE(first->value, second->value);
}

/* Of struct dot, in the order in which the arrow keys visit them. */
static GArray *dots_of(const struct plot *plot)
{
    const struct td_model_result *model = plot->model;
    GArray *dots = g_array_new(false, false, sizeof(struct dot));
    for (int side = 0; side < TD_COMPARED_GROUPS; side++) {
        for (size_t i = 0; i < model->sides[side].count; i++) {
            double value = model->sides[side].values[i];
            struct dot dot = {value, distance_from(plot->axis, value), (enum td_role)side,
                              td_model_run_id(model, (enum td_role)side, i)};
            g_array_append_val(dots, dot);
        }
    }
    g_array_sort(dots, lowest_first);
    return dots;
}

static void append_side(const struct plot *plot, const GArray *dots, enum td_role side)
{
    const struct td_model_result *model = plot->model;
    if (model->sides[side].count == 0)
        return;
    double level = side == TD_ROLE_BASELINE ? model->figures.baseline : model->figures.candidate;
    double x = place_of(plot, level);
    int y = side_y[side];
    g_string_append_printf(plot->html, "<g class=\"%s\">", td_side_name(side));
    if (distance_from(plot->axis, level) == 0)
        g_string_append_printf(plot->html,
                               "<line x1=\"%.1f%%\" x2=\"%.1f%%\" y1=\"%d\" y2=\"%d\"/>", x, x,
                               y - LEVEL_HALF_HEIGHT, y + LEVEL_HALF_HEIGHT);
    int drawn = 0;
    for (guint i = 0; i < dots->len; i++) {
        const struct dot *dot = &g_array_index(dots, struct dot, i);
        if (dot->side != side)
            continue;
        int lane = drawn++ % DOT_LANES - DOT_LANES / 2;
        g_string_append_printf(plot->html,
                               "<circle%s cx=\"%.1f%%\" cy=\"%d\" r=\"3.5\" data-run=\"%" PRId64
                               "\" data-value=\"%s\"/>",
                               dot->distance > 0 ? " class=\"outlier\"" : "",
                               place_of(plot, dot->value), y + lane * LANE_HEIGHT, dot->run_id,
                               say_value(plot, dot->value));
    }
    g_string_append(plot->html, "</g>");
}

static int farthest_first(const void *a, const void *b)
{
    const struct dot *first = a, *second = b;
    return TD_COMPARE(second->distance, first->distance);
}

static GArray *outliers_of(const GArray *dots)
{
    GArray *outliers = g_array_new(false, false, sizeof(struct dot));
    for (guint i = 0; i < dots->len; i++)
        if (g_array_index(dots, struct dot, i).distance > 0)
            g_array_append_val(outliers, g_array_index(dots, struct dot, i));
    g_array_sort(outliers, farthest_first);
    return outliers;
}

static const char *say_outlier(const struct plot *plot, const struct dot *dot)
{
    GPtrArray *pool = plot->pool;
    const struct td_listed_run *listed = td_result_find_run(plot->result, dot->run_id);
    const char *amount = td_say_amount(pool, dot->value, plot->metric->unit);
    if (!listed)
        return td_say(pool, "%s (%s)", amount, td_side_name(dot->side));
    return td_say(pool, "%s (%s%s%s)",
                  td_say_link_to(pool, td_run_anchor(pool, dot->run_id), amount),
                  td_side_name(dot->side), td_say_after(pool, " on ", listed->run.device),
                  td_say_run_traces(pool, plot->result, "; ", listed));
}

static void name_outliers(const struct plot *plot, const GArray *dots)
{
    g_autoptr(GArray) outliers = outliers_of(dots);
    GPtrArray *pool = plot->pool;
    const char *names = "";
    for (guint i = 0; i < MIN(outliers->len, NAMED_OUTLIERS); i++) {
        const struct dot *dot = &g_array_index(outliers, struct dot, i);
        names = td_say(pool, "%s%s%s", names, i > 0 ? ", " : "", say_outlier(plot, dot));
    }
    if (outliers->len > NAMED_OUTLIERS)
        names = td_say(pool, "%s and %u more", names, outliers->len - NAMED_OUTLIERS);
    if (outliers->len > 0)
        g_string_append_printf(plot->html, "<p class=\"outliers\">Off the scale: %s</p>\n",
                               td_html_of(pool, names));
}

/* Takes in a line's value if that leaves the runs a third of the width. */
static struct td_axis widened(struct td_axis axis, double value)
{
    if (isnan(value) || distance_from(axis, value) > 2 * (axis.high - axis.low))
        return axis;
    return (struct td_axis){fmin(axis.low, value), fmax(axis.high, value)};
}

static struct td_axis axis_of(const struct td_model_result *model, double budget)
{
    if (!td_model_has_baseline(model)) /* the budget takes its place */
        return td_axis_of(
            (struct td_group[]){[TD_ROLE_BASELINE] = {&budget, 1},
                                [TD_ROLE_CANDIDATE] = model->sides[TD_ROLE_CANDIDATE]});
    struct td_axis runs = td_axis_of(model->sides), axis = runs;
    const double lines[] = {model->figures.baseline, model->figures.candidate, budget};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        struct td_axis wider = widened(runs, lines[i]);
        axis = (struct td_axis){fmin(axis.low, wider.low), fmax(axis.high, wider.high)};
    }
    return axis;
}

static void append_model_heading(const struct plot *plot)
{
    GPtrArray *pool = plot->pool;
    const struct td_model_result *model = plot->model;
    bool is_past_budget = plot->metric->is_past_budget &&
                          (plot->metric->deciding_model == model || plot->metric->models->len == 1);
    const char *verdict = model->figures.is_tested ? td_verdict_name(model->verdict) : "";
    const char *figure = td_model_has_baseline(model)
                             ? td_say_change(pool, model->figures.change, plot->metric->unit)
                             : td_say_amount(pool, model->figures.candidate, plot->metric->unit);
    g_string_append_printf(
        plot->html, "<p data-kind=\"%s\"><span>%s</span><span><b>%s</b> %s</span></p>",
        is_past_budget ? td_verdict_name(plot->metric->verdict) : verdict,
        td_html_of(pool, td_say_quoted(pool, model->model)), td_html_of(pool, figure),
        td_html_of(pool, td_say_interval(pool, &model->figures, plot->metric->unit)));
}

static void append_model(struct plot *plot)
{
    double budget = plot->metric->budget;
    plot->axis = axis_of(plot->model, budget);
    g_autoptr(GArray) dots = dots_of(plot);
    bool is_cut_below = g_array_index(dots, struct dot, 0).value < plot->axis.low;
    bool is_cut_above = g_array_index(dots, struct dot, dots->len - 1).value > plot->axis.high;
    plot->left = MARGIN + (is_cut_below ? GUTTER : 0);
    plot->right = 100 - MARGIN - (is_cut_above ? GUTTER : 0);

    append_model_heading(plot);
    g_string_append(plot->html, "<div class=\"plot\"><svg tabindex=\"0\" role=\"application\" "
                                "aria-label=\"Runs; the arrow keys choose one\">");
    if (is_cut_below)
        append_line(plot, "cut", MARGIN + GUTTER / 2.0);
    if (is_cut_above)
        append_line(plot, "cut", 100 - MARGIN - GUTTER / 2.0);
    if (!isnan(budget) && distance_from(plot->axis, budget) == 0)
        append_line(plot, "budget", place_of(plot, budget));
    append_side(plot, dots, TD_ROLE_BASELINE);
    append_side(plot, dots, TD_ROLE_CANDIDATE);
    g_string_append_printf(plot->html,
                           "</svg></div><p class=\"axis%s%s\"><span>%s</span><span>%s</span></p>\n",
                           is_cut_below ? " cut-below" : "", is_cut_above ? " cut-above" : "",
                           say_value(plot, plot->axis.low), say_value(plot, plot->axis.high));
    name_outliers(plot, dots);
}

void td_append_plot(GString *html, const struct td_gate_result *result,
                    const struct td_metric_result *metric)
{
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
    struct plot plot = {.html = html, .pool = pool, .result = result, .metric = metric};
    const char *anchor = td_plot_anchor(pool, metric);
    g_string_append_printf(
        html, "<figure id=\"%s\"><figcaption>%s%s</figcaption>\n", anchor,
        td_html_of(pool, td_say_link_to(pool, anchor, td_say_metric(pool, metric))),
        td_html_of(pool, td_say_history_link(pool, result, metric)));
    if (!isnan(metric->budget))
        g_string_append_printf(html, "<p class=\"budget\">Budget: %s</p>\n",
                               say_value(&plot, metric->budget));
    plot.model = metric->deciding_model;
    if (plot.model)
        append_model(&plot);
    for (guint i = 0; i < metric->models->len; i++) {
        plot.model = metric->models->pdata[i];
        if (plot.model != metric->deciding_model)
            append_model(&plot);
    }
    g_string_append(html, "</figure>\n");
}
