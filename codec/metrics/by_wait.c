#include "codec/metrics/by_wait.h"

#include "base/map.h"
#include "codec/metrics/by_slice.h"
#include "codec/metrics/by_task.h"
#include "codec/metrics/metrics.h"
#include "codec/metrics/wait_rows.h"

#include <glib.h>

enum {
    MAX_WAITS = 1 << 17, /* different ones in a trace; further ones count in their part alone */
    WAITS_PER_FRAME = 8, /* the longest */
};

/* Percentiles are of single frames, which are noisy. The frames around that rank stand for one. */
static const struct band {
    enum td_wait_subject subject;
    size_t from_percent, to_percent;
} bands[] = {{TD_SUBJECT_FRAME, 0, 100},
             {TD_SUBJECT_FRAME_P50, 40, 60},
             {TD_SUBJECT_FRAME_P90, 88, 92},
             {TD_SUBJECT_FRAME_P99, 99, 99}};

struct frame {
    const struct td_process *process;
    size_t group, arrival;
    struct td_split split; /* its waits are on the arena */
};

struct sums {
    struct td_wait_sums all;
    uint32_t number; /* in `sums` */
    bool is_used;
};

struct td_by_wait {
    TD_VEC(struct td_wait_sums *) sums;
    TD_VEC(struct sums *) slices; /* by by_slice.h's number */
    struct td_dict startups;      /* name -> struct sums * */
    TD_VEC(struct frame) frames;
    struct td_map places; /* sums and wakers -> 1 + an index in the split's waits */
    uint64_t switches;
    bool marks_interrupts;
};

static struct td_by_wait *state_of(struct td_trace *trace)
{
    if (!trace->by_wait) {
        trace->by_wait = TD_ARENA_NEW(&trace->arena, struct td_by_wait);
        trace->by_wait->startups = td_dict_make(trace->heap, sizeof(struct sums *));
        trace->by_wait->places = td_map_make(trace->heap, sizeof(size_t));
    }
    return trace->by_wait;
}

static struct sums *new_sums(struct td_trace *trace, enum td_wait_subject subject,
                             struct td_bytes name)
{
    struct td_by_wait *state = state_of(trace);
    struct sums *sums = td_arena_alloc(&trace->arena, sizeof *sums);
    *sums = (struct sums){{.subject = subject, .name = name}, (uint32_t)state->sums.count, false};
    TD_VEC_PUSH(trace->heap, &state->sums) = &sums->all;
    return sums;
}

/* 51 bits, which leaves room for 13 of the sums' number. */
static uint64_t key_of(struct td_waker waker, uint32_t number_bits)
{
    _Static_assert(TD_WAKER_KINDS <= 8, "a kind has three bits");
    return waker.thread | (uint64_t)waker.slice << 32 | (uint64_t)waker.kind << 48 |
           (uint64_t)number_bits << 51;
}

static void add_wait(struct td_trace *trace, struct sums *sums, const struct td_wait *wait)
{
    struct td_map *places = &trace->by_wait->places;
    uint64_t waker = key_of(wait->waker, sums->number);
    uint64_t origin = key_of(wait->origin, sums->number >> 13);
    size_t *place = places->count < MAX_WAITS ? td_map_put(places, waker, origin)
                                              : td_map_find(places, waker, origin);
    struct td_split *split = &sums->all.split;
    if (place && *place) {
        struct td_wait *same = &split->waits.items[*place - 1];
        same->dur = td_add_times(same->dur, wait->dur);
    } else if (place) {
        TD_VEC_PUSH(trace->heap, &split->waits) = *wait;
        *place = split->waits.count;
    }
}

static void add(struct td_trace *trace, struct sums *sums, const struct td_process *process,
                const struct td_split *split)
{
    struct td_wait_sums *all = &sums->all;
    all->process = !sums->is_used || all->process == process ? process : NULL;
    sums->is_used = true;
    all->count++;
    /* No part is longer than its whole, so the parts cannot overflow while that does not. */
    int64_t dur = td_add_times(all->split.dur, split->dur);
    if (dur - all->split.dur != split->dur)
        return;
    all->split.dur = dur;
    for (size_t part = 0; part < TD_PART_NOT_RECORDED; part++)
        all->split.parts[part] += split->parts[part];
    TD_VEC_EACH(wait, &split->waits)
        add_wait(trace, sums, wait);
}

static struct sums *sums_of_slice(struct td_trace *trace, uint16_t slice)
{
    struct td_by_wait *state = state_of(trace);
    struct sums **sums = &TD_VEC_AT(trace->heap, &state->slices, slice);
    if (!*sums)
        *sums = new_sums(trace, TD_SUBJECT_SLICE, td_by_slice_total(trace, slice).name);
    return *sums;
}

void td_by_wait_add_slice(struct td_trace *trace, uint16_t slice, const struct td_thread *thread,
                          const struct td_split *split)
{
    add(trace, sums_of_slice(trace, slice), thread->process, split);
}

static int longest_first(const void *a, const void *b)
{
    const struct td_wait *first = a, *second = b;
    int order = TD_COMPARE(second->dur, first->dur);
    return order ? order : memcmp(first, second, sizeof *first);
}

void td_by_wait_add_frame(struct td_trace *trace, const struct td_process *process,
                          const struct td_split *split)
{
    struct td_by_wait *state = state_of(trace);
    struct frame frame = {.process = process, .arrival = state->frames.count, .split = *split};
    TD_VEC_SORT(&frame.split.waits, longest_first);
    frame.split.waits.count = MIN(split->waits.count, WAITS_PER_FRAME);
    size_t size = frame.split.waits.count * sizeof(struct td_wait);
    frame.split.waits.items =
        size ? memcpy(td_arena_alloc(&trace->arena, size), split->waits.items, size) : NULL;
    TD_VEC_PUSH(trace->heap, &state->frames) = frame;
}

void td_by_wait_add_startup(struct td_trace *trace, const struct td_process *process,
                            struct td_bytes bundle, const char *phase, const struct td_split *split)
{
    bundle = td_metric_part(&trace->arena, bundle);
    g_autoptr(GString) name = g_string_new_len((const char *)bundle.data, (gssize)bundle.size);
    if (phase)
        g_string_append_printf(name, "/%s", phase);
    struct sums **sums =
        td_dict_put(&state_of(trace)->startups, td_bytes(name->str, name->len), NULL);
    if (!*sums)
        *sums = new_sums(trace, TD_SUBJECT_STARTUP, td_dict_key(sums));
    add(trace, *sums, process, split);
    (*sums)->all.importance += (double)split->dur;
}

void td_by_wait_note_scheduler(struct td_trace *trace, uint64_t switches, bool marks_interrupts)
{
    if (!switches)
        return;
    state_of(trace)->switches += switches;
    state_of(trace)->marks_interrupts |= marks_interrupts;
}

/* The whole is the metric's, so that slices without a thread or its states are "not recorded". */
static void complete_slices(struct td_trace *trace)
{
    for (size_t slice = 1; slice <= td_by_slice_count(trace); slice++) {
        struct td_slice_total total = td_by_slice_total(trace, (uint16_t)slice);
        if (total.dur <= 0)
            continue;
        struct td_wait_sums *sums = &sums_of_slice(trace, (uint16_t)slice)->all;
        if (sums->count != (int64_t)total.count)
            sums->split.dur = MAX(sums->split.dur, (int64_t)MIN(total.dur, 0x1p60));
        sums->count = (int64_t)total.count;
        sums->importance = total.dur;
    }
}

static int by_group_and_length(const void *a, const void *b)
{
    const struct frame *first = a, *second = b;
    if (first->group != second->group)
        return TD_COMPARE(first->group, second->group);
    int order = TD_COMPARE(first->split.dur, second->split.dur);
    return order ? order : TD_COMPARE(first->arrival, second->arrival);
}

/* By nearest rank, as in durations.h, but from 0. */
static size_t rank_of(size_t count, size_t percent)
{
    return MAX((count * percent + 99) / 100, 1) - 1;
}

static void add_bands(struct td_trace *trace, struct td_bytes process, const struct frame *frames,
                      size_t count)
{
    for (const struct band *band = bands; band < bands + G_N_ELEMENTS(bands); band++) {
        struct sums *sums = new_sums(trace, band->subject, process);
        sums->all.importance = (double)count;
        for (size_t i = rank_of(count, band->from_percent); i <= rank_of(count, band->to_percent);
             i++)
            add(trace, sums, frames[i].process, &frames[i].split);
    }
}

/* Processes of one name count together, as in their metrics. */
static void complete_frames(struct td_trace *trace)
{
    struct td_by_wait *state = trace->by_wait;
    struct td_dict names = td_dict_make(trace->heap, 0);
    struct td_arena scratch = td_arena_make(trace->heap);
    TD_VEC_EACH(frame, &state->frames) {
        struct td_bytes name = td_by_task_process_name(trace, &scratch, frame->process);
        frame->group = td_dict_id(td_dict_put(&names, td_metric_part(&scratch, name), NULL));
        td_arena_reset(&scratch);
    }
    TD_VEC_SORT(&state->frames, by_group_and_length);
    const struct frame *frames = state->frames.items;
    for (size_t first = 0, end = 0; first < state->frames.count; first = end) {
        while (end < state->frames.count && frames[end].group == frames[first].group)
            end++;
        add_bands(trace, td_dict_key(td_dict_at(&names, frames[first].group)), &frames[first],
                  end - first);
    }
}

void td_by_wait_write(struct td_trace *trace)
{
    if (!trace->last_slice_id && !trace->by_wait)
        return;
    struct td_by_wait *state = state_of(trace);
    struct td_wait_summary summary = {.switches = state->switches,
                                      .marks_interrupts = state->marks_interrupts};
    if (state->switches) { /* or else every row would say "not recorded" */
        complete_slices(trace);
        complete_frames(trace);
        summary.sums = state->sums.items;
        summary.count = state->sums.count;
    }
    td_wait_rows_write(trace, &summary);
}
