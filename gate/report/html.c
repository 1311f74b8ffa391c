/* The page of --report. */
#include "export/page.h"
#include "gate/report/formats.h"

extern const struct td_page_file td_report_style[]; /* style.css */

static const char *tag_of(char mark, bool is_quoted)
{
    if (mark == *TD_QUOTE)
        return is_quoted ? "</bdi>" : "<bdi>";
    if (mark == *TD_LINK)
        return "<a href=\"";
    return mark == *TD_LINK_TEXT ? "\">" : "</a>";
}

const char *td_html_of(GPtrArray *pool, const char *phrase)
{
    g_autoptr(GString) html = g_string_new(NULL);
    bool is_quoted = false;
    for (const char *at = phrase;; at++) {
        size_t length = strcspn(at, TD_QUOTE TD_LINK TD_LINK_TEXT TD_LINK_END);
        g_autofree char *escaped = g_markup_escape_text(at, (gssize)length);
        g_string_append(html, escaped);
        at += length;
        if (!*at)
            return td_say(pool, "%s", html->str);
        g_string_append(html, tag_of(*at, is_quoted));
        is_quoted ^= *at == *TD_QUOTE;
    }
}

static void append_items(GString *html, GPtrArray *pool, const char *tag, const GPtrArray *items)
{
    for (guint i = 0; i < items->len; i++)
        g_string_append_printf(html, "<%s>%s</%s>\n", tag, td_html_of(pool, items->pdata[i]), tag);
}

static void append_table(GString *html, GPtrArray *pool, const struct td_passage *table)
{
    g_string_append(html, "<div class=\"rows\"><table>\n");
    for (guint row = 0; row < table->items->len / table->columns; row++) {
        g_string_append_printf(html, "<tr data-kind=\"%s\">", td_passage_cell(table, row, 0));
        for (guint column = 0; column < table->columns; column++)
            g_string_append_printf(html, row ? "<td>%s</td>" : "<th>%s</th>",
                                   td_html_of(pool, td_passage_cell(table, row, column)));
        g_string_append(html, "</tr>\n");
    }
    g_string_append(html, "</table></div>\n");
}

static void append_passage(GString *html, GPtrArray *pool, const struct td_passage *passage)
{
    switch (passage->kind) {
    case TD_PASSAGE_HEADING:
        append_items(html, pool, "h2", passage->items);
        break;
    case TD_PASSAGE_LEAD:
    case TD_PASSAGE_LIST:
        g_string_append(html, passage->kind == TD_PASSAGE_LEAD ? "<ul class=\"lead\">" : "<ul>");
        append_items(html, pool, "li", passage->items);
        g_string_append(html, "</ul>\n");
        break;
    case TD_PASSAGE_TABLE:
        append_table(html, pool, passage);
        break;
    case TD_PASSAGE_PLOTS:
        g_string_append(html, "<h2>Each run <small><i class=\"baseline\">●</i> baseline "
                              "<i class=\"candidate\">●</i> candidate</small></h2>\n"
                              "<div class=\"plots\">\n");
        for (guint i = 0; i < passage->items->len; i++)
            td_append_plot(html, pool, passage->items->pdata[i]);
        g_string_append(html, "</div>\n");
        break;
    case TD_PASSAGE_FLAME_GRAPH:
        append_items(html, pool, "h3", passage->items);
        g_string_append(html, passage->flame_graph);
        break;
    }
}

char *td_report_html(const struct td_gate_result *result)
{
    g_autoptr(td_outline) outline = td_outline_new(result);
    g_autoptr(GString) html = g_string_new(NULL);
    g_string_printf(html, "<main data-kind=\"%s\">\n", td_verdict_name(result->verdict));
    for (guint i = 0; i < outline->passages->len; i++)
        append_passage(html, outline->pool,
                       &g_array_index(outline->passages, struct td_passage, i));
    g_string_append(html, "</main>\n");
    return td_page_html(&(struct td_page){.title = td_unquoted(outline->pool, outline->title),
                                          .subtitle = outline->subtitle,
                                          .body = html->str,
                                          .style = td_report_style->text});
}
