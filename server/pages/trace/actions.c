/* What can be done with a trace: downloading it, opening it in Perfetto, restoring its detail.
 * scripts/trace.js does the opening. */
#include "export/timeline.h"
#include "server/http/context.h"
#include "server/pages/trace/sections.h"

#include <inttypes.h>

enum {
    BYTES_AN_EVENT = 250,     /* in a timeline */
    MANY_EVENTS = 400 * 1000, /* above which Perfetto gets a part, unless the reader insists */
    EVENTS_A_PART = 150 * 1000,
};

/* NULL if it can be had. */
static const char *why_no_original(const struct td_trace_page *page)
{
    if (g_str_equal(page->facts.original, "expired"))
        return "the archive's retention has removed it";
    if (!g_str_equal(page->facts.original, "archived"))
        return "it was loaded without an archive";
    return page->request->context->archive ? NULL : "this server was started without --archive";
}

/* hiperf's files have records and features of their own. */
static bool perfetto_reads_original(const struct td_trace_page *page)
{
    const struct td_trace_facts *facts = &page->facts;
    bool is_its_format =
        g_str_equal(facts->format, "json") || g_str_equal(facts->format, "text") ||
        (g_str_equal(facts->format, "perf") && g_strcmp0(facts->perf_dialect, "linux") == 0);
    return is_its_format && !why_no_original(page);
}

/* Its own traces hold much that we don't read, so they go first. */
static bool is_perfettos_own(const struct td_trace_page *page)
{
    return g_str_equal(page->facts.format, "perfetto") && !why_no_original(page);
}

const char *td_say_perfetto_link(const struct td_trace_page *page, int64_t ts, int64_t dur,
                                 const char *phrase)
{
    const char *address = td_say(page->pool, "#perfetto=%" PRId64 ",%" PRId64, ts, dur);
    return td_say_link(page->pool, page->has_timeline ? address : NULL, phrase);
}

static const char *api_address(const struct td_trace_page *page, const char *rest)
{
    return td_html_text(page->pool, td_trace_address(page, "api/v1/", rest, NULL));
}

static void append_opener(GString *html, const struct td_trace_page *page, const char *rest,
                          const char *extension, const char *text)
{
    g_string_append_printf(
        html, "<button type=\"button\" data-source=\"%s\" data-file=\"trace-%s%s\">%s</button>\n",
        api_address(page, rest), page->scope.trace_id, extension, text);
}

/* How long the part is that Perfetto gets; 0 if it gets all. */
static double part_ns(const struct td_trace_page *page)
{
    const struct td_trace_facts *facts = &page->facts;
    if (!page->has_timeline || facts->events <= MANY_EVENTS)
        return 0;
    return ((double)facts->end_ts - (double)facts->start_ts) * EVENTS_A_PART /
           (double)facts->events;
}

static void append_timeline_openers(GString *html, const struct td_trace_page *page)
{
    GPtrArray *pool = page->pool;
    if (part_ns(page) < 1) {
        append_opener(html, page, "/timeline", ".json",
                      is_perfettos_own(page) ? "Open the timeline in Perfetto"
                                             : "Open in Perfetto");
        return;
    }
    append_opener(html, page, "/timeline", "-part.json",
                  td_say(pool, "Open %s in Perfetto", td_say_amount(pool, part_ns(page), "ns")));
    g_string_append_printf(
        html,
        "<label>from second <input type=\"number\" min=\"0\" step=\"any\" value=\"0\" "
        "data-start=\"%" PRId64 "\" data-length=\"%.0f\"></label>\n",
        page->facts.start_ts, part_ns(page));
    double size = (double)page->facts.events * BYTES_AN_EVENT;
    append_opener(html, page, "/timeline", ".json",
                  td_say(pool, "Open all, about %.0f00 MB", size / 1e8));
}

static void add_buttons(const struct td_trace_page *page)
{
    g_autoptr(GString) html = g_string_new(NULL);
    if (is_perfettos_own(page))
        append_opener(html, page, "/file", ".pftrace", "Open in Perfetto");
    if (page->has_timeline)
        append_timeline_openers(html, page);
    if (perfetto_reads_original(page))
        append_opener(html, page, "/file", "", "Open the original in Perfetto");
    if (!why_no_original(page))
        g_string_append_printf(html, "<a href=\"%s\">Download the original</a>\n",
                               api_address(page, "/file"));
    if (html->len)
        td_outline_add_html(
            page->outline,
            td_say(page->pool,
                   "<div class=\"actions\" data-perfetto=\"%s\" data-origin=\"%" PRId64
                   "\">\n%s</div>\n"
                   "<p class=\"progress\" role=\"status\" hidden></p>\n",
                   td_html_text(page->pool, page->request->context->perfetto_url),
                   td_timeline_origin(page->facts.start_ts, page->facts.end_ts), html->str));
}

static const char *say_absence(const struct td_trace_page *page)
{
    return page->facts.is_expired
               ? "Its detail has expired, so single frames and slices, the timeline and exact call "
                 "stacks are absent. What is shown comes from its roll-ups."
               : "It was loaded without its events, so single frames and slices and the timeline "
                 "are absent. What is shown comes from its roll-ups.";
}

static void add_restore_form(const struct td_trace_page *page)
{
    td_outline_add_html(
        page->outline,
        td_say(page->pool,
               "<form class=\"restore\" method=\"post\" action=\"%s\">"
               "<button>Restore the detail from the archive</button>%s</form>\n",
               td_html_text(page->pool, td_trace_address(page, "", "/restore", NULL)),
               page->request->token_id ? "" : " This asks for a token with the scope “read”."));
}

static void add_absence(const struct td_trace_page *page)
{
    GPtrArray *pool = page->pool;
    const struct td_trace_facts *facts = &page->facts;
    td_outline_add_note(page->outline, say_absence(page));
    if (facts->successor_id)
        td_outline_add_line(
            page->outline,
            td_say(pool, "The same file was uploaded again, as %s.",
                   td_say_trace_link(pool, page->request, facts->successor_id,
                                     td_say(pool, "trace %" PRId64, facts->successor_id))));
    else if (why_no_original(page))
        td_outline_add_line(page->outline, "With a copy of the file, a maintainer can bring the "
                                           "detail back: `tracedock reload FILE --detail keep`");
    else
        add_restore_form(page);
}

bool td_add_trace_actions(const struct td_trace_page *page, G_GNUC_UNUSED struct td_error *err)
{
    add_buttons(page);
    if (part_ns(page) >= 1 && !is_perfettos_own(page))
        td_outline_add_line(page->outline,
                            "The trace is large, so Perfetto gets a part, also from a "
                            "frame or slice below. All of it can take minutes to "
                            "make, and be more than a browser can open.");
    if (why_no_original(page))
        td_outline_add_line(
            page->outline,
            td_say(page->pool, "The original cannot be downloaded: %s.", why_no_original(page)));
    if (page->facts.lacks_events)
        add_absence(page);
    return true;
}
