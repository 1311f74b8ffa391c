/* Self-contained HTML pages, and the flame graph to put in them. No state.
 *
 * The views of a page's graphs are in the URL's fragment, as docs/export.md describes. Ordinary
 * links to an element's id work beside them, and open the <details> around their target. */
#ifndef TD_EXPORT_PAGE_H
#define TD_EXPORT_PAGE_H

#include "export/calls.h"

/* The files of export/page, compiled into the program; ended by a NULL name. */
extern const struct td_page_file {
    const char *name; /* without its extension */
    const char *text;
} td_page_files[];

/* The text of the file of this name among `files`, or NULL. */
const char *td_page_file_text(const struct td_page_file *files, const char *name);

struct td_page {
    const char *title, *subtitle; /* plain text */
    const char *body;             /* HTML */
    const char *style;            /* more CSS; may be NULL */
    const char *script;           /* more JavaScript; may be NULL */
    const char *navigation;       /* HTML above the title, of a page that is served; or NULL */
};

/* The whole document, which the caller frees. Its security policy allows no script or style but its
 * own: `body` cannot use style attributes. It allows no request either, except that a page with
 * navigation may send forms to its own server and fetch from it. */
char *td_page_html(const struct td_page *page);

/* HTML for a page's body, which may hold several; the caller frees it. It offers each event, of
 * which there must be one. With a baseline, it shows means per run and colours by their change.
 *
 * Links find the graph by `name`, so that must be unique on the page, and should say what is shown:
 * a scenario, for example. It may be empty. */
char *td_flame_graph_html(const struct td_calls *profile, const char *name);

/* The same in two steps. Verdicts store the JSON, so the script must go on reading its old forms.
 */
char *td_flame_graph_json(const struct td_calls *profile, const char *name);
char *td_flame_graph_of_json(const char *text);

/* Plain text, with names as the roll-ups have them. All but `function` may be NULL. */
struct td_flame_target {
    const char *graph; /* its name */
    const char *event, *process, *function;
    const char *library; /* stands for a function without a symbol */
};

/* "#graph=...", a link that scrolls to the graph and shows the function with its callers merged.
 * It is ASCII without quotes or angle brackets; in an href, escape its "&". The caller frees it. */
char *td_flame_link(const struct td_flame_target *target);

#endif
