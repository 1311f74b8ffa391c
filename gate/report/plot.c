/* A metric's runs as dots. Each model has its own axis, since models differ more than builds do. */
#include "gate/report/formats.h"

#include <math.h>

enum {
    DOT_LANES = 3, /* so that equal values don't hide one another */
    LANE_HEIGHT = 3,
    LEVEL_HALF_HEIGHT = 8,
};

static const int side_y[] = {[TD_ROLE_BASELINE] = 9, [TD_ROLE_CANDIDATE] = 25};

struct axis {
    double low, high;
    const char *unit;
};

static struct axis axis_of(const struct td_model_result *model, const char *unit)
{
    struct axis axis = {INFINITY, -INFINITY, unit};
    for (int side = 0; side < TD_COMPARED_GROUPS; side++) {
        for (size_t i = 0; i < model->sides[side].count; i++) {
            double value = model->sides[side].values[i];
            axis.low = fmin(axis.low, value);
            axis.high = fmax(axis.high, value);
        }
    }
    return axis;
}

/* In percent of the width, inside a margin. */
static double place_of(const struct axis *axis, double value)
{
    double share = (value - axis->low) / (axis->high - axis->low);
    return isfinite(share) ? 2 + 96 * share : 50;
}

static void append_side(GString *html, GPtrArray *pool, const struct td_model_result *model,
                        enum td_role side, const struct axis *axis)
{
    const struct td_figures *figures = &model->figures;
    double level_x =
        place_of(axis, side == TD_ROLE_BASELINE ? figures->baseline : figures->candidate);
    int y = side_y[side];
    g_string_append_printf(
        html, "<g class=\"%s\"><line x1=\"%.1f%%\" x2=\"%.1f%%\" y1=\"%d\" y2=\"%d\"/>",
        td_side_name(side), level_x, level_x, y - LEVEL_HALF_HEIGHT, y + LEVEL_HALF_HEIGHT);
    for (size_t i = 0; i < model->sides[side].count; i++) {
        double value = model->sides[side].values[i];
        int lane = (int)(i % DOT_LANES) - DOT_LANES / 2;
        g_string_append_printf(
            html, "<circle cx=\"%.1f%%\" cy=\"%d\" r=\"3.5\"><title>%s</title></circle>",
            place_of(axis, value), y + lane * LANE_HEIGHT, td_say_amount(pool, value, axis->unit));
    }
    g_string_append(html, "</g>");
}

static void append_model(GString *html, GPtrArray *pool, const struct td_model_result *model,
                         const char *unit)
{
    struct axis axis = axis_of(model, unit);
    const char *verdict = model->figures.is_tested ? td_verdict_name(model->verdict) : "";
    g_string_append_printf(html,
                           "<p data-kind=\"%s\"><span>%s</span><span><b>%s</b> %s</span></p>"
                           "<svg role=\"img\" aria-label=\"Runs of each side\">",
                           verdict, td_html_of(pool, td_say_quoted(pool, model->model)),
                           td_say_change(pool, model->figures.change, unit),
                           td_say_interval(pool, &model->figures, unit));
    append_side(html, pool, model, TD_ROLE_BASELINE, &axis);
    append_side(html, pool, model, TD_ROLE_CANDIDATE, &axis);
    g_string_append_printf(html, "</svg><p class=\"axis\"><span>%s</span><span>%s</span></p>\n",
                           td_say_amount(pool, axis.low, unit),
                           td_say_amount(pool, axis.high, unit));
}

void td_append_plot(GString *html, GPtrArray *pool, const struct td_metric_result *metric)
{
    g_string_append_printf(html, "<figure><figcaption>%s</figcaption>\n",
                           td_html_of(pool, td_say_subject(pool, metric)));
    for (guint i = 0; i < metric->models->len; i++)
        append_model(html, pool, metric->models->pdata[i], metric->unit);
    g_string_append(html, "</figure>\n");
}
