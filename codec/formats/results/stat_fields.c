#include "codec/formats/results/stat_fields.h"

/* perf follows the locale's decimal mark, and groups no digits in these forms. */
static bool read_number(char *text, double *out)
{
    char *end = text;
    if (text && g_ascii_isdigit(*text))
        *out = g_ascii_strtod(g_strdelimit(text, ",", '.'), &end);
    return end != text && !*end;
}

static bool read_count(char *fields[TD_STAT_FIELDS], struct td_count *count)
{
    *count = (struct td_count){.event = fields[TD_STAT_EVENT],
                               .cgroup = fields[TD_STAT_CGROUP],
                               .unit = fields[TD_STAT_UNIT],
                               .place = fields[TD_STAT_PLACE]};
    if (read_number(fields[TD_STAT_INTERVAL], &(double){0})) /* and not "summary" */
        count->interval = fields[TD_STAT_INTERVAL];
    if (g_strcmp0(fields[TD_STAT_VALUE], "<" TD_NOT_COUNTED ">") == 0)
        count->absence = TD_NOT_COUNTED;
    else if (g_strcmp0(fields[TD_STAT_VALUE], "<" TD_NOT_SUPPORTED ">") == 0)
        count->absence = TD_NOT_SUPPORTED;
    else if (!read_number(fields[TD_STAT_VALUE], &count->value))
        return false;
    bool ok = count->event && *count->event &&
              read_number(fields[TD_STAT_RUNNING], &count->running) &&
              read_number(fields[TD_STAT_PERCENT], &count->share);
    count->share /= 100;
    return ok;
}

bool td_stat_take_fields(struct td_counts *counts, char *fields[TD_STAT_FIELDS],
                         struct td_error *err)
{
    struct td_count count;
    bool ok = read_count(fields, &count);
    if (ok)
        td_counts_add(counts, count);
    for (int field = 0; field < TD_STAT_FIELDS; field++)
        g_clear_pointer(&fields[field], g_free);
    return ok || td_fail(err, TD_E_MALFORMED,
                         "a count lacks its value, its event or how long it was counted");
}

bool td_stat_take_header(struct td_counts *counts, struct td_error *err)
{
    bool ok = td_counts_flush(counts, err);
    counts->is_one_run = true;
    return ok;
}
