/* A pull-request comment. Names stand in code spans, where no markup, link or mention is read. */
#include "gate/report/formats.h"
#include "gate/report/links.h"

/* GitHub takes 65,536 characters. No one list or table may crowd out the others, except a long
 * table: only such ones follow it. */
enum {
    MOST_BYTES = 58000,
    PASSAGE_BYTES = 8000,
    NOTE_BYTES = 4000, /* beyond MOST_BYTES, for saying what is left out */
    MOST_UNFOLDED_ROWS = 20,
    LONGEST_LINK = 500,
    LINK_BYTES = 4000, /* of a passage, beyond PASSAGE_BYTES: links must not crowd out its lines */
};

/* Its links in Markdown's own syntax, as far as `room` lasts. One to a part of the page needs that
 * page's address. */
static const char *with_links(GPtrArray *pool, const char *phrase, const char *page, size_t *room)
{
    g_autoptr(GString) linked = g_string_new(NULL);
    const char *start = NULL;
    while ((start = strchr(phrase, *TD_LINK))) {
        const char *text = strchr(start, *TD_LINK_TEXT) + 1, *end = strchr(text, *TD_LINK_END);
        const char *base = start[1] == '#' ? page : "";
        const char *address =
            td_say(pool, "](%s%.*s)", base ? base : "", (int)(text - start - 2), start + 1);
        bool is_linked = base && strlen(address) < MIN(*room, LONGEST_LINK);
        *room -= is_linked ? strlen("[") + strlen(address) : 0;
        g_string_append_printf(linked, "%.*s%s%.*s%s", (int)(start - phrase), phrase,
                               is_linked ? "[" : "", (int)(end - text), text,
                               is_linked ? address : "");
        phrase = end + 1;
    }
    return td_say(pool, "%s%s", linked->str, phrase);
}

/* Returns the bytes that they add. */
static size_t resolve_links(GPtrArray *pool, const struct td_passage *passage, const char *page)
{
    size_t room = LINK_BYTES;
    for (guint i = 0; i < passage->items->len; i++)
        if (strchr(passage->items->pdata[i], *TD_LINK))
            passage->items->pdata[i] =
                (void *)with_links(pool, passage->items->pdata[i], page, &room);
    return LINK_BYTES - room;
}

static void append_phrase(GString *markdown, const char *phrase, bool in_table)
{
    g_auto(GStrv) pieces = g_strsplit(phrase, TD_QUOTE, -1);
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

static void append_item(GString *markdown, const char *item)
{
    const char *detail = td_detail_of(item);
    append_line(markdown, detail ? "  - " : "- ", detail ? detail : item);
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

static guint lines_of(const struct td_passage *passage)
{
    return passage->items->len / (passage->kind == TD_PASSAGE_TABLE ? passage->columns : 1);
}

/* Returns how many fit before byte `end`. */
static guint append_lines(GString *markdown, const struct td_passage *passage, gsize end)
{
    for (guint line = 0; line < lines_of(passage); line++) {
        gsize before = markdown->len;
        if (passage->kind == TD_PASSAGE_TABLE)
            append_row(markdown, passage, line);
        else if (passage->kind == TD_PASSAGE_HEADING)
            append_line(markdown, "### ", passage->items->pdata[line]);
        else
            append_item(markdown, passage->items->pdata[line]);
        if (markdown->len > end) {
            g_string_truncate(markdown, before);
            return line;
        }
    }
    return lines_of(passage);
}

static void append_passage(GString *markdown, const struct td_passage *passage, size_t link_bytes,
                           const char *elsewhere)
{
    guint lines = lines_of(passage);
    bool is_folded = passage->is_long && lines - 1 > MOST_UNFOLDED_ROWS;
    if (is_folded)
        g_string_append_printf(markdown, "\n<details><summary>%u metrics</summary>\n", lines - 1);
    g_string_append_c(markdown, '\n');
    gsize end =
        passage->is_long ? MOST_BYTES : MIN(markdown->len + PASSAGE_BYTES + link_bytes, MOST_BYTES);
    guint shown = append_lines(markdown, passage, end);
    if (is_folded)
        g_string_append(markdown, "\n</details>\n");
    if (passage->kind == TD_PASSAGE_TABLE)
        shown = MAX(shown, 1); /* the headings are no row */
    if (shown < lines)
        g_string_append_printf(markdown, "\nAnd %u more, which %s shows.\n", lines - shown,
                               elsewhere);
}

/* Names the sections from passage `first` on. */
static void append_left_out(GString *markdown, const GArray *passages, guint first,
                            const char *elsewhere)
{
    g_string_append_printf(markdown, "\nThe rest is too long for a comment; %s shows it.\n",
                           elsewhere);
    for (guint i = first; i < passages->len && markdown->len < MOST_BYTES + NOTE_BYTES; i++) {
        const struct td_passage *passage = &g_array_index(passages, struct td_passage, i);
        if (passage->kind != TD_PASSAGE_HEADING)
            continue;
        g_string_append(markdown, "\n- ");
        append_phrase(markdown, passage->items->pdata[0], false);
        if (i + 1 < passages->len && passage[1].kind == TD_PASSAGE_TABLE)
            g_string_append_printf(markdown, ": %u", lines_of(&passage[1]) - 1);
    }
    g_string_append_c(markdown, '\n');
}

void td_write_markdown(FILE *out, const struct td_gate_result *result)
{
    g_autoptr(td_outline) outline = td_outline_new(result, td_plain_form(result, TD_OUTLINE_LONG));
    g_autoptr(GString) markdown = g_string_new(NULL);
    append_line(markdown, "## ", outline->title);
    append_line(markdown, "\n", outline->subtitle);
    GPtrArray *pool = outline->pool;
    const char *page = td_verdict_address(pool, result);
    const char *elsewhere = page ? td_say(pool, "[the verdict's page](%s)", page) : "`--report`";
    if (page)
        g_string_append_printf(markdown, "\n**[Open the verdict](%s)** for plots and traces.\n",
                               page);
    for (guint i = 0; i < outline->passages->len; i++) {
        const struct td_passage *passage = &g_array_index(outline->passages, struct td_passage, i);
        bool has_room = passage->kind == TD_PASSAGE_HEADING
                            ? markdown->len + PASSAGE_BYTES / 2 < MOST_BYTES
                            : markdown->len < MOST_BYTES;
        if (!has_room) {
            append_left_out(markdown, outline->passages, i, elsewhere);
            break;
        }
        if (passage->kind != TD_PASSAGE_FLAME_GRAPH)
            append_passage(markdown, passage, resolve_links(pool, passage, page), elsewhere);
    }
    fputs(markdown->str, out);
}
