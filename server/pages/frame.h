/* What the server's pages have in common. No state.
 *
 * A page is an outline, as the gate's report is: a title, and passages (gate/report/passages.h) of
 * phrases (gate/report/words.h), in which td_say_quoted() keeps a name from being read as markup.
 * Forms and pictures are passages of HTML. All strings that are returned belong to `pool`. */
#ifndef TD_SERVER_FRAME_H
#define TD_SERVER_FRAME_H

#include "base/links.h"
#include "gate/report/formats.h"
#include "gate/report/passages.h"
#include "server/http/response.h"

struct td_frame {
    const struct td_outline *outline;    /* with a title and a subtitle */
    const struct td_gate_result *result; /* if the outline is its report; else NULL */
    const char *files; /* NAME, to add styles/NAME.css and scripts/NAME.js if they exist; or NULL */
    unsigned status;   /* 0 for 200 */
};

struct td_response *td_frame_response(const struct td_request *request,
                                      const struct td_frame *frame);

/* The request has no project if the reader has not been let in. */
struct td_response *td_frame_error(const struct td_request *request, unsigned status,
                                   const struct td_error *err);

/* Passages of one phrase: a line of text, and a warning that must not be missed. */
void td_outline_add_line(struct td_outline *outline, const char *phrase);
void td_outline_add_note(struct td_outline *outline, const char *phrase);

/* Plain text as HTML, for an element or an attribute in quotes. NULL is empty. */
const char *td_html_text(GPtrArray *pool, const char *text);

/* The address of the page at `path`, such as "" or "metrics/", in the request's project.
 * `parameters` is a TD_ROW of names, each before its value; or NULL. */
const char *td_page_address(GPtrArray *pool, const struct td_request *request, const char *path,
                            const char *const *parameters);

/* Phrases that link to the page of a trace or of a verdict. */
const char *td_say_trace_link(GPtrArray *pool, const struct td_request *request, int64_t trace_id,
                              const char *phrase);
const char *td_say_verdict_link(GPtrArray *pool, const struct td_request *request,
                                int64_t verdict_id, const char *phrase);

/* "trace 1, trace 2" or "none", of an array as PostgreSQL writes it. */
const char *td_say_trace_links(GPtrArray *pool, const struct td_request *request, const char *ids);

/* The metric's name, which links to its history in the request's project. */
const char *td_say_metric_link(GPtrArray *pool, const struct td_request *request,
                               struct td_history_target target);

/* The parameter `skip`, or 0 without it. */
bool td_request_skipped(const struct td_request *request, int64_t *skipped, struct td_error *err);

/* HTML: the start of a form that leads to `path` in the same project, and a whole one that sends a
 * text as the parameter `name`. */
const char *td_form_start(GPtrArray *pool, const struct td_request *request, const char *path);
const char *td_search_form(GPtrArray *pool, const struct td_request *request, const char *path,
                           const char *name, const char *label, const char *text);

/* "2026-03-01 14:05 UTC", of seconds since 1970. */
const char *td_say_time(GPtrArray *pool, int64_t seconds);

#endif
