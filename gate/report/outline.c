#include "gate/report/outline.h"

#include "gate/report/causes.h"
#include "gate/report/passages.h"

#include <inttypes.h>
#include <math.h>

enum {
    LEAD_METRICS = 3,
    NAMED_BUILDS = 3,
    QUIET_ROWS = 10,
    FIRST_PLOTS = 3, /* above the tables; the others follow them */
    MOST_PLOTS = 48,
};

/* The metrics by how much they matter, each group worst first. */
struct groups {
    GPtrArray *failed, *accepted, *passed; /* gated */
    GPtrArray *moved, *quiet;              /* only reported */
};

static void clear_passage(void *passage)
{
    g_ptr_array_unref(((struct td_passage *)passage)->items);
}

static GPtrArray *group_of(const struct groups *groups, const struct td_metric_result *metric)
{
    if (metric->verdict == TD_ACCEPTED)
        return groups->accepted;
    if (metric->is_gated)
        return td_metric_fails(metric) ? groups->failed : groups->passed;
    bool has_moved = metric->verdict == TD_REGRESSION || metric->verdict == TD_IMPROVEMENT ||
                     metric->verdict == TD_CHANGED;
    return has_moved ? groups->moved : groups->quiet;
}

static enum td_verdict verdict_at(const GPtrArray *metrics, guint index)
{
    const struct td_metric_result *metric = metrics->pdata[index];
    return metric->verdict;
}

/* "2 regressions, 1 missing" */
static const char *say_tally(GPtrArray *pool, const GPtrArray *metrics, guint from)
{
    const char *tally = "";
    for (guint start = from, count; start < metrics->len; start += count) {
        enum td_verdict verdict = verdict_at(metrics, start);
        count = 1;
        while (start + count < metrics->len && verdict_at(metrics, start + count) == verdict)
            count++;
        bool is_noun = verdict == TD_REGRESSION || verdict == TD_IMPROVEMENT;
        tally = td_say(pool, "%s%s%u %s%s", tally, *tally ? ", " : "", count,
                       td_verdict_name(verdict), is_noun && count > 1 ? "s" : "");
    }
    return tally;
}

static const char *say_builds(GPtrArray *pool, const GPtrArray *builds, enum td_role side)
{
    if (builds->len == 0)
        return td_say(pool, "a %s with no usable run", td_side_name(side));
    if (builds->len > NAMED_BUILDS)
        return td_say_count(pool, builds->len, "build");
    const char *names = builds->len > 1 ? "builds" : "build";
    for (guint i = 0; i < builds->len; i++)
        names =
            td_say(pool, "%s%s %s", names, i > 0 ? "," : "", td_say_quoted(pool, builds->pdata[i]));
    return names;
}

static void add_titles(struct td_outline *outline, const struct td_gate_result *result,
                       const struct groups *groups)
{
    GPtrArray *pool = outline->pool;
    const char *verdict = td_verdict_name(result->verdict);
    outline->title =
        td_say(pool, "%c%s: %s against %s", g_ascii_toupper(*verdict), verdict + 1,
               say_builds(pool, result->candidate.builds, TD_ROLE_CANDIDATE),
               result->only_budgets ? "its budgets"
                                    : say_builds(pool, result->baseline.builds, TD_ROLE_BASELINE));
    outline->subtitle =
        td_say(pool, "%u of %s failed. %s against %zu, with %zu of history; %u left out.",
               groups->failed->len,
               td_say_count(pool, groups->failed->len + groups->accepted->len + groups->passed->len,
                            "gated metric"),
               td_say_count(pool, result->candidate.runs, "run"), result->baseline.runs,
               result->history.runs, result->left_out->len);
}

static int by_detectable_change(const void *a, const void *b)
{
    const struct td_metric_result *const *first = a, *const *second = b;
    double first_size = fabs((*first)->figures.detectable.percent);
    double second_size = fabs((*second)->figures.detectable.percent);
    return (first_size > second_size) - (first_size < second_size);
}

/* What a pass is worth. */
static const char *say_sensitivity(GPtrArray *pool, const GPtrArray *passed)
{
    g_autoptr(GPtrArray) tested = g_ptr_array_new();
    for (guint i = 0; i < passed->len; i++) {
        const struct td_metric_result *metric = passed->pdata[i];
        if (!isnan(metric->figures.detectable.percent))
            td_add_item(tested, metric);
    }
    if (tested->len == 0)
        return NULL;
    g_ptr_array_sort(tested, by_detectable_change);
    const struct td_metric_result *median = tested->pdata[tested->len / 2];
    const struct td_metric_result *worst = tested->pdata[tested->len - 1];
    const char *of_worst =
        td_say(pool, "%s for %s", td_say_detectable(pool, &worst->figures, worst->unit),
               td_say_subject(pool, worst));
    if (median == worst)
        return td_say(pool, "Smallest detectable change in what passed: up to %s", of_worst);
    return td_say(pool, "Smallest detectable change in what passed: typically %s, up to %s",
                  td_say_detectable(pool, &median->figures, median->unit), of_worst);
}

static void add_lead(struct td_outline *outline, const GPtrArray *explanations,
                     const struct groups *groups)
{
    GPtrArray *pool = outline->pool, *failed = groups->failed;
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    td_say_leads(pool, explanations, failed, lines);
    for (guint i = 0; i < MIN(failed->len, LEAD_METRICS); i++) {
        const struct td_metric_result *metric = failed->pdata[i];
        td_add_item(lines, td_say(pool, "%s: %s: %s", td_verdict_name(metric->verdict),
                                  td_say_subject(pool, metric), td_say_finding(pool, metric)));
    }
    if (failed->len > LEAD_METRICS)
        td_add_item(lines, td_say(pool, "Also: %s", say_tally(pool, failed, LEAD_METRICS)));
    if (groups->accepted->len > 0)
        td_add_item(lines, td_say(pool, "Accepted as intended: %s",
                                  td_say_count(pool, groups->accepted->len, "metric")));
    const char *sensitivity = say_sensitivity(pool, groups->passed);
    if (sensitivity)
        td_add_item(lines, sensitivity);
    if (lines->len > 0)
        g_ptr_array_extend(
            td_outline_add_passage(outline, (struct td_passage){.kind = TD_PASSAGE_LEAD}), lines,
            NULL, NULL);
}

static void add_reruns(struct td_outline *outline, const GArray *reruns)
{
    if (!reruns || reruns->len == 0)
        return;
    GPtrArray *pool = outline->pool, *lines = td_outline_add_list(outline);
    for (guint i = 0; i < reruns->len; i++) {
        const struct td_rerun *rerun = &g_array_index(reruns, struct td_rerun, i);
        td_add_item(lines, td_say(pool, "To decide, add %s a side%s%s",
                                  td_say_count(pool, rerun->more_runs, "more run"),
                                  td_say_after(pool, " in ", rerun->scenario),
                                  td_say_after(pool, " on ", rerun->model)));
    }
}

static void add_warnings(struct td_outline *outline, const GPtrArray *warnings)
{
    if (warnings->len == 0)
        return;
    GPtrArray *pool = outline->pool, *lines = td_outline_add_list(outline);
    for (guint i = 0; i < warnings->len; i++)
        td_add_item(lines, td_say(pool, "Warning: %s", td_say_quoted(pool, warnings->pdata[i])));
}

static void add_left_out(struct td_outline *outline, const GPtrArray *runs)
{
    if (runs->len == 0)
        return;
    GPtrArray *pool = outline->pool;
    td_outline_add_heading(outline, "Runs left out");
    GPtrArray *cells = td_outline_add_table(
        outline, TD_ROW("Run", "Reason", "Build", "Scenario", "Model", "Device"));
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run *run = runs->pdata[i];
        td_add_cells(cells,
                     TD_ROW(td_say(pool, "%" PRId64, run->id),
                            td_say_quoted(pool, run->left_out_reason),
                            td_say_quoted(pool, run->build), td_say_quoted(pool, run->scenario),
                            td_say_quoted(pool, run->model), td_say_quoted(pool, run->device)));
    }
}

static void add_baseline(GPtrArray *pool, GPtrArray *cells, const struct td_baseline_choice *choice)
{
    const char *builds = choice->builds->len > 0 ? "" : "none";
    for (guint i = 0; i < choice->builds->len; i++)
        builds = td_say(pool, "%s%s%s", builds, i > 0 ? ", " : "",
                        td_say_quoted(pool, choice->builds->pdata[i]));
    const char *unmeasured =
        choice->unmeasured_commits < 0 ? "" : td_say(pool, "%d", choice->unmeasured_commits);
    const char *why =
        td_say(pool, "%s%s%s", td_say_quoted(pool, choice->metric), choice->metric ? ": " : "",
               td_say(pool, TD_QUOTE "%s" TD_QUOTE, td_say_escaped(pool, choice->reason)));
    td_add_cells(cells,
                 TD_ROW(td_basis_name(choice->basis), why, td_say_quoted(pool, choice->scenario),
                        td_say_quoted(pool, choice->model), builds, unmeasured));
}

/* Where --baseline names the build for all, the title says enough. */
static void add_baselines(struct td_outline *outline, const GPtrArray *choices)
{
    bool is_all_named = true;
    for (guint i = 0; i < choices->len; i++)
        is_all_named &= ((struct td_baseline_choice *)choices->pdata[i])->basis == TD_BASIS_NAMED;
    if (is_all_named)
        return;
    td_outline_add_heading(outline, "Baselines");
    GPtrArray *cells = td_outline_add_table(
        outline, TD_ROW("Basis", "Why", "Scenario", "Model", "Builds", "Commits not measured"));
    for (guint i = 0; i < choices->len; i++)
        add_baseline(outline->pool, cells, choices->pdata[i]);
}

static void add_metric(GPtrArray *pool, GPtrArray *cells, const struct td_metric_result *metric)
{
    const struct td_figures *figures = td_deciding_figures(metric);
    const char *unit = metric->unit, *note = td_say_note(pool, metric);
    td_add_cells(
        cells,
        TD_ROW(td_verdict_name(metric->verdict),
               td_say(pool, "%s%s%s", td_say_subject(pool, metric), *note ? ": " : "", note),
               td_say_amount(pool, figures->baseline, unit),
               td_say_amount(pool, figures->candidate, unit),
               td_say_change(pool, figures->change, unit), td_say_interval(pool, figures, unit),
               td_say_detectable(pool, figures, unit)));
}

static void add_metrics(struct td_outline *outline, const char *heading, const GPtrArray *metrics,
                        guint most)
{
    if (!metrics->len)
        return;
    td_outline_add_heading(outline, heading);
    GPtrArray *cells =
        td_outline_add_table(outline, TD_ROW("Verdict", "Metric", "Baseline", "Candidate", "Change",
                                             "Interval", "Detectable"));
    for (guint i = 0; i < MIN(metrics->len, most); i++)
        add_metric(outline->pool, cells, metrics->pdata[i]);
    for (guint i = 0; i < MIN(metrics->len, QUIET_ROWS); i++)
        g_hash_table_add(outline->featured, metrics->pdata[i]);
    if (metrics->len > most)
        td_add_item(td_outline_add_list(outline), td_say(outline->pool, "Not listed: %s",
                                                         say_tally(outline->pool, metrics, most)));
}

/* Those that the table of passed metrics has no room for, and those that are not gated. */
static void add_new_metrics(struct td_outline *outline, const struct groups *groups)
{
    g_autoptr(GPtrArray) unlisted = g_ptr_array_new();
    for (guint i = QUIET_ROWS; i < groups->passed->len; i++)
        if (verdict_at(groups->passed, i) == TD_NEW)
            td_add_item(unlisted, groups->passed->pdata[i]);
    for (guint i = 0; i < groups->quiet->len; i++)
        if (verdict_at(groups->quiet, i) == TD_NEW)
            td_add_item(unlisted, groups->quiet->pdata[i]);
    add_metrics(outline, "New", unlisted, QUIET_ROWS);
}

/* Of the first `most` metrics, those that both sides have on some model. */
static void choose_plots(GPtrArray *plotted, const GPtrArray *metrics, guint most)
{
    for (guint i = 0; i < MIN(metrics->len, most); i++) {
        const struct td_metric_result *metric = metrics->pdata[i];
        if (metric->models->len > 0)
            td_add_item(plotted, metric);
    }
}

static void add_plots(struct td_outline *outline, const GPtrArray *metrics, guint from, guint to)
{
    if (from >= metrics->len)
        return;
    GPtrArray *plots =
        td_outline_add_passage(outline, (struct td_passage){.kind = TD_PASSAGE_PLOTS});
    for (guint i = from; i < MIN(to, metrics->len); i++) {
        td_add_item(plots, metrics->pdata[i]);
        g_hash_table_add(outline->featured, metrics->pdata[i]);
    }
}

static void add_footnotes(struct td_outline *outline, const GPtrArray *quiet)
{
    GPtrArray *lines = td_outline_add_list(outline);
    if (quiet->len)
        td_add_item(lines, td_say(outline->pool, "Other metrics that are not gated: %s",
                                  say_tally(outline->pool, quiet, 0)));
    td_add_item(
        lines,
        "Detectable is the smallest worsening that these runs would show four times in five.");
}

struct td_outline *td_outline_new(const struct td_gate_result *result)
{
    struct td_outline *outline = g_new(struct td_outline, 1);
    *outline = (struct td_outline){.passages = g_array_new(false, false, sizeof(struct td_passage)),
                                   .featured = g_hash_table_new(NULL, NULL),
                                   .pool = g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(outline->passages, clear_passage);

    g_autoptr(GPtrArray) failed = g_ptr_array_new(), passed = g_ptr_array_new();
    g_autoptr(GPtrArray) moved = g_ptr_array_new(), quiet = g_ptr_array_new();
    g_autoptr(GPtrArray) accepted = g_ptr_array_new();
    struct groups groups = {failed, accepted, passed, moved, quiet};
    for (guint i = 0; i < result->metrics->len; i++)
        td_add_item(group_of(&groups, result->metrics->pdata[i]), result->metrics->pdata[i]);
    g_autoptr(GPtrArray) plotted = g_ptr_array_new();
    choose_plots(plotted, failed, MOST_PLOTS);
    choose_plots(plotted, passed, QUIET_ROWS);
    choose_plots(plotted, moved, QUIET_ROWS);

    add_titles(outline, result, &groups);
    add_lead(outline, result->explanations, &groups);
    add_reruns(outline, result->reruns);
    add_warnings(outline, result->warnings);
    add_left_out(outline, result->left_out);
    add_plots(outline, plotted, 0, FIRST_PLOTS);
    add_metrics(outline, "Failed", failed, G_MAXUINT);
    for (guint i = 0; i < result->explanations->len; i++)
        td_outline_add_explanation(outline, result->explanations->pdata[i]);
    add_metrics(outline, "Accepted", accepted, G_MAXUINT);
    add_baselines(outline, result->baselines);
    add_metrics(outline, "Passed", passed, QUIET_ROWS);
    add_metrics(outline, "Changed, but not gated", moved, QUIET_ROWS);
    if (result->baseline.runs > 0)
        add_new_metrics(outline, &groups);
    add_footnotes(outline, quiet);
    add_plots(outline, plotted, FIRST_PLOTS, G_MAXUINT);
    return outline;
}

void td_outline_free(struct td_outline *outline)
{
    g_array_unref(outline->passages);
    g_hash_table_unref(outline->featured);
    g_ptr_array_unref(outline->pool);
    g_free(outline);
}
