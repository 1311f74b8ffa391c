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
    TD_PASSAGE_PLOTS,
    TD_PASSAGE_FLAME_GRAPH,
};

enum {
    TD_SUBJECT_COLUMN = 1, /* may be long; column 0 never starts with a quote */
};

struct td_passage {
    enum td_passage_kind kind;
    /* Phrases: a heading's one, a list's items, or a table's cells row by row, headings first. For
     * plots, struct td_metric_result. */
    GPtrArray *items;
    guint columns;           /* of a table */
    const char *flame_graph; /* HTML, under the heading that is its one item */
};

/* Borrows from the result. */
typedef struct td_outline {
    const char *title, *subtitle; /* phrases */
    GArray *passages;             /* of struct td_passage */
    GHashTable *featured; /* the metrics that it picks out, to plot or to show as examples */
    GPtrArray *pool;
} td_outline;

struct td_outline *td_outline_new(const struct td_gate_result *result);
void td_outline_free(struct td_outline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_outline, td_outline_free)

static inline const char *td_passage_cell(const struct td_passage *table, guint row, guint column)
{
    return table->items->pdata[row * table->columns + column];
}

#endif
