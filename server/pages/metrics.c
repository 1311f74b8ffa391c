/* The list of a project's metrics, which leads to their histories. */
#include "server/pages/lists.h"
#include "server/pages/overview.h"
#include "store/overview.h"

enum {
    ROWS = 200,
};

static const char *say_history(const struct td_sheet *sheet, const char *metric,
                               const char *scenario, const char *build)
{
    struct td_history_target target = {.metric = metric, .scenario = scenario, .build = build};
    return td_say_metric_link(sheet->pool, sheet->request, target);
}

static void add_metrics(const struct td_sheet *sheet, const GArray *metrics, const char *build)
{
    GPtrArray *cells = td_outline_add_table(sheet->outline, TD_ROW("Unit", "Metric", "Scenario"));
    for (guint i = 0; i < metrics->len; i++) {
        const struct td_listed_metric *one = &g_array_index(metrics, struct td_listed_metric, i);
        td_add_cells(cells, TD_ROW(td_say_escaped(sheet->pool, one->unit),
                                   say_history(sheet, one->name, one->scenario, build),
                                   td_say_quoted(sheet->pool, one->scenario)));
    }
}

struct td_response *td_metrics_page(struct td_request *request, struct td_error *err)
{
    g_auto(td_sheet) sheet = td_sheet_make(request);
    g_auto(td_listing) listing = {0};
    struct td_listing_query query;
    if (!td_sheet_query(&sheet, ROWS, &query, err) || !td_list_metrics(&query, &listing, err))
        return NULL;
    struct td_outline *page = sheet.outline;
    page->title =
        td_say(sheet.pool, "Metrics%s", td_say_after(sheet.pool, " of build ", query.build));
    page->subtitle = "Those of the newest 3 runs of each scenario and model";
    td_outline_add_html(
        page, td_search_form(sheet.pool, request, "metrics/", "search", "Metric", query.search));
    if (listing.rows->len > 0)
        add_metrics(&sheet, listing.rows, query.build);
    else if (query.skipped == 0)
        td_outline_add_line(page, "None was found. Only runs that name a build count.");
    td_sheet_add_pager(&sheet, "metrics/", NULL, &query, &listing);
    td_outline_add_line(
        page,
        query.search
            ? td_say(sheet.pool, "If only older runs have it, try the whole name: %s.",
                     say_history(&sheet, query.search, NULL, query.build))
            : "Of a trace with very many metrics, the minor ones are found only by a search.");
    return td_frame_response(request, &(struct td_frame){.outline = page, .files = "lists"});
}
