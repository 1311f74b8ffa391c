/* What a report says and in which order. Text, Markdown and HTML differ only in how they draw it.
 */
#ifndef TD_GATE_OUTLINE_H
#define TD_GATE_OUTLINE_H

#include "gate/report/words.h"

enum td_passage_kind {
    TD_PASSAGE_LEAD, /* a list: what a reader must not miss */
    TD_PASSAGE_HEADING,
    TD_PASSAGE_LIST,
    TD_PASSAGE_TABLE,
    TD_PASSAGE_FLAME_GRAPH,
    /* Only a page's outline has the rest. */
    TD_PASSAGE_STEPS, /* a numbered list */
    TD_PASSAGE_PLOTS,
    TD_PASSAGE_FOLD, /* its one item stands for the passages up to its end, until it is opened */
    TD_PASSAGE_FOLD_END,
    TD_PASSAGE_HTML, /* its one item is markup, not a phrase */
};

/* Begins an item of a list that adds to the item before it. */
#define TD_DETAIL "  "

enum td_outline_form {
    TD_OUTLINE_SHORT, /* what failed, and examples of the rest */
    TD_OUTLINE_GATED, /* every gated metric, and the kinds of the rest */
    TD_OUTLINE_LONG,  /* every metric */
    TD_OUTLINE_PAGE,  /* every metric by scenario, with plots and runs */
};

enum {
    TD_SUBJECT_COLUMN = 1, /* may be long; column 0 never starts with a quote */
    TD_SERVED_ROWS = 1000,
};

struct td_passage {
    enum td_passage_kind kind;
    /* Phrases: a heading's one, a list's items, or a table's cells row by row, headings first. For
     * plots, struct td_metric_result. */
    GPtrArray *items;
    guint columns;           /* of a table */
    GPtrArray *row_anchors;  /* of a table, after the headings; may be NULL */
    bool is_long;            /* a table that is there to name every metric */
    const char *anchor;      /* of a fold; may be NULL */
    bool is_open;            /* a fold, at first */
    const char *flame_graph; /* its JSON, under the heading that is its one item */
};

/* Borrows from the result. */
typedef struct td_outline {
    const char *title, *subtitle; /* phrases */
    GArray *passages;             /* of struct td_passage */
    GHashTable *featured; /* the metrics that it picks out, to plot or to show as examples */
    GHashTable *plotted;  /* those that a page plots, which may be more */
    GPtrArray *pool;
    const struct td_gate_result *result; /* if it is a report; else NULL */
    enum td_outline_form form;

    /* Set before a result is added, for a served page that would be too long: it then lists all
     * metrics of this scenario alone, which may be NULL, and links to the others. */
    bool is_paged;
    const char *scenario;
} td_outline;

struct td_outline *td_outline_new(const struct td_gate_result *result, enum td_outline_form form);
struct td_outline *td_outline_new_empty(void); /* for a page that is no report */

/* Makes an outline a report, after the passages that it has. */
void td_outline_add_result(struct td_outline *outline, const struct td_gate_result *result,
                           enum td_outline_form form);
void td_outline_free(struct td_outline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_outline, td_outline_free)

/* Whether the server shows it a scenario at a time. */
static inline bool td_result_is_paged(const struct td_gate_result *result)
{
    return result->metrics->len > TD_SERVED_ROWS;
}

/* For text and Markdown: a failure must stand out, and a pass must say what it covers. */
static inline enum td_outline_form td_plain_form(const struct td_gate_result *result,
                                                 enum td_outline_form of_a_pass)
{
    return td_verdict_is_green(result->verdict) ? of_a_pass : TD_OUTLINE_SHORT;
}

/* The phrase of a list's item that is a detail, or else NULL. */
static inline const char *td_detail_of(const char *item)
{
    return g_str_has_prefix(item, TD_DETAIL) ? item + strlen(TD_DETAIL) : NULL;
}

static inline const char *td_passage_cell(const struct td_passage *table, guint row, guint column)
{
    return table->items->pdata[row * table->columns + column];
}

#endif
