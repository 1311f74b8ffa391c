#include "server/pages/overview.h"

#include "server/pages/lists.h"
#include "store/overview.h"

#include <inttypes.h>
#include <math.h>

enum {
    FIRST_ROWS = 10,
    ROWS_OF_ONE_LIST = 100,
};

struct overview {
    const struct td_sheet *sheet;
    struct td_listing_query query;
    struct td_project_state state;
};

static const char *say_caveats(GPtrArray *pool, const struct td_listed_build *build)
{
    const char *failures = td_say_count(pool, (size_t)build->earlier_failures, "earlier verdict");
    const char *runs = td_say_count(pool, (size_t)build->unseen_runs, "run");
    return td_say(
        pool, "%s%s%s", build->has_later_verdict ? "; its later verdicts are of other runs" : "",
        build->earlier_failures ? td_say(pool, "; %s did not pass", failures) : "",
        build->verdict_id && build->unseen_runs ? td_say(pool, "; %s not judged", runs) : "");
}

static const char *say_verdict(const struct td_sheet *sheet, const struct td_listed_build *build)
{
    if (!build->verdict_id)
        return "not judged";
    bool is_partial = build->unseen_runs && g_str_equal(build->verdict, td_verdict_name(TD_PASS));
    return td_say_verdict_link(sheet->pool, sheet->request, build->verdict_id,
                               is_partial ? "partial pass"
                                          : td_say_escaped(sheet->pool, build->verdict));
}

static void add_builds(const struct td_sheet *sheet, const GArray *builds)
{
    GPtrArray *pool = sheet->pool;
    GPtrArray *cells = td_outline_add_table(
        sheet->outline, TD_ROW("Verdict", "Build", "Branch", "Commit", "Runs", "Time"));
    for (guint i = 0; i < builds->len; i++) {
        const struct td_listed_build *build = &g_array_index(builds, struct td_listed_build, i);
        td_add_cells(cells,
                     TD_ROW(say_verdict(sheet, build),
                            td_say(pool, "%s%s", td_say_build(sheet, build->build),
                                   say_caveats(pool, build)),
                            td_say_quoted(pool, build->branch), td_say_commit(pool, build->commit),
                            td_say(pool, "%" PRId64, build->runs),
                            td_say_time(pool, build->active_at)));
    }
}

static void add_verdicts(const struct td_sheet *sheet, const GArray *verdicts)
{
    GPtrArray *pool = sheet->pool;
    GPtrArray *cells = td_outline_add_table(sheet->outline, TD_ROW("Verdict", "Baseline", "Time"));
    for (guint i = 0; i < verdicts->len; i++) {
        const struct td_listed_verdict *one = &g_array_index(verdicts, struct td_listed_verdict, i);
        td_add_cells(cells, TD_ROW(td_say_verdict_link(pool, sheet->request, one->id,
                                                       td_say_escaped(pool, one->verdict)),
                                   *one->baseline ? td_say_quoted(pool, one->baseline) : "none",
                                   td_say_time(pool, one->decided_at)));
    }
}

static void add_runs(const struct td_sheet *sheet, const GArray *runs)
{
    GPtrArray *pool = sheet->pool;
    GPtrArray *cells = td_outline_add_table(
        sheet->outline, TD_ROW("Run", "Traces", "Scenario", "Model", "Device", "Time", "Left out"));
    for (guint i = 0; i < runs->len; i++) {
        const struct td_run_summary *run = &g_array_index(runs, struct td_run_summary, i);
        td_add_cells(cells,
                     TD_ROW(td_say_run(pool, run),
                            td_say_trace_links(pool, sheet->request, run->traces),
                            td_say_quoted(pool, run->scenario), td_say_quoted(pool, run->model),
                            td_say_quoted(pool, run->device), td_say_time(pool, run->run_at),
                            td_say_quoted(pool, run->fault)));
    }
}

static void add_rejections(const struct td_sheet *sheet, const GArray *uploads)
{
    GPtrArray *pool = sheet->pool;
    GPtrArray *cells = td_outline_add_table(
        sheet->outline, TD_ROW("Kind", "Cause", "Source", "Build", "Device", "Upload", "Time"));
    for (guint i = 0; i < uploads->len; i++) {
        const struct td_listed_rejection *upload =
            &g_array_index(uploads, struct td_listed_rejection, i);
        td_add_cells(
            cells,
            TD_ROW(td_say_escaped(pool, upload->code), td_say_quoted(pool, upload->message),
                   td_say_quoted(pool, upload->source), td_say_build(sheet, upload->build),
                   td_say_quoted(pool, upload->device), td_say_quoted(pool, upload->upload_id),
                   td_say_time(pool, upload->finished_at)));
    }
}

static void add_devices(const struct td_sheet *sheet, const GArray *devices)
{
    GPtrArray *pool = sheet->pool;
    GPtrArray *cells =
        td_outline_add_table(sheet->outline, TD_ROW("Kind", "Device", "Speed", "Reason"));
    for (guint i = 0; i < devices->len; i++) {
        const struct td_listed_device *one = &g_array_index(devices, struct td_listed_device, i);
        const char *speed =
            isnan(one->slower_percent)
                ? ""
                : td_say(pool, "%.1f%% slower than its peers%s, as of %s", one->slower_percent,
                         td_say_after(pool, " of model ", one->model),
                         td_say_time(pool, one->ranked_at));
        td_add_cells(cells, TD_ROW(one->is_quarantined ? "quarantined" : "slow",
                                   td_say_quoted(pool, one->device), speed,
                                   td_say_quoted(pool, one->reason)));
    }
}

static const char *say_link(const struct overview *page, const char *path, const char *name,
                            const char *value, const char *phrase)
{
    GPtrArray *pool = page->sheet->pool;
    return td_say_link(pool, td_page_address(pool, page->sheet->request, path, TD_ROW(name, value)),
                       phrase);
}

static const char *remark_on_builds(const struct overview *page)
{
    if (!page->state.has_runs_without_build)
        return NULL;
    return td_say(page->sheet->pool, "There are also %s, which no gate or history can use.",
                  say_link(page, "", "build", "", "runs without a build"));
}

static const char *remark_on_changes(const struct overview *page)
{
    return td_say_detection(page->sheet->pool, page->state.detected_at);
}

static const char *remark_on_open_changes(const struct overview *page)
{
    if (!page->state.detected_at)
        return remark_on_changes(page);
    return td_say(
        page->sheet->pool, "%s Improvements, and what was accepted or undone, are among %s.",
        remark_on_changes(page), say_link(page, "", "list", "changes", "all change points"));
}

static const char *remark_on_devices(const struct overview *page)
{
    if (!page->state.ranked_devices)
        return "No device has been compared with its peers. “tracedock detect” does that, once 3 "
               "devices of a model have run the same builds.";
    return td_say(page->sheet->pool, "“tracedock detect” has compared %s with their peers.",
                  td_say_count(page->sheet->pool, (size_t)page->state.ranked_devices, "device"));
}

static const char *remark_on_runs(const struct overview *page)
{
    if (!*page->query.build)
        return "“tracedock relabel” gives them a build.";
    return td_say(page->sheet->pool, "A gate may leave out more runs, and says so. See also %s.",
                  say_link(page, "metrics/", "build", page->query.build, "this build's metrics"));
}

enum place {
    OF_PROJECT = 1,
    OF_BUILD = 2,
    ON_REQUEST = 4, /* of the project, but only with the parameter `list` */
};

static const struct list {
    const char *name, *heading;
    unsigned places;
    td_lister *select;
    void (*add_table)(const struct td_sheet *sheet, const GArray *rows);
    const char *if_empty;
    const char *(*remark)(const struct overview *page); /* may give NULL */
    bool needs_detection; /* without which "none" would be a claim that nobody has checked */
} lists[] = {
    {"builds", "Builds", OF_PROJECT, td_list_builds, add_builds, "None.", remark_on_builds, false},
    {"verdicts", "Verdicts", OF_BUILD, td_list_verdicts, add_verdicts, "It was not judged.", NULL,
     false},
    {"open", "Open change points", OF_PROJECT, td_list_open_changes, td_sheet_add_changes,
     "None is stored.", remark_on_open_changes, true},
    {"changes", "Change points", OF_BUILD | ON_REQUEST, td_list_changes, td_sheet_add_changes,
     "None is stored.", remark_on_changes, true},
    {"runs", "Runs", OF_BUILD, td_list_runs, add_runs, "None is stored.", remark_on_runs, false},
    {"rejected", "Rejected uploads", OF_PROJECT | OF_BUILD, td_list_rejections, add_rejections,
     "None, other than any that were replayed or dismissed.", NULL, false},
    {"devices", "Slow and quarantined devices", OF_PROJECT, td_list_devices, add_devices,
     "None is in quarantine, or known to be slow.", remark_on_devices, false},
};

/* Adds the number of its rows to `shown`. */
static bool add_list(const struct overview *page, const struct list *list, guint *shown,
                     struct td_error *err)
{
    struct td_outline *outline = page->sheet->outline;
    g_auto(td_listing) listing = {0};
    if (!list->select(&page->query, &listing, err))
        return false;
    td_outline_add_heading(outline, list->heading);
    if (listing.rows->len > 0)
        list->add_table(page->sheet, listing.rows);
    else if (page->query.skipped == 0 && (page->state.detected_at || !list->needs_detection))
        td_outline_add_line(outline, list->if_empty);
    td_sheet_add_pager(page->sheet, "", list->name, &page->query, &listing);
    const char *remark = list->remark ? list->remark(page) : NULL;
    if (remark)
        td_outline_add_line(outline, remark);
    *shown += listing.rows->len;
    return true;
}

static void add_request(const struct td_sheet *sheet, const char *option, const char *target)
{
    const char *command =
        td_say(sheet->pool, "curl -H \"Authorization: Bearer $TOKEN\" %s \"%s/api/v1/%s\"", option,
               sheet->request->public_url, target);
    td_outline_add_html(sheet->outline,
                        td_say(sheet->pool, "<pre>%s</pre>\n", td_html_text(sheet->pool, command)));
}

static void add_first_steps(const struct td_sheet *sheet)
{
    td_outline_add_heading(sheet->outline, "No run is stored yet");
    td_outline_add_line(sheet->outline,
                        "Upload a trace for each run of a test, with a token of this project that "
                        "has the scope “upload”. “tracedock token add” makes one.");
    add_request(sheet, "-X POST -T run1.htrace",
                "uploads?build=42&branch=main&scenario=scroll&wait=true");
    td_outline_add_line(sheet->outline, "Once two builds have a few runs each, compare them. That "
                                        "takes the scope “write”.");
    add_request(sheet, "-X POST", "gate?baseline=42&candidate=43");
}

static void add_top(const struct overview *page)
{
    const struct td_sheet *sheet = page->sheet;
    const char *build = page->query.build, *search = page->query.search;
    sheet->outline->title = !build   ? "Overview"
                            : *build ? td_say_after(sheet->pool, "Build ", build)
                                     : "Runs without a build";
    sheet->outline->subtitle = td_say_after(sheet->pool, "Builds whose name, branch or commit has ",
                                            build ? NULL : search);
    if (!page->state.has_runs)
        add_first_steps(sheet);
    else if (!build)
        td_outline_add_html(sheet->outline,
                            td_say(sheet->pool, "<div class=\"searches\">%s%s</div>\n",
                                   td_search_form(sheet->pool, sheet->request, "", "search",
                                                  "Build, branch or commit", search),
                                   td_search_form(sheet->pool, sheet->request, "metrics/", "search",
                                                  "Metric", NULL)));
}

static bool is_wanted(const struct list *list, const char *build, const char *name)
{
    if (build && !*build && !g_str_equal(list->name, "runs") &&
        !g_str_equal(list->name, "rejected"))
        return false;
    unsigned places = build ? OF_BUILD : name ? OF_PROJECT | ON_REQUEST : OF_PROJECT;
    return (list->places & places) && (!name || g_str_equal(list->name, name));
}

struct td_response *td_overview_page(struct td_request *request, struct td_error *err)
{
    g_auto(td_sheet) sheet = td_sheet_make(request);
    struct overview page = {.sheet = &sheet};
    if (!td_sheet_query(&sheet, ROWS_OF_ONE_LIST, &page.query, err) ||
        !td_select_project_state(sheet.db, request->project, &page.state, err))
        return NULL;
    const char *build = page.query.build, *name = td_request_parameter(request, "list");
    if (!name && !build)
        name = page.query.search ? "builds" : NULL;
    if (!name)
        page.query.most = build ? ROWS_OF_ONE_LIST : FIRST_ROWS;

    add_top(&page);
    guint wanted = 0, rows = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        if (!is_wanted(&lists[i], build, name))
            continue;
        if (!add_list(&page, &lists[i], &rows, err))
            return NULL;
        wanted++;
    }
    if (!wanted || (build && !name && !rows)) {
        td_fail(err, TD_E_NOT_FOUND, "this project has no such %s", wanted ? "build" : "list");
        return NULL;
    }
    return td_frame_response(request,
                             &(struct td_frame){.outline = sheet.outline, .files = "lists"});
}
