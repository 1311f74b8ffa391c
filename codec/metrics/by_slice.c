#include "codec/metrics/by_slice.h"

#include "codec/metrics/durations.h"
#include "codec/metrics/names.h"

#include <xxhash.h>

enum {
    RECENT_NAMES = 8192,
};

struct sums {
    double total, self;
    struct td_durations durations;
};

struct td_by_slice {
    struct td_dict sums; /* by stable name */
    struct td_arena scratch;
    uint64_t seed;

    /* Spares normalising a name again. Its size is fixed, since many names never repeat. The seed
     * is random, so no input can aim at a collision, and 64 bits make none by chance. */
    struct recent {
        uint64_t hash;
        struct sums *sums;
    } recent[RECENT_NAMES];
};

static struct td_by_slice *state_of(struct td_trace *trace)
{
    if (!trace->by_slice) {
        trace->by_slice = td_heap_zeroed(trace->heap, sizeof *trace->by_slice);
        trace->by_slice->sums = td_dict_make(trace->heap, sizeof(struct sums));
        trace->by_slice->scratch = td_arena_make(trace->heap);
        trace->by_slice->seed = td_heap_seed(trace->heap);
    }
    return trace->by_slice;
}

static struct sums *sums_of(struct td_by_slice *state, struct td_bytes recorded)
{
    struct td_arena *scratch = &state->scratch;
    struct td_bytes name = td_metric_part(scratch, td_stable_slice(scratch, recorded));
    struct sums *sums = td_dict_find(&state->sums, name);
    if (!sums) {
        bool has_room = td_dict_count(&state->sums) < TD_MAX_SLICE_NAMES;
        sums = td_dict_put(&state->sums, has_room ? name : td_str("[other]"), NULL);
    }
    td_arena_reset(scratch);
    return sums;
}

static struct sums *find(struct td_trace *trace, struct td_bytes name)
{
    struct td_by_slice *state = state_of(trace);
    uint64_t hash = XXH3_64bits_withSeed(name.data, name.size, state->seed);
    struct recent *recent = &state->recent[hash % RECENT_NAMES];
    if (recent->hash != hash || !recent->sums)
        *recent = (struct recent){hash, sums_of(state, name)};
    return recent->sums;
}

static uint16_t number_of(const struct sums *sums)
{
    _Static_assert(TD_MAX_SLICE_NAMES < UINT16_MAX, "[other] needs a number too");
    return (uint16_t)(td_dict_id(sums) + 1);
}

uint16_t td_by_slice_number(struct td_trace *trace, struct td_bytes name)
{
    return number_of(find(trace, name));
}

size_t td_by_slice_count(const struct td_trace *trace)
{
    return trace->by_slice ? td_dict_count(&trace->by_slice->sums) : 0;
}

uint16_t td_by_slice_add(struct td_trace *trace, struct td_bytes name, int64_t dur,
                         int64_t self_dur)
{
    struct sums *sums = find(trace, name);
    sums->total += (double)dur;
    sums->self += (double)self_dur;
    td_durations_add(trace->heap, &sums->durations, dur);
    return number_of(sums);
}

struct td_slice_total td_by_slice_total(const struct td_trace *trace, uint16_t number)
{
    const struct sums *sums = td_dict_at(&trace->by_slice->sums, number - 1U);
    return (struct td_slice_total){td_dict_key(sums), sums->durations.count, sums->total};
}

static void add(struct td_trace *trace, enum td_family family, const struct sums *sums,
                double value)
{
    td_metrics_add(trace, (struct td_metric){
                              .family = family,
                              .of = td_dict_key(sums),
                              .value = value,
                              .importance = family == TD_M_SLICE_SELF ? sums->self : sums->total});
}

void td_by_slice_report(struct td_trace *trace)
{
    for (size_t i = 0; i < td_by_slice_count(trace); i++) {
        struct sums *sums = td_dict_at(&trace->by_slice->sums, i);
        if (!sums->durations.count) /* it was given a number, and never ended */
            continue;
        add(trace, TD_M_SLICE_SUM, sums, sums->total);
        add(trace, TD_M_SLICE_SELF, sums, sums->self);
        add(trace, TD_M_SLICE_COUNT, sums, (double)sums->durations.count);
        add(trace, TD_M_SLICE_MAX, sums, (double)sums->durations.max);
        td_durations_report(trace, &sums->durations,
                            (struct td_metric){.family = TD_M_SLICE_P50,
                                               .of = td_dict_key(sums),
                                               .importance = sums->total});
    }
}
