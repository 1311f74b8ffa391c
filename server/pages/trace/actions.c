/* What can be done with a trace: downloading it, opening it in Perfetto, restoring its detail.
 * scripts/trace.js does the opening. */
#include "server/http/context.h"
#include "server/pages/trace/sections.h"

#include <inttypes.h>

enum {
    MANY_EVENTS = 500 * 1000, /* whose timeline is about 100 MB */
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
        g_str_equal(facts->format, "text") ||
        (g_str_equal(facts->format, "perf") && g_strcmp0(facts->perf_dialect, "linux") == 0);
    return is_its_format && !why_no_original(page);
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

static void add_buttons(const struct td_trace_page *page)
{
    g_autoptr(GString) html = g_string_new(NULL);
    if (page->has_timeline)
        append_opener(html, page, "/timeline", ".json", "Open in Perfetto");
    if (perfetto_reads_original(page))
        append_opener(html, page, "/file", "", "Open the original in Perfetto");
    if (!why_no_original(page))
        g_string_append_printf(html, "<a href=\"%s\">Download the original</a>\n",
                               api_address(page, "/file"));
    if (html->len)
        td_outline_add_html(page->outline,
                            td_say(page->pool,
                                   "<div class=\"actions\" data-perfetto=\"%s\">\n%s</div>\n"
                                   "<p class=\"progress\" role=\"status\" hidden></p>\n",
                                   td_html_text(page->pool, page->request->context->perfetto_url),
                                   html->str));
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
    if (page->has_timeline && page->facts.events > MANY_EVENTS)
        td_outline_add_line(page->outline, "The trace is large: its timeline can take minutes to "
                                           "make, and be more than a browser can open.");
    if (why_no_original(page))
        td_outline_add_line(
            page->outline,
            td_say(page->pool, "The original cannot be downloaded: %s.", why_no_original(page)));
    if (page->facts.lacks_events)
        add_absence(page);
    return true;
}
