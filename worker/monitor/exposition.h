/* Prometheus' text format, and histograms of durations. One thread at a time for each value. */
#ifndef TD_MONITOR_EXPOSITION_H
#define TD_MONITOR_EXPOSITION_H

#include <glib.h>
#include <stdint.h>

enum {
    TD_BUCKET_COUNT = 14,
};

struct td_histogram {
    uint64_t at_most[TD_BUCKET_COUNT], count;
    double seconds;
};

void td_histogram_add(struct td_histogram *histogram, int64_t us);

/* Samples belong to the metric that was declared last. Nothing is escaped, so label values must be
 * constants or numbers. */
struct td_exposition {
    GString *text;
    const char *name;
};

void td_expose_metric(struct td_exposition *page, const char *name, const char *type,
                      const char *help);

/* `rest` is what follows the metric's name: a suffix, labels, or nothing. */
void td_expose_sample(struct td_exposition *page, double value, const char *rest, ...)
    G_GNUC_PRINTF(3, 4);

/* A metric and its one sample. */
void td_expose_single(struct td_exposition *page, const char *name, const char *type,
                      const char *help, double value);

/* `labels` is what stands between the braces. */
void td_expose_histogram(struct td_exposition *page, const struct td_histogram *histogram,
                         const char *labels);

#endif
