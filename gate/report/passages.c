#include "gate/report/passages.h"

GPtrArray *td_outline_add_passage(struct td_outline *outline, struct td_passage passage)
{
    passage.items = g_ptr_array_new();
    g_array_append_val(outline->passages, passage);
    return passage.items;
}

GPtrArray *td_outline_add_list(struct td_outline *outline)
{
    return td_outline_add_passage(outline, (struct td_passage){.kind = TD_PASSAGE_LIST});
}

void td_outline_add_heading(struct td_outline *outline, const char *phrase)
{
    td_add_item(td_outline_add_passage(outline, (struct td_passage){.kind = TD_PASSAGE_HEADING}),
                phrase);
}

void td_add_cells(GPtrArray *cells, const char *const *row)
{
    while (*row)
        td_add_item(cells, *row++);
}

GPtrArray *td_outline_add_table(struct td_outline *outline, const char *const *headings)
{
    GPtrArray *cells = td_outline_add_passage(
        outline,
        (struct td_passage){.kind = TD_PASSAGE_TABLE, .columns = g_strv_length((char **)headings)});
    td_add_cells(cells, headings);
    return cells;
}

void td_outline_anchor_row(struct td_outline *outline, const char *anchor)
{
    struct td_passage *table = td_outline_last(outline);
    if (!table->row_anchors)
        table->row_anchors = g_ptr_array_new();
    td_add_item(table->row_anchors, anchor);
}

void td_outline_add_plots(struct td_outline *outline, const GPtrArray *metrics)
{
    g_ptr_array_extend(
        td_outline_add_passage(outline, (struct td_passage){.kind = TD_PASSAGE_PLOTS}),
        (GPtrArray *)metrics, NULL, NULL);
}

void td_outline_begin_fold(struct td_outline *outline, const char *phrase, const char *anchor,
                           bool is_open)
{
    struct td_passage fold = {.kind = TD_PASSAGE_FOLD, .anchor = anchor, .is_open = is_open};
    td_add_item(td_outline_add_passage(outline, fold), phrase);
}

void td_outline_end_fold(struct td_outline *outline)
{
    td_outline_add_passage(outline, (struct td_passage){.kind = TD_PASSAGE_FOLD_END});
}

void td_outline_add_html(struct td_outline *outline, const char *markup)
{
    td_add_item(td_outline_add_passage(outline, (struct td_passage){.kind = TD_PASSAGE_HTML}),
                markup);
}
