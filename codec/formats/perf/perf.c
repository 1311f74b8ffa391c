/* Reads the header and the sections behind the records first, then applies each record. */
#include "codec/formats/perf/perf.h"

#include "codec/core/no_events.h"
#include "codec/formats/perf/branches.h"
#include "codec/formats/perf/chains.h"
#include "codec/formats/perf/counters.h"
#include "codec/formats/perf/features.h"
#include "codec/formats/perf/inband.h"
#include "codec/formats/perf/jit.h"
#include "codec/formats/perf/napi.h"
#include "codec/formats/perf/offcpu.h"
#include "codec/formats/perf/order.h"
#include "codec/formats/perf/owners.h"
#include "codec/formats/perf/stat.h"
#include "codec/formats/perf/threads.h"
#include "codec/formats/perf/tracepoints.h"
#include "codec/formats/perf/unwinder.h"
#include "codec/formats/perf/weights.h"
#include "codec/model/stacks/samples.h"

#include <glib.h>
#include <inttypes.h>

/* The view perf_sample turns these into text. */
enum thread_state {
    STATE_NONE,
    STATE_RUNNING,
    STATE_SUSPENDED,
};

struct recording {
    struct td_trace *trace;
    struct td_perf_header header;
    struct td_perf_symbols symbols;
    struct td_perf_maps maps;
    struct td_perf_jit jit;
    struct td_perf_threads threads;
    struct td_perf_chains chains;
    struct td_perf_weights weights;
    struct td_perf_unwinder unwinder;
    struct td_perf_counters counters;
    struct td_perf_off_cpu off_cpu;
    struct td_perf_tracepoints tracepoints;
    struct td_perf_stat stat;
    td_perf_napi_samples napi;
    int64_t sample_count;
    uint64_t lost_records, lost_samples;
};

bool td_perf_recognise(struct td_bytes file)
{
    return td_bytes_starts(file, "PERFILE2") || td_bytes_starts(file, "2ELIFREP") ||
           td_bytes_starts(file, "PERFFILE");
}

static enum thread_state thread_state_of(const struct td_perf_event *event)
{
    if (td_bytes_is(event->name, "sched:sched_waking"))
        return STATE_RUNNING;
    return td_bytes_is(event->name, "sched:sched_switch") ? STATE_SUSPENDED : STATE_NONE;
}

/* A block's column of NULLs costs PostgreSQL nothing, and these columns are mostly all 0. */
static int64_t null_for_zero(int64_t value)
{
    return value ? value : TD_NULL;
}

static void write_sample(struct recording *recording, const struct td_perf_sample *sample,
                         int64_t callchain_id)
{
    struct td_trace *trace = recording->trace;
    const struct td_perf_event *event = sample->event, *first = recording->header.events.items;
    struct td_sample_row row = {
        .ts = TD_NULL,
        .clock_shift = TD_NULL,
        .tid = td_perf_has(event, TD_PERF_TID) ? sample->tid : TD_NULL,
        .pid = td_perf_has(event, TD_PERF_TID) ? sample->pid : TD_NULL,
        .cpu = td_perf_has(event, TD_PERF_CPU) ? (int64_t)sample->cpu : TD_NULL,
        .event_type_id = null_for_zero(event - first),
        .event_count = td_trace_quantity(trace, "perf_sample", sample->period),
        .callchain_id = callchain_id,
        .thread_state = null_for_zero(thread_state_of(event)),
    };
    if (sample->time > TD_MAX_TIME) {
        td_trace_count(trace, TD_Q_BAD_VALUES, "perf_sample", 1);
    } else if (td_perf_has(event, TD_PERF_TIME)) {
        row.ts = td_clocks_convert(&trace->clocks, first->clock, sample->time);
        row.clock_shift = null_for_zero(row.ts - (int64_t)sample->time);
    }
    td_samples_add(trace, &row);
    if (td_perf_has(event, TD_PERF_TID))
        td_perf_claim_thread(trace, sample->pid, sample->tid, row.ts);
    struct td_perf_site site = {recording->sample_count++, row.ts, callchain_id};
    td_perf_tracepoints_add(&recording->tracepoints, sample, site.sample_id, row.ts);
    td_perf_napi_add(trace, &recording->napi,
                     (struct td_perf_napi_sample){site.sample_id, row.ts, row.cpu, event - first,
                                                  row.event_count, callchain_id, sample->pid,
                                                  sample->tid});
    td_perf_branches_write(trace, sample, &site);
    td_perf_off_cpu_add(&recording->off_cpu, sample, &site);
    if (!sample->counters.left || !td_perf_counters_add(&recording->counters, sample, &site))
        td_perf_weights_add(&recording->weights, event, sample->pid, sample->tid, callchain_id,
                            row.event_count);
    trace->summary->events++;
}

static enum td_perf_context context_of(const struct td_perf_record *record)
{
    if (td_perf_in_guest(record))
        return TD_PERF_FOREIGN;
    return td_perf_in_kernel(record) ? TD_PERF_LIKELY_KERNEL : TD_PERF_LIKELY_USER;
}

static bool use_sample(void *context, const struct td_perf_record *record,
                       const struct td_perf_sample *sample, struct td_error *err)
{
    struct recording *recording = context;
    int64_t callchain_id = TD_NULL;
    td_perf_jit_advance(&recording->jit, record->time);
    if (!td_perf_chain_of(&recording->chains, sample, context_of(record), &callchain_id, err))
        return false;
    write_sample(recording, sample, callchain_id);
    return true;
}

static bool add_sample(struct recording *recording, struct td_perf_record *record,
                       struct td_error *err)
{
    const struct td_perf_event *event = td_perf_sample_event(&recording->header, &record->body);
    if (!event) {
        td_trace_count(recording->trace, TD_Q_SKIPPED_RECORDS, "perf sample of no known event", 1);
        return true;
    }
    return td_perf_unwinder_add(&recording->unwinder, event, record, err);
}

static void add_loss(uint64_t *total, uint64_t count)
{
    if (__builtin_add_overflow(*total, count, total))
        *total = UINT64_MAX;
}

static void count_skipped(struct td_trace *trace, uint32_t type)
{
    /* Nothing is lost with these: they are bookkeeping, or were read as part of the header. */
    static const uint32_t needless[] = {
        TD_PERF_UNTHROTTLE,         TD_PERF_ATTR_RECORD,    TD_PERF_TRACING_DATA_RECORD,
        TD_PERF_BUILD_ID_RECORD,    TD_PERF_FINISHED_ROUND, TD_PERF_ID_INDEX,
        TD_PERF_THREAD_MAP,         TD_PERF_CPU_MAP,        TD_PERF_TIME_CONV,
        TD_PERF_FEATURE_RECORD,     TD_PERF_FINISHED_INIT,  TD_SIMPLEPERF_EVENT_ID,
        TD_SIMPLEPERF_TRACING_DATA,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(needless); i++)
        if (type == needless[i])
            return;

    static const char *const names[] = {
        [TD_PERF_THROTTLE] = "perf THROTTLE",
        [TD_PERF_SWITCH] = "perf SWITCH",
        [TD_PERF_SWITCH_CPU_WIDE] = "perf SWITCH_CPU_WIDE",
        [TD_PERF_AUXTRACE] = "perf AUXTRACE",
    };
    if (type == TD_PERF_AUXTRACE)
        td_no_events_suggest(
            trace, "it holds a hardware trace, and no samples; `perf inject --itrace` makes some");
    if (type < G_N_ELEMENTS(names) && names[type])
        td_trace_count(trace, TD_Q_SKIPPED_RECORDS, names[type], 1);
    else
        td_tally_printf(&trace->tally, TD_Q_SKIPPED_RECORDS, 1, "perf record %" PRIu32, type);
}

static bool apply_record(struct recording *recording, struct td_perf_record *record,
                         struct td_error *err)
{
    if (record->type != TD_PERF_SAMPLE && !td_perf_unwinder_flush(&recording->unwinder, err))
        return false;
    switch (record->type) {
    case TD_PERF_SAMPLE:
        if (!add_sample(recording, record, err))
            return false;
        break;
    case TD_PERF_MMAP:
    case TD_PERF_MMAP2:
        td_perf_maps_mmap(&recording->maps, record);
        break;
    case TD_PERF_FORK:
    case TD_PERF_COMM:
    case TD_PERF_EXIT:
        td_perf_jit_advance(&recording->jit, record->time);
        td_perf_maps_follow(&recording->maps, *record);
        td_perf_threads_apply(&recording->threads, record);
        break;
    case TD_PERF_LOST:
        td_read_u64(&record->body); /* the event's id */
        add_loss(&recording->lost_records, td_read_u64(&record->body));
        break;
    case TD_PERF_LOST_SAMPLES:
        add_loss(&recording->lost_samples, td_read_u64(&record->body));
        break;
    case TD_PERF_SWITCH:
    case TD_PERF_SWITCH_CPU_WIDE:
        if (!td_perf_off_cpu_switch(&recording->off_cpu, record))
            count_skipped(recording->trace, record->type);
        break;
    case TD_PERF_STAT_CONFIG:
    case TD_PERF_STAT:
    case TD_PERF_STAT_ROUND:
    case TD_PERF_EVENT_UPDATE:
        td_perf_stat_apply(&recording->stat, record);
        break;
    default:
        count_skipped(recording->trace, record->type);
    }
    return td_perf_check_record(record, err);
}

static bool read_records(struct recording *recording, struct td_error *err)
{
    struct td_trace *trace = recording->trace;
    struct td_perf_records records = td_perf_records_make(trace, &recording->header);
    struct td_perf_order order = td_perf_order_make(&records);
    recording->unwinder =
        td_perf_unwinder_make(trace, &recording->header, &recording->maps,
                              (struct td_perf_sample_sink){use_sample, recording});
    struct td_perf_record record;
    while (records.error.code == TD_OK && td_perf_order_next(&order, &record))
        apply_record(recording, &record, &records.error);
    if (records.error.code == TD_OK)
        td_perf_unwinder_flush(&recording->unwinder, &records.error);
    td_perf_unwinder_close(&recording->unwinder);
    td_perf_order_close(&order);
    td_perf_records_close(&records);
    if (records.error.code != TD_OK) {
        *err = records.error;
        return false;
    }
    td_trace_count(trace, TD_Q_SKIPPED_BYTES, "perf.data", records.trailing_bytes);
    trace->summary->unfinished |= records.cut;
    return true;
}

static void finish(struct recording *recording)
{
    struct td_trace *trace = recording->trace;
    td_perf_jit_finish(&recording->jit);
    td_perf_claim_all(&recording->threads);
    td_perf_threads_write(&recording->threads);
    td_perf_napi_finish(trace, &recording->napi, &recording->threads);
    /* Where a file has both counts, they describe the same drops. */
    td_trace_count(trace, TD_Q_LOST_EVENTS, "perf",
                   MAX(recording->lost_records, recording->lost_samples));
    trace->summary->unfinished |= recording->header.unfinished;
}

bool td_perf_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    struct recording recording = {.trace = trace};
    struct td_perf_header *header = &recording.header;
    if (!td_perf_header_read(trace, file, header, err) ||
        !td_perf_inband_read(trace, header, err) || !td_perf_check_sample_ids(header, err) ||
        !td_perf_features_read(trace, header, err) ||
        !td_perf_tracepoints_read(trace, header, &recording.tracepoints, err) ||
        !td_perf_symbols_read(trace, header, &recording.symbols, err))
        return false;

    td_no_events_suggest(
        trace, "the profiler took no sample: its target did not run, or not for long enough");
    td_perf_maps_init(&recording.maps, trace->heap, header, &recording.symbols);
    if (!td_perf_jit_read(&recording.jit, trace, header, &recording.maps, err) ||
        !td_perf_chains_init(&recording.chains, trace, header, &recording.maps, err))
        return false;
    recording.threads = td_perf_threads_make(trace, header->dialect);
    recording.weights = td_perf_weights_make(header, &recording.chains, &recording.threads);
    recording.counters = td_perf_counters_make(trace, header, &recording.weights);
    recording.off_cpu = td_perf_off_cpu_make(trace, &recording.weights);
    recording.stat = td_perf_stat_make(trace, header);
    if (!read_records(&recording, err) || !td_perf_off_cpu_write(&recording.off_cpu, err) ||
        !td_perf_weights_write(&recording.weights, err))
        return false;
    finish(&recording);
    return td_perf_stat_write(&recording.stat, err) && td_trace_check(trace, 0, err);
}
