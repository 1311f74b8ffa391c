/* For terminals and CI logs. No line starts with a name, so none can pass for a CI command. */
#include "gate/report/formats.h"
#include "gate/report/links.h"

enum {
    MOST_ROWS = 50,
    WIDEST_PADDING = 40,
    SCREEN_BYTES = 8000,
};

static guint width_of(const char *phrase)
{
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
    guint width = 0;
    for (const char *at = td_unquoted(pool, phrase); *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (!g_unichar_iszerowidth(letter))
            width += g_unichar_iswide(letter) ? 2 : 1;
    }
    return width;
}

static void append_rest(GString *text, guint count)
{
    if (count)
        g_string_append_printf(text, "  and %u more, which --format json lists\n", count);
}

static void append_list(GString *text, const GPtrArray *items)
{
    guint shown = MIN(items->len, MOST_ROWS);
    for (guint i = 0; i < shown; i++)
        g_string_append_printf(text, "  %s\n", (const char *)items->pdata[i]);
    append_rest(text, items->len - shown);
}

/* The subject goes last, where its length moves no other column. */
static void append_table(GString *text, const struct td_passage *table)
{
    guint rows = table->items->len / table->columns;
    guint shown = table->is_long ? rows : MIN(rows, 1 + MOST_ROWS);
    g_autofree guint *widths = g_new0(guint, table->columns);
    for (guint row = 0; row < shown; row++)
        for (guint column = 0; column < table->columns; column++)
            widths[column] = MAX(widths[column], width_of(td_passage_cell(table, row, column)));
    for (guint row = 0; row < shown; row++) {
        for (guint column = 0; column < table->columns; column++) {
            const char *cell = td_passage_cell(table, row, column);
            int padding = (int)MIN(widths[column] - width_of(cell), WIDEST_PADDING);
            if (column == 0)
                g_string_append_printf(text, "  %s%*s", cell, padding, "");
            else if (column != TD_SUBJECT_COLUMN)
                g_string_append_printf(text, "  %*s%s", padding, "", cell);
        }
        g_string_append_printf(text, "  %s\n", td_passage_cell(table, row, TD_SUBJECT_COLUMN));
    }
    append_rest(text, rows - shown);
}

char *td_report_text(const struct td_gate_result *result)
{
    g_autoptr(td_outline) outline = td_outline_new(result, td_plain_form(result, TD_OUTLINE_GATED));
    g_autoptr(GString) text = g_string_new(NULL);
    const char *address = td_verdict_address(outline->pool, result);
    const char *link = address ? td_say(outline->pool, "Plots and traces: %s\n", address) : "";
    g_string_printf(text, "%s\n%s\n%s", outline->title, outline->subtitle, link);
    const char *gap = "\n";
    for (guint i = 0; i < outline->passages->len; i++) {
        const struct td_passage *passage = &g_array_index(outline->passages, struct td_passage, i);
        if (passage->kind == TD_PASSAGE_FLAME_GRAPH)
            continue;
        g_string_append(text, gap);
        gap = passage->kind == TD_PASSAGE_HEADING ? "" : "\n";
        if (passage->kind == TD_PASSAGE_HEADING)
            g_string_append_printf(text, "%s\n", (const char *)passage->items->pdata[0]);
        else if (passage->kind == TD_PASSAGE_TABLE)
            append_table(text, passage);
        else
            append_list(text, passage->items);
    }
    if (text->len > SCREEN_BYTES) /* the first line has scrolled away */
        g_string_append_printf(text, "\n%s\n%s", outline->title, link);
    return g_strdup(td_unquoted(outline->pool, text->str));
}

void td_write_text(FILE *out, const struct td_gate_result *result)
{
    g_autofree char *text = td_report_text(result);
    fputs(text, out);
}

void td_report_calibration(FILE *out, const struct td_calibration *calibration)
{
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
    fprintf(out, "False alarms: %.1f%% of %zu gates on unchanged code, from the runs of %s.\n",
            calibration->false_alarm_percent, calibration->splits,
            td_say_count(pool, calibration->builds, "build"));
    fprintf(out, "Not green, counting inconclusive and missing: %.1f%%.\n",
            calibration->not_green_percent);
    if (calibration->metric_count > 0)
        fputs("\n  Not green  Metric\n", out);
    for (size_t i = 0; i < calibration->metric_count; i++) {
        const struct td_noisy_metric *metric = &calibration->metrics[i];
        fprintf(out, "  %8.1f%%  %s%s\n", metric->not_green_percent,
                td_unquoted(pool, td_say_quoted(pool, metric->name)),
                td_unquoted(pool, td_say_after(pool, " in ", metric->scenario)));
    }
}
