/* Appends passages to an outline. Those that return an array return the passage's empty items. */
#ifndef TD_GATE_PASSAGES_H
#define TD_GATE_PASSAGES_H

#include "gate/report/outline.h"

#define TD_ROW(...) ((const char *const[]){__VA_ARGS__, NULL})

GPtrArray *td_outline_add_passage(struct td_outline *outline, struct td_passage passage);
GPtrArray *td_outline_add_list(struct td_outline *outline);
void td_outline_add_heading(struct td_outline *outline, const char *phrase);

/* Its items begin with the headings. Those and a row are made with TD_ROW. */
GPtrArray *td_outline_add_table(struct td_outline *outline, const char *const *headings);
void td_add_cells(GPtrArray *cells, const char *const *row);

/* Gives the row that was just added an id from anchors.h. All rows of its table need one. */
void td_outline_anchor_row(struct td_outline *outline, const char *anchor);

/* Only for a page's outline. `metrics` are struct td_metric_result, and `anchor` may be NULL. */
void td_outline_add_plots(struct td_outline *outline, const GPtrArray *metrics);
void td_outline_begin_fold(struct td_outline *outline, const char *phrase, const char *anchor,
                           bool is_open);
void td_outline_end_fold(struct td_outline *outline);
void td_outline_add_html(struct td_outline *outline, const char *markup); /* borrows it */

static inline struct td_passage *td_outline_last(const struct td_outline *outline)
{
    return &g_array_index(outline->passages, struct td_passage, outline->passages->len - 1);
}

static inline void td_add_item(GPtrArray *items, const void *item)
{
    g_ptr_array_add(items, (void *)item);
}

#endif
