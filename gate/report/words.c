#include "gate/report/words.h"

#include "base/heap.h"
#include "gate/measurements/units.h"

#include <math.h>

#define LEAST_PLAIN_PERCENT 1e-4 /* %g would give less an exponent */
#define LEAST_PERCENT 1e-10      /* less is an error of rounding */

enum {
    KEPT_AT_EACH_END = 150, /* characters of a long name */
    NAMED_MODELS = 3,
};

const char *td_keep(GPtrArray *pool, char *text)
{
    g_ptr_array_add(pool, text);
    return text;
}

const char *td_say(GPtrArray *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return td_keep(pool, text);
}

/* CI systems obey these anywhere in a line of a log or of a JUnit file. */
static bool starts_ci_command(const char *text)
{
    static const char *const commands[] = {"##[", "##vso[", "##teamcity[", "[[ATTACHMENT|"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_ascii_strncasecmp(text, commands[i], strlen(commands[i])) == 0)
            return true;
    return false;
}

static bool needs_escape(const char *at)
{
    gunichar letter = g_utf8_get_char(at);
    GUnicodeType type = g_unichar_type(letter);
    bool breaks_line = type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
    /* With no run of backticks inside it, two of them fence any name in Markdown. */
    return !g_unichar_isprint(letter) || breaks_line || starts_ci_command(at) ||
           (at[0] == '`' && at[1] == '`');
}

/* Most names are, and a large report has tens of thousands. Every CI command has a bracket. */
static bool is_plain_ascii(const char *text)
{
    while (g_ascii_isprint(*text) && *text != '[' && *text != '`')
        text++;
    return !*text;
}

const char *td_say_escaped(GPtrArray *pool, const char *text)
{
    if (is_plain_ascii(text))
        return td_keep(pool, g_strdup(text));
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *shown = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (needs_escape(at))
            g_string_append_printf(shown, letter < 0x80 ? "\\x%02x" : "\\u{%x}", letter);
        else
            g_string_append_unichar(shown, letter);
    }
    return td_keep(pool, g_string_free(shown, false));
}

const char *td_say_quoted(GPtrArray *pool, const char *text)
{
    if (!text || !*text)
        return "";
    const char *shown = td_say_escaped(pool, text);
    glong length = g_utf8_strlen(shown, -1);
    if (length > 2 * KEPT_AT_EACH_END)
        shown = td_say(pool, "%.*s…%s",
                       (int)(g_utf8_offset_to_pointer(shown, KEPT_AT_EACH_END) - shown), shown,
                       g_utf8_offset_to_pointer(shown, length - KEPT_AT_EACH_END));
    return td_say(pool, TD_QUOTE "%s" TD_QUOTE, shown);
}

const char *td_say_after(GPtrArray *pool, const char *prefix, const char *text)
{
    const char *quoted = td_say_quoted(pool, text);
    return *quoted ? td_say(pool, "%s%s", prefix, quoted) : "";
}

const char *td_say_link(GPtrArray *pool, const char *address, const char *phrase)
{
    if (!address)
        return phrase;
    return td_say(pool, TD_LINK "%s" TD_LINK_TEXT "%s" TD_LINK_END, address, phrase);
}

const char *td_unlinked(GPtrArray *pool, const char *phrase)
{
    if (!strchr(phrase, *TD_LINK))
        return phrase;
    GString *text = g_string_new(NULL);
    for (const char *at = phrase; *at; at++) {
        if (*at == *TD_LINK)
            at = strchr(at, *TD_LINK_TEXT);
        else if (*at != *TD_LINK_END)
            g_string_append_c(text, *at);
    }
    return td_keep(pool, g_string_free(text, false));
}

const char *td_unquoted(GPtrArray *pool, const char *phrase)
{
    g_auto(GStrv) pieces = g_strsplit(td_unlinked(pool, phrase), TD_QUOTE, -1);
    return td_keep(pool, g_strjoinv("", pieces));
}

const char *td_say_count(GPtrArray *pool, size_t count, const char *noun)
{
    return td_say(pool, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

const char *td_say_amount(GPtrArray *pool, double value, const char *unit)
{
    return td_keep(pool, td_amount_text(value, unit));
}

const char *td_say_rise(GPtrArray *pool, double value, const char *unit)
{
    return td_say(pool, "%s%s", value > 0 ? "+" : "", td_say_amount(pool, value, unit));
}

const char *td_say_change(GPtrArray *pool, struct td_change change, const char *unit)
{
    if (isnan(change.percent))
        return td_say_rise(pool, change.amount, unit);
    double size = fabs(change.percent);
    if (size < LEAST_PERCENT)
        return "+0%";
    if (size < LEAST_PLAIN_PERCENT)
        return td_say(pool, "%+.*f%%", (int)-floor(log10(size)), change.percent);
    return td_say(pool, size >= 0.1 && size < 1e6 ? "%+.1f%%" : "%+.1g%%", change.percent);
}

const char *td_say_detectable(GPtrArray *pool, const struct td_figures *figures, const char *unit)
{
    if (fabs(figures->detectable.percent) > 100)
        return td_say_rise(pool, figures->detectable.amount, unit);
    return td_say_change(pool, figures->detectable, unit);
}

const char *td_say_interval(GPtrArray *pool, const struct td_figures *figures, const char *unit)
{
    const char *low = td_say_change(pool, figures->low, unit);
    const char *high = td_say_change(pool, figures->high, unit);
    return *low && *high ? td_say(pool, "%s to %s", low, high) : "";
}

const char *td_say_metric(GPtrArray *pool, const struct td_metric_result *metric)
{
    return td_say(pool, "%s%s", td_say_quoted(pool, metric->name),
                  td_say_after(pool, " in ", metric->scenario));
}

const char *td_say_subject(GPtrArray *pool, const struct td_metric_result *metric)
{
    const char *model = metric->deciding_model ? metric->deciding_model->model : NULL;
    return td_say(pool, "%s%s", td_say_metric(pool, metric), td_say_after(pool, " on ", model));
}

static void add_clause(GString *sentence, const char *prefix, const char *clause)
{
    if (*clause)
        g_string_append_printf(sentence, "%s%s", sentence->len ? prefix : "", clause);
}

static int by_size_of_change(const void *a, const void *b)
{
    const struct td_model_result *const *first = a, *const *second = b;
    /* A change from zero has no share, and comes first. */
    double first_size = fmin(fabs((*first)->figures.change.percent), INFINITY);
    double second_size = fmin(fabs((*second)->figures.change.percent), INFINITY);
    return TD_COMPARE(second_size, first_size);
}

/* The changes that the metric's deciding figures leave out, or average. */
static const char *say_models(GPtrArray *pool, const struct td_metric_result *metric)
{
    if (metric->models->len < 2 || (!metric->deciding_model && metric->verdict != TD_REGRESSION))
        return "";
    g_autoptr(GPtrArray) models = g_ptr_array_new();
    for (guint i = 0; i < metric->models->len; i++)
        if (metric->models->pdata[i] != metric->deciding_model)
            g_ptr_array_add(models, metric->models->pdata[i]);
    g_ptr_array_sort(models, by_size_of_change);
    GString *text = g_string_new(metric->deciding_model ? "other models:" : "by model:");
    for (guint i = 0; i < MIN(models->len, NAMED_MODELS); i++) {
        const struct td_model_result *model = models->pdata[i];
        const char *figure =
            td_model_has_baseline(model)
                ? td_say_change(pool, model->figures.change, metric->unit)
                : td_say(pool, "at %s",
                         td_say_amount(pool, model->figures.candidate, metric->unit));
        g_string_append_printf(text, "%s %s %s", i > 0 ? "," : "",
                               *model->model ? td_say_quoted(pool, model->model) : "(unnamed)",
                               figure);
    }
    if (models->len > NAMED_MODELS)
        g_string_append_printf(text, ", and %u more", models->len - NAMED_MODELS);
    return td_keep(pool, g_string_free(text, false));
}

/* Of a regression that a test found on one model, the reason only names that model. */
static const char *say_reason(GPtrArray *pool, const struct td_metric_result *metric)
{
    bool is_in_subject =
        metric->deciding_model && metric->verdict == TD_REGRESSION && !metric->is_past_budget;
    return is_in_subject ? "" : td_say_quoted(pool, metric->reason);
}

const char *td_say_note(GPtrArray *pool, const struct td_metric_result *metric)
{
    GString *note = g_string_new(say_reason(pool, metric));
    if (metric->more_runs > 0)
        add_clause(note, "; ",
                   td_say(pool, "needs %s a side on each model",
                          td_say_count(pool, metric->more_runs, "more run")));
    add_clause(note, "; ", say_models(pool, metric));
    return td_keep(pool, g_string_free(note, false));
}

const char *td_say_finding(GPtrArray *pool, const struct td_metric_result *metric)
{
    const struct td_figures *figures = td_deciding_figures(metric);
    const char *unit = metric->unit;
    /* Past a budget, the change is not why it failed, and may be none. */
    GString *sentence = g_string_new(metric->is_past_budget ? say_reason(pool, metric) : "");
    if (metric->is_past_budget && isnan(figures->baseline))
        return td_keep(pool, g_string_free(sentence, false));
    add_clause(sentence, "; ", td_say_change(pool, figures->change, unit));
    const char *interval = td_say_interval(pool, figures, unit);
    if (*interval)
        g_string_append_printf(sentence, " (%s)", interval);
    add_clause(sentence, ", ", td_say_amount(pool, figures->baseline, unit));
    add_clause(sentence, " → ", td_say_amount(pool, figures->candidate, unit));
    if (!metric->is_past_budget) {
        add_clause(sentence, "; detectable ", td_say_detectable(pool, figures, unit));
        add_clause(sentence, "; ", td_say_note(pool, metric));
    }
    return td_keep(pool, g_string_free(sentence, false));
}
