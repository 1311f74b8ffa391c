#include "codec/formats/results/numbers.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define DIGITS "0123456789"

static const struct notation {
    const char *name;
    char decimal_mark;
    const char *group_mark;
    char separator; /* that spreadsheets put between cells in this notation */
} notations[] = {
    [TD_DECIMAL_POINT] = {"point", '.', ",", ','},
    [TD_DECIMAL_COMMA] = {"comma", ',', ".", ';'},
};

/* In either notation: spaces, also no-break and thin ones, and apostrophes. */
static const char *const group_marks[] = {" ", "\u00a0", "\u202f", "\u2009", "'", "\u2019"};

/* The mark that `text` starts with, or NULL. */
static const char *group_mark_at(const char *text, const struct notation *notation)
{
    for (size_t i = 0; i < G_N_ELEMENTS(group_marks); i++)
        if (g_str_has_prefix(text, group_marks[i]))
            return group_marks[i];
    return g_str_has_prefix(text, notation->group_mark) ? notation->group_mark : NULL;
}

/* Moves the sign and the whole part to `plain`, without group marks. False if its groups are not
 * those of thousands: "0,234", "1,23" and "1234,567". India's "1,23,456" is. */
static bool take_whole_part(const char **text, const struct notation *notation, GString *plain)
{
    size_t sign = strspn(*text, "+-"), size = strspn(*text + sign, DIGITS);
    bool can_lead = size >= 1 && size <= 3 && (*text)[sign] != '0';
    g_string_append_len(plain, *text, (gssize)(sign + size));
    *text += sign + size;

    const char *mark = group_mark_at(*text, notation);
    if (!mark)
        return true;
    while (g_str_has_prefix(*text, mark)) {
        *text += strlen(mark);
        size = strspn(*text, DIGITS);
        if (size != 3 && !(size == 2 && *mark == ','))
            return false;
        g_string_append_len(plain, *text, (gssize)size);
        *text += size;
    }
    return can_lead && size == 3;
}

static bool parse(const char *text, const struct notation *notation, double *out)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    if (!take_whole_part(&text, notation, plain) || strstr(text, notation->group_mark))
        return false;
    g_string_append(plain, text);
    char *mark = strchr(plain->str, notation->decimal_mark), *end = NULL;
    if (mark)
        *mark = '.';
    *out = g_ascii_strtod(plain->str, &end);
    return !*end && fabs(*out) <= TD_LARGEST_NUMBER;
}

bool td_number_read(struct td_number_column *column, const char *text, size_t line,
                    struct td_number *out)
{
    double *with_point = &out->by_mark[TD_DECIMAL_POINT];
    double *with_comma = &out->by_mark[TD_DECIMAL_COMMA];
    bool point_fits = parse(text, &notations[TD_DECIMAL_POINT], with_point);
    bool comma_fits = parse(text, &notations[TD_DECIMAL_COMMA], with_comma);
    if (!point_fits && !comma_fits)
        return false;

    if (point_fits != comma_fits) {
        enum td_decimal_mark mark = point_fits ? TD_DECIMAL_POINT : TD_DECIMAL_COMMA;
        column->shows[mark] = true;
        column->shows_groups |= strstr(text, notations[mark].group_mark) != NULL;
        *with_point = *with_comma = point_fits ? *with_point : *with_comma;
    } else if (strpbrk(text, ".,")) {
        struct td_doubtful_number *first =
            &column->doubtful[strchr(text, '.') ? TD_DECIMAL_POINT : TD_DECIMAL_COMMA];
        if (!first->line) {
            first->line = line;
            g_strlcpy(first->text, text, sizeof first->text);
        }
    } else if (!text[strspn(text, "+-" DIGITS)]) {
        column->has_hundreds |= fabs(*with_point) >= 100 && fabs(*with_point) < 1000;
        column->has_ungrouped |= fabs(*with_point) >= 1000;
    }
    return true;
}

static bool fail_doubtful(const struct td_number_column *column, enum td_decimal_mark mark,
                          struct td_error *err)
{
    const struct td_doubtful_number *number = &column->doubtful[mark];
    int whole = (int)strcspn(number->text, ".,");
    const char *rest = number->text + whole + 1;
    return td_fail(err, TD_E_MALFORMED,
                   "line %zu: the %s in \"%s\" could mark decimals or thousands; write %.*s.%s0 or "
                   "%.*s%s",
                   number->line, notations[mark].name, number->text, whole, number->text, rest,
                   whole, number->text, rest);
}

bool td_number_column_mark(const struct td_number_column *column, char separator,
                           enum td_decimal_mark *out, struct td_error *err)
{
    bool shows_point = column->shows[TD_DECIMAL_POINT],
         shows_comma = column->shows[TD_DECIMAL_COMMA];
    *out = shows_comma ? TD_DECIMAL_COMMA : TD_DECIMAL_POINT;
    if (shows_point != shows_comma) {
        enum td_decimal_mark other = shows_comma ? TD_DECIMAL_POINT : TD_DECIMAL_COMMA;
        bool separator_disagrees = separator == notations[other].separator && !column->shows_groups;
        return !separator_disagrees || !column->doubtful[other].line ||
               fail_doubtful(column, other, err);
    }

    /* Whole numbers that stop short of 1000 suggest that the larger ones are grouped. */
    bool is_mixed = shows_point, seems_grouped = column->has_hundreds && !column->has_ungrouped;
    if (column->doubtful[TD_DECIMAL_COMMA].line && (is_mixed || !seems_grouped || separator != ','))
        return fail_doubtful(column, TD_DECIMAL_COMMA, err);
    if (column->doubtful[TD_DECIMAL_POINT].line &&
        (is_mixed || (seems_grouped && separator == ';')))
        return fail_doubtful(column, TD_DECIMAL_POINT, err);
    return true;
}
