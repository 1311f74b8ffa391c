#include "server/pages/frame.h"

#include "store/array.h"

#include <inttypes.h>

enum {
    LISTED_TRACES = 20,
};

extern const struct td_page_file td_server_styles[], td_server_scripts[]; /* styles/, scripts/ */

const char *td_html_text(GPtrArray *pool, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    g_autofree char *escaped = g_markup_escape_text(valid, -1);
    return td_say(pool, "%s", escaped);
}

/* It names the project, since a reader without a token may be allowed several. */
const char *td_page_address(GPtrArray *pool, const struct td_request *request, const char *path,
                            const char *const *parameters)
{
    g_autoptr(GString) address = g_string_new(request->root);
    g_string_append_printf(address,
                           "%s%s?project=", g_str_has_suffix(request->root, "/") ? "" : "/", path);
    g_string_append_uri_escaped(address, request->project, NULL, false);
    for (const char *const *name = parameters; name && *name; name += 2) {
        g_string_append_printf(address, "&%s=", name[0]);
        g_string_append_uri_escaped(address, name[1], NULL, false);
    }
    return td_say(pool, "%s", address->str);
}

const char *td_say_trace_link(GPtrArray *pool, const struct td_request *request, int64_t trace_id,
                              const char *phrase)
{
    const char *path = td_say(pool, "traces/%" PRId64, trace_id);
    return td_say_link(pool, td_page_address(pool, request, path, NULL), phrase);
}

const char *td_say_verdict_link(GPtrArray *pool, const struct td_request *request,
                                int64_t verdict_id, const char *phrase)
{
    const char *path = td_say(pool, "verdicts/%" PRId64, verdict_id);
    return td_say_link(pool, td_page_address(pool, request, path, NULL), phrase);
}

const char *td_say_trace_links(GPtrArray *pool, const struct td_request *request, const char *ids)
{
    g_autoptr(GString) phrase = g_string_new(NULL);
    size_t count = 0;
    for (int64_t id = 0; td_array_next_int(&ids, &id);)
        if (++count <= LISTED_TRACES)
            g_string_append_printf(
                phrase, "%s%s", count > 1 ? ", " : "",
                td_say_trace_link(pool, request, id, td_say(pool, "trace %" PRId64, id)));
    if (count > LISTED_TRACES)
        g_string_append_printf(phrase, " and %zu more", count - LISTED_TRACES);
    return td_say(pool, "%s", count ? phrase->str : "none");
}

const char *td_say_metric_link(GPtrArray *pool, const struct td_request *request,
                               struct td_history_target target)
{
    target.project = request->project;
    g_autofree char *address = td_link_to_history(request->root, &target);
    return td_say_link(pool, address, td_say_quoted(pool, target.metric));
}

bool td_request_skipped(const struct td_request *request, int64_t *skipped, struct td_error *err)
{
    const char *text = td_request_parameter(request, "skip");
    *skipped = 0;
    return !text ||
           (td_parse_int(td_str(text), skipped) && *skipped >= 0 && *skipped <= G_MAXINT) ||
           td_fail(err, TD_E_USAGE, "skip takes a number from 0 to %d", G_MAXINT);
}

/* A browser replaces the parameters of a form's address with its fields. */
const char *td_form_start(GPtrArray *pool, const struct td_request *request, const char *path)
{
    return td_say(pool, "<form action=\"%s\"><input type=\"hidden\" name=\"project\" value=\"%s\">",
                  td_html_text(pool, td_page_address(pool, request, path, NULL)),
                  td_html_text(pool, request->project));
}

const char *td_search_form(GPtrArray *pool, const struct td_request *request, const char *path,
                           const char *name, const char *label, const char *text)
{
    return td_say(pool,
                  "%s<input type=\"search\" name=\"%s\" aria-label=\"%s\" placeholder=\"%s\" "
                  "value=\"%s\"><button>Find</button></form>\n",
                  td_form_start(pool, request, path), name, label, label, td_html_text(pool, text));
}

const char *td_say_time(GPtrArray *pool, int64_t seconds)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(seconds);
    g_autofree char *text = time ? g_date_time_format(time, "%Y-%m-%d %H:%M UTC") : NULL;
    return td_say(pool, "%s", text ? text : "beyond the calendar");
}

void td_outline_add_line(struct td_outline *outline, const char *phrase)
{
    td_add_item(td_outline_add_list(outline), phrase);
}

void td_outline_add_note(struct td_outline *outline, const char *phrase)
{
    const char *html = td_html_of(outline->pool, phrase);
    td_outline_add_html(outline, td_say(outline->pool, "<p role=\"note\">%s</p>\n", html));
}

static const char *say_sign_in(GPtrArray *pool, const struct td_request *request,
                               const char *phrase)
{
    g_autofree char *address = td_request_sign_in_link(request);
    return td_say_link(pool, address, phrase);
}

static const char *navigation(GPtrArray *pool, const struct td_request *request)
{
    if (!request->project)
        return "<nav><b>tracedock</b></nav>\n";
    const char *links = td_say(
        pool, "%s %s", td_say_link(pool, td_page_address(pool, request, "", NULL), "Overview"),
        td_say_link(pool, td_page_address(pool, request, "metrics/", NULL), "Metrics"));
    const char *reader =
        td_say(pool, "Project %s · %s", td_say_quoted(pool, request->project),
               say_sign_in(pool, request, request->token_id ? "Change token" : "Sign in"));
    return td_say(pool, "<nav><b>tracedock</b> %s <span>%s</span></nav>\n", td_html_of(pool, links),
                  td_html_of(pool, reader));
}

struct td_response *td_frame_response(const struct td_request *request,
                                      const struct td_frame *frame)
{
    const char *name = frame->files ? frame->files : "";
    g_autofree char *style = g_strconcat(td_page_file_text(td_server_styles, "frame"),
                                         td_page_file_text(td_server_styles, name), NULL);
    struct td_page additions = {.style = style,
                                .script = td_page_file_text(td_server_scripts, name),
                                .navigation = navigation(frame->outline->pool, request)};
    return td_response_text(frame->status ? frame->status : 200, "text/html; charset=utf-8",
                            td_outline_html(frame->outline, frame->result, &additions));
}

static const char *title_of(unsigned status)
{
    static const struct {
        unsigned status;
        const char *title;
    } titles[] = {{401, "A token is needed"},
                  {403, "Not allowed"},
                  {404, "Not found"},
                  {429, "Too many requests"},
                  {503, "Not available just now"}};
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        if (titles[i].status == status)
            return titles[i].title;
    return status < 500 ? "The request cannot be served" : "The server failed";
}

struct td_response *td_frame_error(const struct td_request *request, unsigned status,
                                   const struct td_error *err)
{
    g_autoptr(td_outline) page = td_outline_new_empty();
    page->title = title_of(status);
    page->subtitle = td_say(page->pool, "%u, %s", status, td_error_name(err->code));
    td_outline_add_note(page, td_say_escaped(page->pool, err->message));
    if (status == 401)
        td_outline_add_line(page, "Reload the page, and give a token with the scope “read” as the "
                                  "password. The user name does not matter.");
    if (status == 403 || status == 404)
        td_outline_add_line(page, td_say(page->pool, "A token opens only one project. %s.",
                                         say_sign_in(page->pool, request, "Sign in with another")));
    return td_frame_response(request, &(struct td_frame){.outline = page, .status = status});
}
