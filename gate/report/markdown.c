/* A pull-request comment. Names stand in code spans, where no markup, link or mention is read. */
#include "gate/report/formats.h"

/* GitHub takes 65,536 characters. No one list or table may crowd out the others. */
enum {
    MOST_BYTES = 60000,
    PASSAGE_BYTES = 8000,
};

static void append_phrase(GString *markdown, const char *phrase, bool in_table)
{
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) pieces = g_strsplit(td_unlinked(pool, phrase), TD_QUOTE, -1);
    for (guint i = 0; pieces[i]; i++) {
        g_autoptr(GString) piece = g_string_new(pieces[i]);
        if (in_table)
            g_string_replace(piece, "|", "\\|", 0);
        bool is_quoted = i % 2 == 1;
        if (!is_quoted)
            g_string_append(markdown, piece->str);
        else
            g_string_append_printf(markdown, strchr(piece->str, '`') ? "`` %s ``" : "`%s`",
                                   piece->str);
    }
}

static void append_line(GString *markdown, const char *prefix, const char *phrase)
{
    g_string_append(markdown, prefix);
    append_phrase(markdown, phrase, false);
    g_string_append_c(markdown, '\n');
}

static void append_row(GString *markdown, const struct td_passage *table, guint row)
{
    for (guint column = 0; column < table->columns; column++) {
        g_string_append(markdown, "| ");
        append_phrase(markdown, td_passage_cell(table, row, column), true);
        g_string_append_c(markdown, ' ');
    }
    g_string_append(markdown, "|\n");
    if (row > 0)
        return;
    for (guint column = 0; column < table->columns; column++)
        g_string_append(markdown, column <= TD_SUBJECT_COLUMN ? "|---" : "|--:");
    g_string_append(markdown, "|\n");
}

static void append_passage(GString *markdown, const struct td_passage *passage)
{
    bool is_table = passage->kind == TD_PASSAGE_TABLE;
    guint lines = passage->items->len / (is_table ? passage->columns : 1), line = 0;
    g_string_append_c(markdown, '\n');
    for (gsize end = markdown->len + PASSAGE_BYTES; line < lines && markdown->len < end; line++) {
        if (is_table)
            append_row(markdown, passage, line);
        else
            append_line(markdown, passage->kind == TD_PASSAGE_HEADING ? "### " : "- ",
                        passage->items->pdata[line]);
    }
    if (line < lines)
        g_string_append_printf(markdown, "\nAnd %u more, which `--report` shows.\n", lines - line);
}

void td_write_markdown(FILE *out, const struct td_gate_result *result)
{
    g_autoptr(td_outline) outline = td_outline_new(result);
    g_autoptr(GString) markdown = g_string_new(NULL);
    append_line(markdown, "## ", outline->title);
    append_line(markdown, "\n", outline->subtitle);
    for (guint i = 0; i < outline->passages->len; i++) {
        const struct td_passage *passage = &g_array_index(outline->passages, struct td_passage, i);
        gsize before = markdown->len;
        if (passage->kind != TD_PASSAGE_PLOTS && passage->kind != TD_PASSAGE_FLAME_GRAPH)
            append_passage(markdown, passage);
        if (markdown->len > MOST_BYTES) {
            g_string_truncate(markdown, before);
            g_string_append(markdown,
                            "\nThe rest is too long for a comment; `--report` shows it.\n");
            break;
        }
    }
    fputs(markdown->str, out);
}
