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
