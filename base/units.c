#include "base/units.h"

#include <glib.h>
#include <math.h>

struct unit {
    const char *name;
    double factor;
};

static bool parse(const char *text, const struct unit *units, uint64_t *out)
{
    char *suffix = NULL;
    double number = g_ascii_strtod(text, &suffix);
    if (!g_ascii_isdigit(*text))
        return false;
    while (*suffix == ' ')
        suffix++;
    for (; units->name; units++) {
        if (g_ascii_strcasecmp(suffix, units->name) == 0 && number * units->factor < 0x1p53) {
            *out = (uint64_t)round(number * units->factor);
            return true;
        }
    }
    return false;
}

bool td_parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},        {"B", 1},        {"K", 0x1p10},   {"Ki", 0x1p10},  {"KiB", 0x1p10},
        {"KB", 1e3},    {"M", 0x1p20},   {"Mi", 0x1p20},  {"MiB", 0x1p20}, {"MB", 1e6},
        {"G", 0x1p30},  {"Gi", 0x1p30},  {"GiB", 0x1p30}, {"GB", 1e9},     {"T", 0x1p40},
        {"Ti", 0x1p40}, {"TiB", 0x1p40}, {"TB", 1e12},    {NULL, 0}};
    return parse(text, units, bytes);
}

bool td_parse_duration(const char *text, uint64_t *milliseconds)
{
    static const struct unit units[] = {{"", 1e3},     {"ms", 1},     {"s", 1e3},     {"m", 60e3},
                                        {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}, {NULL, 0}};
    return parse(text, units, milliseconds);
}

bool td_parse_flag(const char *text, bool *value)
{
    g_autofree char *word = g_ascii_strdown(text, -1);
    *value = g_strv_contains((const char *[]){"true", "1", "yes", "on", NULL}, word);
    return *value || g_strv_contains((const char *[]){"false", "0", "no", "off", NULL}, word);
}

bool td_parse_count(const char *text, uint64_t *count)
{
    return g_ascii_string_to_unsigned(text, 10, 0, INT32_MAX, count, NULL);
}
