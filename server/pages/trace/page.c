/* GET /traces/ID */
#include "gate/report/anchors.h"
#include "server/pages/trace/sections.h"
#include "server/pages/trace/trace.h"
#include "store/timeline.h"

#include <inttypes.h>

enum {
    LISTED_RUNS = 10,
};

const char *td_trace_address(const struct td_trace_page *page, const char *prefix, const char *rest,
                             const char *const *parameters)
{
    const char *path = td_say(page->pool, "%straces/%" PRId64 "%s", prefix, page->trace_id, rest);
    return td_page_address(page->pool, page->request, path, parameters);
}

static const char *say_subtitle(const struct td_trace_page *page)
{
    GPtrArray *pool = page->pool;
    const struct td_trace_facts *facts = &page->facts;
    const char *file = td_say(pool, "%s, %s", td_say_escaped(pool, facts->format),
                              td_say_amount(pool, (double)facts->size, "bytes"));
    if (facts->end_ts > facts->start_ts)
        file =
            td_say(pool, "%s, %s over %s", file, td_say_count(pool, (size_t)facts->events, "event"),
                   td_say_amount(pool, (double)facts->end_ts - (double)facts->start_ts, "ns"));
    const char *labels =
        page->runs->len == 1 ? td_say_run_labels(pool, (void *)page->runs->data) : "";
    return td_say(pool, "%s%s%s", labels, *labels ? " · " : "", file);
}

static bool look_for_timeline(struct td_trace_page *page, struct td_error *err)
{
    page->has_timeline = td_timeline_open(page->scope.db, page->trace_id, err);
    td_db_rollback(page->scope.db);
    return page->has_timeline || err->code == TD_E_NOT_FOUND;
}

static bool read_facts(struct td_trace_page *page, struct td_error *err)
{
    if (!td_select_trace_facts(&page->scope, &page->facts, err))
        return false;
    page->runs = td_select_trace_runs(&page->scope, LISTED_RUNS, err);
    if (!page->runs)
        return false;
    page->outline->title = td_say(page->pool, "Trace %" PRId64, page->trace_id);
    page->outline->subtitle = say_subtitle(page);
    return true;
}

/* The page is long, so its first passage links to its headings. */
static void fill_contents(const struct td_trace_page *page)
{
    GArray *passages = page->outline->passages;
    g_autoptr(GString) links = g_string_new(NULL);
    for (guint i = 0; i < passages->len; i++) {
        const struct td_passage *passage = &g_array_index(passages, struct td_passage, i);
        if (passage->kind == TD_PASSAGE_HEADING)
            g_string_append_printf(links, "<a href=\"#%s\">%s</a>\n",
                                   td_heading_anchor(page->pool, passage->items->pdata[0]),
                                   td_html_of(page->pool, passage->items->pdata[0]));
    }
    td_add_item(g_array_index(passages, struct td_passage, 0).items,
                td_say(page->pool, "<p class=\"contents\">%s</p>\n", links->str));
}

/* One snapshot has the events and the mark of their expiry, so none goes missing unflagged. */
static bool add_sections(struct td_trace_page *page, struct td_error *err)
{
    PGconn *db = page->scope.db;
    if (td_request_parameter(page->request, "metrics"))
        return td_db_begin_reading(db, err) && read_facts(page, err) &&
               td_add_trace_metric_search(page, err);
    td_outline_add_passage(page->outline, (struct td_passage){.kind = TD_PASSAGE_HTML});
    bool ok = look_for_timeline(page, err) && td_db_begin_reading(db, err) &&
              read_facts(page, err) && td_add_trace_actions(page, err) &&
              td_add_trace_quality(page, err) && td_add_trace_labels(page, err) &&
              td_add_trace_verdicts(page, err) && td_add_trace_spans(page, err) &&
              td_db_commit(db, err) && td_add_trace_profile(page, err) &&
              td_add_trace_metrics(page, err);
    fill_contents(page);
    return ok;
}

struct td_response *td_trace_page(struct td_request *request, struct td_error *err)
{
    g_autoptr(td_outline) outline = td_outline_new_empty();
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    struct td_trace_page page = {.request = request, .outline = outline, .pool = outline->pool};
    if (!td_request_id(request, &page.trace_id, err))
        return NULL;
    page.scope = (struct td_trace_scope){td_store_db(request->store),
                                         td_say(page.pool, "%" PRId64, page.trace_id),
                                         request->project, texts};
    bool ok = add_sections(&page, err);
    td_db_rollback(page.scope.db);
    g_clear_pointer(&page.runs, g_array_unref);
    return ok ? td_frame_response(request, &(struct td_frame){.outline = outline, .files = "trace"})
              : NULL;
}
