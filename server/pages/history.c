#include "server/pages/history.h"

#include "server/pages/chart.h"
#include "server/pages/lists.h"
#include "store/overview.h"

#include <math.h>
#include <stddef.h>

enum {
    MOST_OPTIONS = 200,
};

struct page {
    const struct td_sheet *sheet;
    const struct td_shown_series *series;
    const char *path;
};

/* `build` may be NULL. */
static const char *address_of(const struct page *page, guint skipped, const char *build)
{
    GPtrArray *pool = page->sheet->pool;
    const struct td_track *track = &page->series->query.track;
    return td_page_address(pool, page->sheet->request, page->path,
                           TD_ROW("branch", track->branch, "scenario", track->scenario, "model",
                                  track->model, "skip", td_say(pool, "%u", skipped),
                                  build ? "build" : NULL, build));
}

static const char *say_value(const struct page *page, double value)
{
    GPtrArray *pool = page->sheet->pool;
    return isnan(value) ? "none"
                        : td_say_escaped(pool, td_say_amount(pool, value, page->series->unit));
}

static const char *option_html(GPtrArray *pool, const char *value)
{
    return td_say(pool, "<option value=\"%s\">%s</option>", td_html_text(pool, value),
                  *value ? td_html_text(pool, td_unquoted(pool, td_say_quoted(pool, value)))
                         : "(none named)");
}

/* The first option is the one that is shown. `member` is a label's offset in struct
 * td_history_choice. */
static const char *select_html(GPtrArray *pool, const char *name, const char *shown,
                               const GArray *choices, size_t member)
{
    g_autoptr(GString) options = g_string_new(option_html(pool, shown));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(seen, (void *)shown);
    for (guint i = 0; i < choices->len; i++) {
        char *value =
            G_STRUCT_MEMBER(char *, &g_array_index(choices, struct td_history_choice, i), member);
        if (g_hash_table_add(seen, value) && g_hash_table_size(seen) <= MOST_OPTIONS)
            g_string_append(options, option_html(pool, value));
    }
    if (g_hash_table_size(seen) > MOST_OPTIONS)
        g_string_append_printf(options, "<option disabled>%u more: edit the address</option>",
                               g_hash_table_size(seen) - MOST_OPTIONS);
    return td_say(pool, "<label>%s <select name=\"%s\">%s</select></label>", name, name,
                  options->str);
}

static void add_form(const struct page *page)
{
    GPtrArray *pool = page->sheet->pool;
    const struct td_shown_series *series = page->series;
    const struct td_track *track = &series->query.track;
    td_outline_add_html(page->sheet->outline,
                        td_say(pool, "%s%s%s%s<button>Show</button></form>\n",
                               td_form_start(pool, page->sheet->request, page->path),
                               select_html(pool, "branch", track->branch, series->branches,
                                           offsetof(struct td_history_choice, branch)),
                               select_html(pool, "scenario", track->scenario, series->settings,
                                           offsetof(struct td_history_choice, scenario)),
                               select_html(pool, "model", track->model, series->settings,
                                           offsetof(struct td_history_choice, model))));
}

static void add_extent(const struct page *page)
{
    GPtrArray *pool = page->sheet->pool;
    const struct td_shown_series *series = page->series;
    const char *line =
        td_say(pool, "%s, in order of ancestry where that is known, and else of time.",
               td_say_count(pool, series->builds->len, "build"));
    const struct {
        guint count, skipped;
        const char *noun;
    } others[] = {
        {series->older, series->newer + series->builds->len, "older build"},
        {series->newer, series->newer - MIN(series->newer, TD_SHOWN_BUILDS), "newer build"}};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (others[i].count)
            line = td_say(pool, "%s Not shown: %s.", line,
                          td_say_link(pool, address_of(page, others[i].skipped, NULL),
                                      td_say_count(pool, others[i].count, others[i].noun)));
    td_outline_add_line(page->sheet->outline, line);
}

static void add_runs(const struct page *page, const struct td_shown_build *build)
{
    const struct td_sheet *sheet = page->sheet;
    GPtrArray *pool = sheet->pool;
    td_outline_add_heading(sheet->outline, "Runs");
    td_outline_add_line(sheet->outline,
                        td_say(pool, "Of build %s.", td_say_build(sheet, build->name)));
    GPtrArray *cells = td_outline_add_table(
        sheet->outline, TD_ROW("Run", "Traces", "Value", "Device", "Time", "Left out"));
    bool lacks_value = false;
    for (guint i = 0; i < build->runs->len; i++) {
        const struct td_shown_run *run = &g_array_index(build->runs, struct td_shown_run, i);
        td_add_cells(cells,
                     TD_ROW(td_say_run(pool, &run->stored),
                            td_say_trace_links(pool, sheet->request, run->stored.traces),
                            say_value(page, run->value), td_say_quoted(pool, run->stored.device),
                            td_say_time(pool, run->stored.run_at),
                            td_say_quoted(pool, run->stored.fault)));
        lacks_value |= isnan(run->value);
    }
    if (lacks_value)
        td_outline_add_line(sheet->outline,
                            "A run has no value if it did not record the metric, was loaded before "
                            "it was defined, or gave it in another unit than the newest.");
}

static void add_changes(const struct page *page, int64_t detected_at)
{
    const struct td_sheet *sheet = page->sheet;
    const char *detection = td_say_detection(sheet->pool, detected_at);
    td_outline_add_heading(sheet->outline, "Change points");
    if (page->series->changes->len > 0)
        td_sheet_add_changes(sheet, page->series->changes);
    else if (detected_at)
        td_outline_add_line(
            sheet->outline,
            "None is stored. Only metrics that are gated or that a policy names are "
            "searched, and only in the histories that the command is given.");
    td_outline_add_line(sheet->outline, detection);
}

static const char *say_verdict(const struct page *page, const struct td_decision *decision)
{
    GPtrArray *pool = page->sheet->pool;
    if (!decision->verdict_id)
        return "not judged";
    return td_say_verdict_link(pool, page->sheet->request, decision->verdict_id,
                               td_say(pool, "%s%s", td_say_escaped(pool, decision->verdict),
                                      decision->is_gated ? "" : ", not gated"));
}

static const char *say_notes(GPtrArray *pool, const struct td_shown_build *build)
{
    const struct td_decision *decision = &build->decision;
    const char *step = build->step ? td_say(pool, "a step (%s)", build->step->verdict) : "";
    if (!decision->accepted_by)
        return step;
    return td_say(pool, "%s%saccepted by %s%s", step, *step ? "; " : "",
                  td_say_quoted(pool, decision->accepted_by),
                  td_say_after(pool, ": ", decision->reason));
}

static void add_builds(const struct page *page)
{
    const struct td_shown_series *series = page->series;
    struct td_outline *outline = page->sheet->outline;
    GPtrArray *pool = outline->pool;
    td_outline_add_heading(outline, "Builds");
    td_outline_add_line(outline, "A verdict is the gate's latest on this metric and scenario, over "
                                 "all the models that it compared.");
    td_outline_begin_fold(outline, "As a table, the newest first", NULL, !series->unit);
    GPtrArray *cells = td_outline_add_table(
        outline, TD_ROW("Verdict", "Build", "Median", "Runs counted", "Commit", "Notes"));
    for (guint i = series->builds->len; i-- > 0;) {
        const struct td_shown_build *build = td_shown_build_at(series, i);
        const char *runs = td_say(pool, "%s#runs", address_of(page, series->newer, build->name));
        td_add_cells(cells, TD_ROW(say_verdict(page, &build->decision),
                                   td_say_link(pool, runs, td_say_quoted(pool, build->name)),
                                   say_value(page, build->level),
                                   td_say(pool, "%u of %u", build->counted, build->runs->len),
                                   td_say_commit(pool, build->commit), say_notes(pool, build)));
        td_outline_anchor_row(outline, td_say(pool, "build:%u", i));
    }
    td_outline_end_fold(outline);
}

static const char *say_subtitle(GPtrArray *pool, const struct td_shown_series *series)
{
    if (!series->unit)
        return "History";
    bool has_direction = !g_str_equal(series->direction, "none");
    return td_say(pool, "History%s%s", td_say_after(pool, "; unit: ", series->unit),
                  has_direction ? td_say(pool, "; %s is better", series->direction) : "");
}

static void add_history(const struct page *page, const char *build, int64_t detected_at)
{
    const struct td_shown_series *series = page->series;
    struct td_outline *outline = page->sheet->outline;
    if (build && !series->chosen)
        td_outline_add_note(outline, td_say(outline->pool, "Build %s is not in this history.",
                                            td_say_build(page->sheet, build)));
    if (series->unit)
        td_outline_add_html(outline, td_chart_html(outline->pool, series));
    else
        td_outline_add_note(outline, "No run of these builds has a value of this metric.");
    add_extent(page);
    if (series->chosen)
        add_runs(page, series->chosen);
    add_changes(page, detected_at);
    add_builds(page);
}

struct td_response *td_history_page(struct td_request *request, struct td_error *err)
{
    g_auto(td_sheet) sheet = td_sheet_make(request);
    const struct td_history_query query = {
        .db = sheet.db,
        .texts = sheet.texts,
        .metric = td_metric_in_path(request->subject),
        .track = {.project = request->project,
                  .branch = td_request_parameter(request, "branch"),
                  .scenario = td_request_parameter(request, "scenario"),
                  .model = td_request_parameter(request, "model")}};
    const char *build = td_request_parameter(request, "build");
    int64_t skipped, detected_at;
    if (!td_request_skipped(request, &skipped, err) ||
        !td_select_detected_at(sheet.db, request->project, &detected_at, err))
        return NULL;
    g_autoptr(td_shown_series) series = td_shown_series_read(&query, build, (guint)skipped, err);
    if (!series)
        return NULL;

    g_autofree char *path = td_path_of_metric(query.metric);
    const struct page page = {&sheet, series, path};
    sheet.outline->title = td_say_quoted(sheet.pool, query.metric);
    sheet.outline->subtitle = say_subtitle(sheet.pool, series);
    add_form(&page);
    if (series->builds->len > 0)
        add_history(&page, build, detected_at);
    else
        td_outline_add_note(sheet.outline, "No build has runs of this branch, scenario and model.");
    /* Without a value it still has its form, which leads to the other histories. */
    return td_frame_response(request, &(struct td_frame){.outline = sheet.outline,
                                                         .files = "lists",
                                                         .status = series->unit ? 200 : 404});
}
