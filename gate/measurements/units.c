#include "gate/measurements/units.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>

/* The first row of the unit that a value reaches applies. Any other unit is written as it is. */
static const struct scale {
    const char *unit;
    double least, size;
    const char *suffix;
} scales[] = {
    {"ns", 1e9, 1e9, " s"},
    {"ns", 1e6, 1e6, " ms"},
    {"ns", 1e3, 1e3, " µs"},
    {"ns", 0, 1, " ns"},
    {"bytes", 1 << 30, 1 << 30, " GiB"},
    {"bytes", 1 << 20, 1 << 20, " MiB"},
    {"bytes", 1 << 10, 1 << 10, " KiB"},
    {"bytes", 0, 1, " B"},
    {"count", 1e9, 1e9, " G"},
    {"count", 1e6, 1e6, " M"},
    {"count", 1e4, 1e3, " k"},
    {"count", 0, 1, ""},
    {"ratio", 0, 1, ""},
    {"/s", 1e9, 1e9, " G/s"},
    {"/s", 1e6, 1e6, " M/s"},
    {"/s", 1e4, 1e3, " k/s"},
    {"/s", 0, 1, "/s"},
    {"bytes/s", 1 << 30, 1 << 30, " GiB/s"},
    {"bytes/s", 1 << 20, 1 << 20, " MiB/s"},
    {"bytes/s", 1 << 10, 1 << 10, " KiB/s"},
    {"bytes/s", 0, 1, " B/s"},
};

char *td_amount_text(double value, const char *unit)
{
    if (!isfinite(value))
        return g_strdup("");
    struct scale scale = {.size = 1, .suffix = unit};
    for (size_t i = 0; i < G_N_ELEMENTS(scales) && !scale.unit; i++)
        if (g_str_equal(scales[i].unit, unit) && fabs(value) >= scales[i].least)
            scale = scales[i];
    value /= scale.size;
    bool is_whole = fabs(value) >= 1e3 && fabs(value) < 1e15;
    const char *space = !scale.unit && *unit ? " " : "";
    return g_strdup_printf(is_whole ? "%.0f%s%s" : "%.4g%s%s", value, space, scale.suffix);
}
