#include "worker/monitor/exposition.h"

static const double bucket_seconds[TD_BUCKET_COUNT] = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5,
                                                       1,     2.5,  10,    30,   120, 600,  3600};

void td_histogram_add(struct td_histogram *histogram, int64_t us)
{
    double seconds = (double)MAX(us, 0) / G_USEC_PER_SEC;
    for (int i = 0; i < TD_BUCKET_COUNT; i++)
        histogram->at_most[i] += seconds <= bucket_seconds[i];
    histogram->count++;
    histogram->seconds += seconds;
}

void td_expose_metric(struct td_exposition *page, const char *name, const char *type,
                      const char *help)
{
    page->name = name;
    g_string_append_printf(page->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void td_expose_sample(struct td_exposition *page, double value, const char *rest, ...)
{
    g_string_append(page->text, page->name);
    va_list args;
    va_start(args, rest);
    g_string_append_vprintf(page->text, rest, args);
    va_end(args);
    g_string_append_printf(page->text, " %.16g\n", value);
}

void td_expose_single(struct td_exposition *page, const char *name, const char *type,
                      const char *help, double value)
{
    td_expose_metric(page, name, type, help);
    td_expose_sample(page, value, "%s", "");
}

void td_expose_histogram(struct td_exposition *page, const struct td_histogram *histogram,
                         const char *labels)
{
    for (int i = 0; i < TD_BUCKET_COUNT; i++)
        td_expose_sample(page, (double)histogram->at_most[i], "_bucket{%s,le=\"%g\"}", labels,
                         bucket_seconds[i]);
    td_expose_sample(page, (double)histogram->count, "_bucket{%s,le=\"+Inf\"}", labels);
    td_expose_sample(page, histogram->seconds, "_sum{%s}", labels);
    td_expose_sample(page, (double)histogram->count, "_count{%s}", labels);
}
