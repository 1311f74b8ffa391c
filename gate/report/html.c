/* The page of --report. */
#include "export/page.h"
#include "gate/report/anchors.h"
#include "gate/report/formats.h"
#include "gate/report/links.h"
#include "gate/report/passages.h"

extern const struct td_page_file td_report_style[], td_report_script[]; /* style.css, plot.js */

struct page {
    const struct td_gate_result *result;
    GString *html;
    GPtrArray *pool;
    GHashTable *anchors; /* those that are taken */
};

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

/* The attribute, or nothing: of a metric's rows, the first is the one that links lead to. */
static const char *id_of(const struct page *page, const char *anchor)
{
    bool is_free = anchor && g_hash_table_add(page->anchors, (void *)anchor);
    return is_free ? td_say(page->pool, " id=\"%s\"", anchor) : "";
}

static const char *first_item(const struct page *page, const struct td_passage *passage)
{
    return td_html_of(page->pool, passage->items->pdata[0]);
}

static void append_heading(const struct page *page, const struct td_passage *heading)
{
    const char *anchor = td_heading_anchor(page->pool, heading->items->pdata[0]);
    const char *text = td_html_of(page->pool, td_unlinked(page->pool, heading->items->pdata[0]));
    g_string_append_printf(page->html, "<h2%s><a href=\"#%s\">%s</a></h2>\n", id_of(page, anchor),
                           anchor, text);
}

static void append_list(const struct page *page, const struct td_passage *list)
{
    const char *tag = list->kind == TD_PASSAGE_STEPS ? "ol" : "ul";
    g_string_append_printf(page->html, "<%s%s>", tag,
                           list->kind == TD_PASSAGE_LEAD ? " class=\"lead\"" : "");
    for (guint i = 0; i < list->items->len; i++) {
        const char *item = list->items->pdata[i], *detail = td_detail_of(item);
        g_string_append_printf(page->html, "<li%s>%s</li>\n", detail ? " class=\"detail\"" : "",
                               td_html_of(page->pool, detail ? detail : item));
    }
    g_string_append_printf(page->html, "</%s>\n", tag);
}

/* A cell carries its heading, to show where the screen is too narrow for columns. */
static void append_row(const struct page *page, const struct td_passage *table, guint row,
                       char *const *labels)
{
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
    const char *anchor = table->row_anchors ? table->row_anchors->pdata[row - 1] : NULL;
    g_autofree char *kind =
        g_markup_escape_text(td_unquoted(pool, td_passage_cell(table, row, 0)), -1);
    g_string_append_printf(page->html, "<tr%s data-kind=\"%s\">", id_of(page, anchor), kind);
    for (guint column = 0; column < table->columns; column++) {
        g_string_append_printf(page->html, "<td data-label=\"%s\">%s</td>", labels[column],
                               td_html_of(pool, td_passage_cell(table, row, column)));
    }
    g_string_append(page->html, "</tr>\n");
}

static void append_table(const struct page *page, const struct td_passage *table)
{
    g_string_append(page->html, "<div class=\"rows\"><table><thead><tr>");
    for (guint column = 0; column < table->columns; column++)
        g_string_append_printf(page->html, "<th>%s</th>",
                               td_html_of(page->pool, td_passage_cell(table, 0, column)));
    g_string_append(page->html, "</tr></thead>\n");
    g_auto(GStrv) labels = g_new0(char *, table->columns + 1);
    for (guint column = 0; column < table->columns; column++)
        labels[column] =
            g_markup_escape_text(td_unquoted(page->pool, td_passage_cell(table, 0, column)), -1);
    for (guint row = 1; row * table->columns < table->items->len; row++)
        append_row(page, table, row, labels);
    g_string_append(page->html, "</table></div>\n");
}

static void append_flame_graph(const struct page *page, const struct td_passage *graph)
{
    g_autofree char *widget = td_flame_graph_of_json(graph->flame_graph);
    g_string_append_printf(page->html, "<h3>%s</h3>\n%s", first_item(page, graph), widget);
}

static void append_plots(const struct page *page, const struct td_passage *plots)
{
    const char *sides = page->result->only_budgets
                            ? "<i class=\"candidate\">●</i> candidate"
                            : "<i class=\"baseline\">●</i> baseline, above "
                              "<i class=\"candidate\">●</i> candidate, below";
    g_string_append_printf(page->html,
                           "<p class=\"legend\">%s. Point at a run, or use the arrow keys, to see "
                           "where it is from%s.</p>\n<div class=\"plots\">\n",
                           sides, page->result->links_root ? " and to reach its trace" : "");
    for (guint i = 0; i < plots->items->len; i++)
        td_append_plot(page->html, page->result, plots->items->pdata[i]);
    g_string_append(page->html, "</div>\n");
}

static void begin_fold(const struct page *page, const struct td_passage *fold)
{
    const char *link =
        fold->anchor
            ? td_say(page->pool, "<a class=\"self\" href=\"#%s\">Link to this scenario</a>",
                     fold->anchor)
            : "";
    g_string_append_printf(page->html, "<details%s%s><summary>%s</summary>%s\n",
                           id_of(page, fold->anchor), fold->is_open ? " open" : "",
                           first_item(page, fold), link);
}

static void end_fold(const struct page *page, G_GNUC_UNUSED const struct td_passage *end)
{
    g_string_append(page->html, "</details>\n");
}

static void append_markup(const struct page *page, const struct td_passage *markup)
{
    g_string_append(page->html, markup->items->pdata[0]);
}

static void (*const appenders[])(const struct page *page, const struct td_passage *passage) = {
    [TD_PASSAGE_LEAD] = append_list,
    [TD_PASSAGE_HEADING] = append_heading,
    [TD_PASSAGE_LIST] = append_list,
    [TD_PASSAGE_TABLE] = append_table,
    [TD_PASSAGE_FLAME_GRAPH] = append_flame_graph,
    [TD_PASSAGE_STEPS] = append_list,
    [TD_PASSAGE_PLOTS] = append_plots,
    [TD_PASSAGE_FOLD] = begin_fold,
    [TD_PASSAGE_FOLD_END] = end_fold,
    [TD_PASSAGE_HTML] = append_markup,
};

char *td_outline_html(const struct td_outline *outline, const struct td_gate_result *result,
                      const struct td_page *additions)
{
    g_autoptr(GString) html = g_string_new(NULL);
    g_autoptr(GHashTable) anchors = g_hash_table_new(g_str_hash, g_str_equal);
    struct page page = {result, html, outline->pool, anchors};
    g_string_printf(html, "<main data-kind=\"%s\">\n",
                    result ? td_verdict_name(result->verdict) : "");
    for (guint i = 0; i < outline->passages->len; i++) {
        const struct td_passage *passage = &g_array_index(outline->passages, struct td_passage, i);
        appenders[passage->kind](&page, passage);
    }
    g_string_append(html, "</main>\n");
    g_autofree char *style = g_strconcat(td_report_style->text, additions->style, NULL);
    g_autofree char *script = g_strconcat(td_report_script->text, additions->script, NULL);
    return td_page_html(&(struct td_page){.title = td_unquoted(outline->pool, outline->title),
                                          .subtitle = td_unquoted(outline->pool, outline->subtitle),
                                          .body = html->str,
                                          .style = style,
                                          .script = script,
                                          .navigation = additions->navigation});
}

char *td_report_html(const struct td_gate_result *result)
{
    g_autoptr(td_outline) outline = td_outline_new_empty();
    const char *address = td_verdict_address(outline->pool, result);
    if (address)
        td_add_item(td_outline_add_list(outline),
                    td_say_link(outline->pool, address, "This verdict on the server"));
    td_outline_add_result(outline, result, TD_OUTLINE_PAGE);
    return td_outline_html(outline, result, &(struct td_page){0});
}
