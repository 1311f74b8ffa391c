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

static inline void td_add_item(GPtrArray *items, const void *item)
{
    g_ptr_array_add(items, (void *)item);
}

#endif
