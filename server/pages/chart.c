#include "server/pages/chart.h"

#include "gate/report/axis.h"
#include "server/pages/frame.h"

#include <math.h>

/* Across, places are in percent, so that the picture fits any width. Down, they are in pixels. */
enum {
    TOP = 30, /* of the axis */
    BOTTOM = 230,
    GUTTER = 16, /* beyond the axis, where the values are that it cannot hold */
    DECISIONS = 262,
    HEIGHT = 272,
    MOST_TICKS = 8,
    MOST_NAMES = 8, /* of builds below the chart; of more, only the first and the last are named */
    LONGEST_UNIT = 7, /* that fits beside the axis */
};

#define RUNS_WIDTH 0.5 /* of its build's column */
#define STRETCH 0.25   /* how much the axis grows, at each end, to hold a run after all */

struct chart {
    const struct td_shown_series *series;
    struct td_axis axis;
    GString *html;
    GPtrArray *pool;
    guint beyond; /* runs outside the axis */
};

static struct td_axis stretched(struct td_axis axis, struct td_group group)
{
    double reach = (axis.high - axis.low) * STRETCH;
    struct td_axis wider = axis;
    for (size_t i = 0; i < group.count; i++) {
        double value = group.values[i];
        if (value >= axis.low - reach && value <= axis.high + reach)
            wider = (struct td_axis){fmin(wider.low, value), fmax(wider.high, value)};
    }
    return wider;
}

/* It always holds each build's level, since a short step is no outlier. */
static struct td_axis axis_of(const struct td_shown_series *series)
{
    g_autoptr(GArray) counted = g_array_new(false, false, sizeof(double));
    g_autoptr(GArray) left_out = g_array_new(false, false, sizeof(double));
    struct td_axis levels = {INFINITY, -INFINITY};
    for (guint i = 0; i < series->builds->len; i++) {
        const struct td_shown_build *build = td_shown_build_at(series, i);
        levels = (struct td_axis){fmin(levels.low, build->level), fmax(levels.high, build->level)};
        for (guint j = 0; j < build->runs->len; j++) {
            const struct td_shown_run *run = &g_array_index(build->runs, struct td_shown_run, j);
            if (!isnan(run->value))
                g_array_append_vals(run->stored.fault ? left_out : counted, &run->value, 1);
        }
    }
    const GArray *values = counted->len ? counted : left_out;
    struct td_group group = {(void *)values->data, values->len};
    struct td_axis axis = td_axis_of((struct td_group[]){group, group});
    /* The runs of the highest and lowest builds scatter about as much as the others. */
    double scatter = (axis.high - axis.low) / 2;
    if (levels.high > axis.high)
        axis.high = levels.high + scatter;
    if (levels.low < axis.low)
        axis.low = levels.low >= 0 ? fmax(levels.low - scatter, 0) : levels.low - scatter;
    return stretched(axis, group);
}

/* `within` is from 0 to 1 in the build's column. */
static double x_of(const struct chart *chart, guint build, double within)
{
    return 100 * (build + within) / chart->series->builds->len;
}

static double y_of(const struct chart *chart, double value)
{
    struct td_axis axis = chart->axis;
    if (value > axis.high || value < axis.low)
        return value > axis.high ? TOP - GUTTER : BOTTOM + GUTTER;
    double share = axis.high > axis.low ? (value - axis.low) / (axis.high - axis.low) : 0.5;
    return BOTTOM - share * (BOTTOM - TOP);
}

static void draw_line(const struct chart *chart, const char *attributes, double x1, double y1,
                      double x2, double y2)
{
    g_string_append_printf(chart->html,
                           "<line %s x1=\"%.2f%%\" y1=\"%.1f\" x2=\"%.2f%%\" y2=\"%.1f\"/>",
                           attributes, x1, y1, x2, y2);
}

/* 1, 2 or 5 times a power of ten, in the unit that is shown. 0 if the axis has no length. */
static double tick_step(struct td_axis axis, const char *unit)
{
    double scale = 1;
    while (g_str_equal(unit, "bytes") && axis.high / scale >= 1024)
        scale *= 1024;
    double least = (axis.high - axis.low) / (MOST_TICKS - 1) / scale;
    if (!isnormal(least))
        return 0;
    double power = pow(10, floor(log10(least))), digit = least / power;
    return scale * power * (digit > 5 ? 10 : digit > 2 ? 5 : 2);
}

static void draw_axis(const struct chart *chart)
{
    const char *unit = strlen(chart->series->unit) <= LONGEST_UNIT ? chart->series->unit : "";
    struct td_axis axis = chart->axis;
    if (!*unit && fmax(-axis.low, axis.high) >= 1e7)
        unit = "count"; /* with a prefix, since all the digits would not fit */
    const char *previous = "";
    double step = tick_step(axis, unit);
    for (int i = 0; i < MOST_TICKS; i++) {
        double value = step > 0 ? fmax((ceil(axis.low / step) + i) * step, axis.low) : axis.low;
        if (value > axis.high)
            break;
        const char *label = td_html_text(chart->pool, td_say_amount(chart->pool, value, unit));
        if (g_str_equal(label, previous))
            continue;
        previous = label;
        draw_line(chart, "class=\"grid\"", 0, y_of(chart, value), 100, y_of(chart, value));
        g_string_append_printf(chart->html, "<text x=\"-6\" y=\"%.1f\">%s</text>\n",
                               y_of(chart, value), label);
    }
    g_string_append_printf(chart->html, "<text x=\"-6\" y=\"%d\">gate</text>\n", DECISIONS);
}

static void draw_runs(struct chart *chart, guint index)
{
    const GArray *runs = td_shown_build_at(chart->series, index)->runs;
    for (guint i = 0; i < runs->len; i++) {
        const struct td_shown_run *run = &g_array_index(runs, struct td_shown_run, i);
        if (isnan(run->value))
            continue;
        bool is_beyond = run->value < chart->axis.low || run->value > chart->axis.high;
        chart->beyond += is_beyond;
        double within = 0.5 + RUNS_WIDTH * ((i + 0.5) / runs->len - 0.5);
        g_string_append_printf(chart->html, "<circle class=\"%s%s\" cx=\"%.2f%%\" cy=\"%.1f\"/>",
                               run->stored.fault ? "left-out" : "run", is_beyond ? " beyond" : "",
                               x_of(chart, index, within), y_of(chart, run->value));
    }
}

/* The line breaks at a build without a level, which was not measured. */
static void draw_level(const struct chart *chart, guint index)
{
    double level = td_shown_build_at(chart->series, index)->level;
    if (isnan(level))
        return;
    double y = y_of(chart, level);
    draw_line(chart, "class=\"level\"", x_of(chart, index, 0.2), y, x_of(chart, index, 0.8), y);
    double before = index ? td_shown_build_at(chart->series, index - 1)->level : NAN;
    if (!isnan(before))
        draw_line(chart, "class=\"join\"", x_of(chart, index - 1, 0.8), y_of(chart, before),
                  x_of(chart, index, 0.2), y);
}

static const char *marked(const struct chart *chart, const char *class_name, const char *kind)
{
    return td_say(chart->pool, "class=\"%s\" data-kind=\"%s\"", class_name,
                  td_html_text(chart->pool, kind));
}

/* The later one holds: a metric that was accepted as absent is judged once its runs arrive. */
static const char *kind_of(const struct td_decision *decision)
{
    const char *verdict = decision->is_gated ? decision->verdict : NULL;
    return decision->accepted_by && (decision->is_accepted_since || !verdict) ? "accepted"
                                                                              : verdict;
}

static void draw_decisions(const struct chart *chart, guint index)
{
    const struct td_shown_build *build = td_shown_build_at(chart->series, index);
    if (build->step)
        draw_line(
            chart,
            marked(chart, "step", build->step->is_accepted ? "accepted" : build->step->verdict),
            x_of(chart, index, 0), 0, x_of(chart, index, 0), BOTTOM + GUTTER);
    const char *kind = kind_of(&build->decision);
    if (kind)
        draw_line(chart, marked(chart, "decision", kind), x_of(chart, index, 0.1), DECISIONS,
                  x_of(chart, index, 0.9), DECISIONS);
}

static void name_builds(const struct chart *chart)
{
    guint count = chart->series->builds->len;
    bool names_all = count <= MOST_NAMES;
    g_string_append(chart->html, names_all ? "<p class=\"columns\">" : "<p>");
    for (guint i = 0; i < count; i += names_all ? 1 : count - 1) {
        const char *name = td_say_quoted(chart->pool, td_shown_build_at(chart->series, i)->name);
        g_string_append_printf(chart->html, "<span>%s</span>", td_html_of(chart->pool, name));
    }
    g_string_append(chart->html, "</p>\n");
}

const char *td_chart_html(GPtrArray *pool, const struct td_shown_series *series)
{
    g_autoptr(GString) html = g_string_new(NULL);
    struct chart chart = {.series = series, .axis = axis_of(series), .html = html, .pool = pool};
    guint count = series->builds->len;
    guint chosen =
        series->chosen ? (guint)(series->chosen - td_shown_build_at(series, 0)) : count - 1;
    g_string_printf(html,
                    "<figure class=\"history\" data-builds=\"%u\" data-chosen=\"%u\"><svg "
                    "height=\"%d\" tabindex=\"0\" role=\"application\" aria-label=\"The history. "
                    "Arrow keys choose a build, and Enter shows its runs.\">\n"
                    "<rect class=\"cursor\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"100%%\"/>",
                    count, chosen, HEIGHT, x_of(&chart, chosen, 0), x_of(&chart, 0, 1));
    draw_axis(&chart);
    for (guint i = 0; i < count; i++) {
        draw_decisions(&chart, i);
        draw_level(&chart, i);
        draw_runs(&chart, i);
        g_string_append_c(html, '\n');
    }
    g_string_append(html, "</svg>");
    name_builds(&chart);
    g_string_append_printf(
        html,
        "<p class=\"key\">"
        "<span><i class=\"run\">●</i> run</span><span><i class=\"left-out\">○</i> left out</span>"
        "<span><i>━</i> a build's median</span><span><i>┆</i> step</span>%s</p></figure>\n",
        chart.beyond ? td_say(pool, "<span><i class=\"beyond\">●</i> %s beyond the axis</span>",
                              td_say_count(pool, chart.beyond, "run"))
                     : "");
    return td_say(pool, "%s", html->str);
}
