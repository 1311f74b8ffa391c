#include "codec/formats/results/values.h"

#include "codec/formats/results/numbers.h"
#include "codec/formats/results/units.h"
#include "codec/metrics/metrics.h"

#define FIRST_LINE "# tracedock values"

static bool check_name(const struct td_results *values, const char *name, struct td_error *err)
{
    if (!*name || strlen(name) > TD_MAX_VALUE_NAME)
        return td_fail(err, TD_E_BAD_METRIC, "a metric's name must have 1 to %d bytes",
                       TD_MAX_VALUE_NAME);
    if (td_metric_is_built_in(name))
        return td_fail(err, TD_E_BAD_METRIC,
                       "%s is the name of a metric that traces give; choose another, such as "
                       "harness/%s",
                       name, name);
    for (guint i = 0; i < values->values->len; i++)
        if (g_str_equal(g_array_index(values->values, struct td_result, i).name, name))
            return td_fail(err, TD_E_BAD_METRIC,
                           "metric %s is given twice; send each run as an upload of its own", name);
    return values->values->len < TD_MAX_VALUES ||
           td_fail(err, TD_E_BAD_METRIC, "there are more than %d metrics; send them as a CSV file",
                   TD_MAX_VALUES);
}

static bool read_amount(const char *text, struct td_result *value, struct td_error *err)
{
    /* Not strtod alone, which also takes "nan" and "0x1B". */
    g_autofree char *digits = g_strndup(text, strspn(text, "0123456789+-.eE"));
    char *end = NULL;
    double number = g_ascii_strtod(digits, &end);
    const char *unit = text + (end - digits);
    if (unit == text || *unit == ',' || *unit == '.')
        return td_fail(err, TD_E_BAD_METRIC, "metric %s: \"%s\" is no plain number such as 1234.5",
                       value->name, text);
    unit += strspn(unit, " ");
    if (!td_result_set_amount(value, number, unit))
        return td_fail(err, TD_E_BAD_METRIC,
                       "metric %s: \"%s\" is no known unit, such as ms, s, MiB, %% or fps",
                       value->name, unit);
    return fabs(value->value) <= TD_LARGEST_NUMBER ||
           td_fail(err, TD_E_BAD_METRIC, "metric %s: %s is too large", value->name, text);
}

bool td_values_add(struct td_results *values, struct td_bytes pair, struct td_error *err)
{
    pair = td_bytes_trim(pair);
    if (!td_is_plain_text(pair))
        return td_fail(err, TD_E_BAD_METRIC, "a metric holds invalid UTF-8 or a control character");
    g_autofree char *text = g_strdup_printf("%.*s", TD_BYTES_ARG(pair));
    char *amount = strrchr(text, '=');
    if (!amount)
        return td_fail(err, TD_E_BAD_METRIC, "\"%s\" is not NAME=VALUE, such as launch=412ms",
                       text);
    *amount++ = '\0';

    g_autofree char *name = g_utf8_normalize(g_strstrip(text), -1, G_NORMALIZE_NFC);
    struct td_result value = {.name = name};
    if (!check_name(values, name, err) || !read_amount(g_strstrip(amount), &value, err))
        return false;
    td_results_add(values, value);
    return true;
}

GStrv td_values_pairs(const struct td_results *values)
{
    guint count = values ? values->values->len : 0;
    GStrv pairs = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++) {
        const struct td_result *value = &g_array_index(values->values, struct td_result, i);
        char number[G_ASCII_DTOSTR_BUF_SIZE];
        g_ascii_dtostr(number, sizeof number, value->value);
        pairs[i] = g_strconcat(value->name, "=", number, value->unit, NULL);
    }
    return pairs;
}

char *td_values_file(const struct td_results *values)
{
    g_auto(GStrv) pairs = td_values_pairs(values);
    g_autofree char *lines = g_strjoinv("\n", pairs);
    return g_strconcat(FIRST_LINE "\n", lines, "\n", NULL);
}

bool td_values_recognise(const char *head)
{
    return td_bytes_starts(td_bytes_trim(td_str(head)), FIRST_LINE);
}

bool td_values_read(const char *text, struct td_results *out, struct td_error *err)
{
    struct td_bytes rest = td_str(text);
    for (size_t number = 1; rest.size; number++) {
        struct td_bytes line = td_bytes_trim(td_bytes_take_line(&rest));
        if (line.size && !td_bytes_is(line, FIRST_LINE) && !td_values_add(out, line, err))
            return td_fail_within(err, "line %zu", number);
    }
    return true;
}
