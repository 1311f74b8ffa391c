#include "codec/formats/perf/stat.h"

#include "codec/formats/perf/events.h"
#include "codec/formats/results/counts.h"
#include "codec/formats/results/file.h"

enum {
    UPDATE_UNIT,
    UPDATE_SCALE,
    UPDATE_NAME,
};

enum {
    MEMORY_PER_EVENT = 2048, /* the sums do not draw on the trace's heap */
    LONGEST_TEXT = 512,
};

/* It counts from the start, also with -I. */
struct reading {
    uint64_t value, enabled, running;
};

/* perf may read a counter once more after the last round, and does not report that. */
struct counter {
    size_t event;
    uint64_t round; /* of the latest reading */
    struct reading latest, earlier;
};

/* What records say of an event. */
struct update {
    struct td_bytes name, unit;
    double scale; /* 0 if none is given */
};

struct td_perf_stat td_perf_stat_make(struct td_trace *trace, const struct td_perf_header *header)
{
    return (struct td_perf_stat){.trace = trace,
                                 .header = header,
                                 .counters = td_dict_make(trace->heap, sizeof(struct counter)),
                                 .updates = td_map_make(trace->heap, sizeof(struct update))};
}

static void read_count(struct td_perf_stat *stat, struct td_reader *in)
{
    uint64_t key[2]; /* the event's id, then the CPU and the thread */
    key[0] = td_read_u64(in);
    key[1] = td_read_u64(in);
    const size_t *event = td_map_find(&stat->header->event_of_id, key[0], 0);
    if (!event) {
        td_trace_count(stat->trace, TD_Q_MISSING_VALUES, "a count of no known event", 1);
        return;
    }
    struct counter *counter = td_dict_put(&stat->counters, td_bytes(key, sizeof key), NULL);
    counter->event = *event;
    counter->round = stat->rounds;
    counter->earlier = counter->latest;
    counter->latest.value = td_read_u64(in);
    counter->latest.enabled = td_read_u64(in);
    counter->latest.running = td_read_u64(in);
}

static void read_update(struct td_perf_stat *stat, struct td_reader in)
{
    uint64_t kind = td_read_u64(&in);
    const size_t *event = td_map_find(&stat->header->event_of_id, td_read_u64(&in), 0);
    if (!event || kind > UPDATE_NAME)
        return;
    struct update *update = td_map_put(&stat->updates, *event, 0);
    struct td_bytes text = td_bytes_head(td_bytes_until_nul(td_reader_rest(&in)), LONGEST_TEXT);
    if (kind == UPDATE_SCALE)
        memcpy(&update->scale, &(uint64_t){td_read_u64(&in)}, sizeof update->scale);
    else if (kind == UPDATE_UNIT)
        update->unit = td_arena_copy(&stat->trace->arena, text);
    else
        update->name = td_arena_copy(&stat->trace->arena, text);
}

void td_perf_stat_apply(struct td_perf_stat *stat, struct td_perf_record *record)
{
    if (record->type == TD_PERF_EVENT_UPDATE) {
        read_update(stat, record->body);
    } else if (record->type == TD_PERF_STAT) {
        read_count(stat, &record->body);
    } else if (record->type == TD_PERF_STAT_ROUND) {
        td_read_u64(&record->body); /* whether it is an interval or the last */
        stat->elapsed = td_read_u64(&record->body);
        stat->rounds++;
    } else {
        stat->is_present = true;
    }
}

static char *text_of(struct td_bytes bytes)
{
    return g_utf8_make_valid(bytes.size ? (const char *)bytes.data : "",
                             (gssize)MIN(bytes.size, LONGEST_TEXT));
}

static void add_event(const struct td_perf_stat *stat, struct td_counts *counts, size_t index,
                      const struct reading *sum)
{
    const struct td_perf_event *event = &stat->header->events.items[index];
    const struct update *found = td_map_find(&stat->updates, index, 0);
    struct update update = found ? *found : (struct update){0};
    if (td_perf_is_clock(event))
        update = (struct update){.name = update.name, .unit = td_str("ns")};
    g_autofree char *name = text_of(update.name.size ? update.name : event->name);
    g_autofree char *unit = text_of(update.unit);
    struct td_count count = {
        .event = name, .unit = unit, .running = (double)sum->running, .share = 1};
    if (sum->running && sum->enabled) {
        count.share = count.running / (double)sum->enabled;
        count.value = round((double)sum->value / count.share);
        count.value *= update.scale > 0 ? update.scale : 1;
    } else {
        count.absence = TD_NOT_COUNTED;
    }
    td_counts_add(counts, count);
}

/* As perf does it: summed over CPUs and threads, and then extrapolated. */
static void add_events(const struct td_perf_stat *stat, struct td_counts *counts)
{
    size_t event_count = stat->header->events.count;
    g_autofree struct reading *sums = g_new0(struct reading, event_count);
    for (size_t i = 0; i < td_dict_count(&stat->counters); i++) {
        const struct counter *counter = td_dict_at(&stat->counters, i);
        bool is_after_last_round = stat->rounds && counter->round == stat->rounds;
        struct reading reading = is_after_last_round ? counter->earlier : counter->latest;
        sums[counter->event].value += reading.value;
        sums[counter->event].enabled += reading.enabled;
        sums[counter->event].running += reading.running;
    }
    bool has_duration = false;
    for (size_t i = 0; i < event_count; i++) {
        add_event(stat, counts, i, &sums[i]);
        has_duration |= g_str_has_prefix(g_array_index(counts->pending, struct td_count, i).event,
                                         "duration_time");
    }
    if (!has_duration && stat->rounds)
        td_counts_add(counts, (struct td_count){.event = "duration_time",
                                                .value = (double)stat->elapsed,
                                                .share = 1});
}

bool td_perf_stat_write(const struct td_perf_stat *stat, struct td_error *err)
{
    struct td_trace *trace = stat->trace;
    if (!stat->is_present || trace->is_survey || trace->summary->events)
        return true;
    bool is_section = !g_str_equal(trace->summary->format, "perf");
    if (is_section)
        return true;
    /* With -I, a workload can end before any round does. A pipe has no other sign of its end. */
    if ((stat->header->is_pipe && !stat->rounds) || trace->summary->unfinished)
        return td_fail(err, TD_E_TRUNCATED, "`perf stat record` did not write all its counts");
    if (!td_trace_check_memory(trace, stat->header->events.count * MEMORY_PER_EVENT, err))
        return false;
    trace->summary->format = "perf_stat";
    g_autoptr(td_results) results = td_results_new();
    g_auto(td_counts) counts = td_counts_make(results);
    counts.is_one_run = true;
    add_events(stat, &counts);
    return td_counts_flush(&counts, err) && td_results_write(trace, results, err);
}
