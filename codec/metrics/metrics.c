#include "codec/metrics/metrics.h"

#include <glib.h>

#define METRIC_COLUMNS(X) \
    X(TEXT, name)         \
    X(F64, value)         \
    X(TEXT, unit)         \
    X(TEXT, direction)    \
    X(TEXT, combine)      \
    X(F64, weight)
TD_TABLE(metric, TD_BUNDLES, METRIC_COLUMNS);
TD_TABLE(metric_overflow, TD_BLOCKS, METRIC_COLUMNS);

enum combine {
    SUM,
    LARGEST,
    LAST,
    MEAN,
};
static const char *const combine_names[] = {"sum", "max", "last", "mean"};

/* Families fill table `metric` in proportion to their shares. Those that the gate judges by
 * default, or explains with, have the larger ones. */
static const struct family {
    const char *name, *unit, *direction;
    enum combine combine;
    int share;
} families[TD_M_FAMILY_COUNT] = {
    [TD_M_CPU_TIME] = {"cpu_time", "ns", "lower", SUM, 4},
    [TD_M_RUNNABLE_TIME] = {"runnable_time", "ns", "lower", SUM, 1},
    [TD_M_BLOCKED_TIME] = {"blocked_time", "ns", "lower", SUM, 1},
    [TD_M_THREAD_CPU_TIME] = {"thread_cpu_time", "ns", "lower", SUM, 5},
    [TD_M_THREAD_RUNNABLE_TIME] = {"thread_runnable_time", "ns", "lower", SUM, 1},
    [TD_M_THREAD_BLOCKED_TIME] = {"thread_blocked_time", "ns", "lower", SUM, 1},
    [TD_M_PERIOD_NS] = {"period", "ns", "lower", SUM, 4},
    [TD_M_PERIOD_COUNT] = {"period", "count", "lower", SUM, 4},
    [TD_M_SLICE_SUM] = {"slice_sum", "ns", "lower", SUM, 6},
    [TD_M_SLICE_SELF] = {"slice_self", "ns", "lower", SUM, 6},
    [TD_M_SLICE_COUNT] = {"slice_count", "count", "lower", SUM, 2},
    [TD_M_SLICE_MAX] = {"slice_max", "ns", "lower", LARGEST, 2},
    [TD_M_SLICE_P50] = {"slice_p50", "ns", "lower", MEAN, 2},
    [TD_M_SLICE_P90] = {"slice_p90", "ns", "lower", MEAN, 2},
    [TD_M_SLICE_P99] = {"slice_p99", "ns", "lower", MEAN, 2},
    [TD_M_SYSCALL_TIME] = {"syscall_time", "ns", "lower", SUM, 1},
    [TD_M_SYSCALL_COUNT] = {"syscall_count", "count", "lower", SUM, 1},
    [TD_M_DISK_REQUESTS] = {"disk_requests", "count", "lower", SUM, 1},
    [TD_M_DISK_BYTES] = {"disk_bytes", "bytes", "lower", SUM, 1},
    [TD_M_DISK_LATENCY_MAX] = {"disk_latency_max", "ns", "lower", LARGEST, 1},
    [TD_M_DISK_LATENCY_P50] = {"disk_latency_p50", "ns", "lower", MEAN, 1},
    [TD_M_DISK_LATENCY_P90] = {"disk_latency_p90", "ns", "lower", MEAN, 1},
    [TD_M_DISK_LATENCY_P99] = {"disk_latency_p99", "ns", "lower", MEAN, 1},
    [TD_M_FRAME_COUNT] = {"frame_count", "count", "none", SUM, 2},
    [TD_M_FRAME_P50] = {"frame_p50", "ns", "lower", MEAN, 2},
    [TD_M_FRAME_P90] = {"frame_p90", "ns", "lower", MEAN, 2},
    [TD_M_FRAME_P99] = {"frame_p99", "ns", "lower", MEAN, 2},
    [TD_M_JANK_RATE] = {"jank_rate", "ratio", "lower", MEAN, 2},
    [TD_M_MISSED_FRAME_RATE] = {"missed_frame_rate", "ratio", "lower", MEAN, 2},
    [TD_M_FPS_MEAN] = {"fps_mean", "count", "higher", MEAN, 1},
    [TD_M_ANIMATION_RESPONSE] = {"animation_response", "ns", "lower", MEAN, 2},
    [TD_M_ANIMATION_FPS] = {"animation_fps", "count", "higher", MEAN, 2},
    [TD_M_STARTUP] = {"startup", "ns", "lower", MEAN, 6},
    [TD_M_RSS_PEAK] = {"rss_peak", "bytes", "lower", LARGEST, 3},
    [TD_M_RSS_LAST] = {"rss_last", "bytes", "lower", LAST, 1},
    [TD_M_PSS_PEAK] = {"pss_peak", "bytes", "lower", LARGEST, 3},
    [TD_M_PSS_LAST] = {"pss_last", "bytes", "lower", LAST, 1},
    [TD_M_HEAP_PEAK] = {"heap_peak", "bytes", "lower", LARGEST, 2},
    [TD_M_HEAP_LIVE] = {"heap_live", "bytes", "lower", SUM, 2},
    [TD_M_HEAP_LIVE_REPORTED] = {"heap_live", "bytes", "lower", LAST, 2},
    [TD_M_MMAP_PEAK] = {"mmap_peak", "bytes", "lower", LARGEST, 1},
    [TD_M_MMAP_LIVE] = {"mmap_live", "bytes", "lower", SUM, 1},
    [TD_M_MMAP_LIVE_REPORTED] = {"mmap_live", "bytes", "lower", LAST, 1},
    [TD_M_COUNTER_MAX] = {"counter_max", "count", "none", LARGEST, 1},
    [TD_M_COUNTER_MEAN] = {"counter_mean", "count", "none", MEAN, 1},
    [TD_M_COUNTER_LAST] = {"counter_last", "count", "none", LAST, 1},
};

struct entry {
    const struct family *family;
    double value, weight, importance;
    double turn; /* the lower, the sooner it gets a place in table `metric` */
};

struct td_metrics {
    struct td_dict entries; /* by name */
    struct td_arena scratch;
    TD_VEC(uint8_t) name;
};

static struct td_metrics *metrics_of(struct td_trace *trace)
{
    if (!trace->metrics) {
        trace->metrics = TD_ARENA_NEW(&trace->arena, struct td_metrics);
        trace->metrics->entries = td_dict_make(trace->heap, sizeof(struct entry));
        trace->metrics->scratch = td_arena_make(trace->heap);
    }
    return trace->metrics;
}

struct td_bytes td_metric_part(struct td_arena *arena, struct td_bytes text)
{
    const char *chars = (const char *)text.data, *end = NULL;
    if (!text.size ||
        (text.size <= TD_MAX_METRIC_PART && g_utf8_validate_len(chars, text.size, NULL)))
        return text;
    g_autofree char *valid = g_utf8_make_valid(chars, (gssize)MIN(text.size, TD_MAX_TEXT));
    g_utf8_validate_len(valid, MIN(strlen(valid), TD_MAX_METRIC_PART), &end);
    return td_arena_copy(arena, td_bytes(valid, (size_t)(end - valid)));
}

bool td_metric_is_built_in(const char *name)
{
    struct td_bytes head, rest;
    bool has_subject = td_bytes_split(td_str(name), "/", &head, &rest);
    for (int family = 0; family < TD_M_FAMILY_COUNT; family++) {
        bool stands_alone = family == TD_M_CPU_TIME || family == TD_M_FPS_MEAN;
        if (has_subject ? td_bytes_is(head, families[family].name)
                        : stands_alone && g_str_equal(name, families[family].name))
            return true;
    }
    return false;
}

static struct td_bytes name_of(struct td_trace *trace, const struct td_metric *metric)
{
    struct td_metrics *metrics = trace->metrics;
    const struct td_bytes parts[] = {td_str(families[metric->family].name), metric->of,
                                     metric->part};
    metrics->name.count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts) && parts[i].data; i++) {
        struct td_bytes part = td_metric_part(&metrics->scratch, parts[i]);
        if (i)
            TD_VEC_PUSH(trace->heap, &metrics->name) = '/';
        TD_VEC_APPEND(trace->heap, &metrics->name, part.data, part.size);
    }
    td_arena_reset(&metrics->scratch);
    return td_bytes(metrics->name.items, metrics->name.count);
}

static void combine(struct entry *entry, const struct td_metric *more)
{
    switch (entry->family->combine) {
    case SUM:
        entry->value += more->value;
        break;
    case LARGEST:
        entry->value = MAX(entry->value, more->value);
        break;
    case LAST:
        if (more->weight > entry->weight ||
            (more->weight == entry->weight && more->value > entry->value)) {
            entry->value = more->value;
            entry->weight = more->weight;
        }
        break;
    case MEAN:
        entry->weight += more->weight;
        entry->value += (more->value - entry->value) * more->weight / entry->weight;
    }
    entry->importance += more->importance;
}

void td_metrics_add(struct td_trace *trace, struct td_metric metric)
{
    struct td_metrics *metrics = metrics_of(trace);
    bool added = false;
    struct entry *entry = td_dict_put(&metrics->entries, name_of(trace, &metric), &added);
    if (added)
        *entry = (struct entry){&families[metric.family], metric.value, metric.weight,
                                metric.importance, 0};
    else
        combine(entry, &metric);
}

void td_metrics_add_period(struct td_trace *trace, struct td_bytes event, bool is_time,
                           struct td_bytes process, int64_t period, int64_t samples)
{
    /* Events differ in their units, so they rank by samples. */
    struct td_metric metric = {.family = is_time ? TD_M_PERIOD_NS : TD_M_PERIOD_COUNT,
                               .of = event,
                               .part = process,
                               .value = (double)period,
                               .importance = (double)samples};
    td_metrics_add(trace, metric);
    metric.part = TD_NO_BYTES;
    metric.importance = INFINITY;
    td_metrics_add(trace, metric);
}

static int by_family_and_importance(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    if (a->family != b->family)
        return TD_COMPARE(a->family, b->family);
    int order = TD_COMPARE(b->importance, a->importance);
    return order ? order : td_bytes_compare(td_dict_key(a), td_dict_key(b));
}

static int by_turn(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    return a->turn != b->turn ? TD_COMPARE(a->turn, b->turn) : TD_COMPARE(a->family, b->family);
}

static void write_entry(struct td_trace *trace, const struct td_table *table,
                        const struct entry *entry)
{
    const struct family *family = entry->family;
    struct metric_row row = {.name = td_dict_key(entry),
                             .value = entry->value,
                             .unit = td_str(family->unit),
                             .direction = td_str(family->direction),
                             .combine = td_str(combine_names[family->combine]),
                             .weight = NAN};
    if (family->combine == MEAN || family->combine == LAST)
        row.weight = entry->weight != 0 ? entry->weight : (double)trace->writer.end_ts;
    td_writer_add(&trace->writer, table, &row);
}

void td_metrics_write(struct td_trace *trace)
{
    const struct td_dict *entries = &metrics_of(trace)->entries;
    TD_VEC(struct entry *) ranked = {0};
    for (size_t i = 0; i < td_dict_count(entries); i++)
        TD_VEC_PUSH(trace->heap, &ranked) = td_dict_at(entries, i);

    TD_VEC_SORT(&ranked, by_family_and_importance);
    for (size_t i = 0, first = 0; i < ranked.count; i++) {
        struct entry *entry = ranked.items[i];
        if (entry->family != ranked.items[first]->family)
            first = i;
        entry->turn = (double)(i - first) / entry->family->share;
    }
    TD_VEC_SORT(&ranked, by_turn);
    for (size_t i = 0; i < ranked.count; i++)
        write_entry(trace, i < TD_MAX_METRICS ? metric_table() : metric_overflow_table(),
                    ranked.items[i]);
}
