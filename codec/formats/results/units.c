#include "codec/formats/results/units.h"

/* Each stored unit is also a spelling, so that a stored value can be read again. */
static const struct unit {
    const char *spellings; /* each between spaces */
    double size;
    const char *stored;
    bool is_rate;
} units[] = {
    {"  ", 1, "", false},
    {" count ", 1, "count", false},
    {" ratio ", 1, "ratio", false},
    {" % ", 0.01, "ratio", false},
    {" ns nsec ", 1, "ns", false},
    {" us \u00b5s \u03bcs usec ", 1e3, "ns", false},
    {" ms msec ", 1e6, "ns", false},
    {" s sec ", 1e9, "ns", false},
    {" min ", 60e9, "ns", false},
    {" h ", 3600e9, "ns", false},
    {" B bytes ", 1, "bytes", false},
    {" kB KB ", 1e3, "bytes", false},
    {" MB ", 1e6, "bytes", false},
    {" GB ", 1e9, "bytes", false},
    {" KiB ", 0x1p10, "bytes", false},
    {" MiB ", 0x1p20, "bytes", false},
    {" GiB ", 0x1p30, "bytes", false},
    {" J Joules ", 1, "J", false},
    {" mJ ", 1e-3, "J", false},
    {" W ", 1, "W", false},
    {" mW ", 1e-3, "W", false},
    {" mAh ", 1, "mAh", false},
    {" /s ops/s fps Hz ", 1, "/s", true},
    {" B/s bytes/s ", 1, "bytes/s", true},
    {" kB/s KB/s ", 1e3, "bytes/s", true},
    {" MB/s ", 1e6, "bytes/s", true},
    {" GB/s ", 1e9, "bytes/s", true},
    {" KiB/s ", 0x1p10, "bytes/s", true},
    {" MiB/s ", 0x1p20, "bytes/s", true},
    {" GiB/s ", 0x1p30, "bytes/s", true},
};

/* Without the product's rounding error, by which 1.1 ms would not equal 1100 us. */
static double scaled(double number, double size)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (size == 1)
        return number;
    return g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", number * size), NULL);
}

bool td_result_set_amount(struct td_result *result, double number, const char *unit)
{
    g_autofree char *word = g_strconcat(" ", unit, " ", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(units) && !strchr(unit, ' '); i++) {
        if (!strstr(units[i].spellings, word))
            continue;
        result->value = scaled(number, units[i].size);
        result->unit = units[i].stored;
        result->direction = units[i].is_rate ? "higher" : "lower";
        return true;
    }
    return false;
}
