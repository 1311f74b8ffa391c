#include "codec/core/merge.h"

#include "codec/core/pipeline.h"

#include <glib.h>

enum {
    CACHE_LINE = 64,
    /* Of input. Events are twice as large, and a few batches must fit in a core's own cache. */
    BATCH_BYTES = TD_TASK_BYTES / 4,
    DENSE_BATCH_BYTES = BATCH_BYTES / 4,
    EVENTS_AT_ONCE = 32, /* are allocated and zeroed */
    EVENTS_PER_CHECK = 256,
    EVENTS_AHEAD = 8, /* are prefetched */
    TEXTS_AHEAD = 4,  /* fewer, since only an event that has arrived tells where its text is */
    TEXT_BYTES = 2 * CACHE_LINE,
};

/* An event's place in the order: by time, then by rank, then by where the file has it. */
struct place {
    int64_t time;
    uint64_t position;
    void *event;
};

struct td_batch {
    struct td_scratch scratch;
    size_t event_size;
    uint8_t *unused, *unused_end; /* zeroed events */
    TD_VEC(struct place) places, spare;
    TD_VEC(size_t) run_ends; /* in places, while they are sorted */
    uint64_t next_position;
    size_t applied;
};

struct merger {
    struct td_trace *trace;
    const struct td_merge *merge;
    const td_chunks *chunks;
    TD_VEC(size_t) task_starts;        /* in chunks, and one past the last */
    TD_VEC(struct td_batch *) waiting; /* a binary heap, by each one's next event */
    TD_VEC(struct td_batch *) reusable;
    int64_t now;
};

static bool precedes(const struct place *a, const struct place *b)
{
    return a->time < b->time || (a->time == b->time && a->position < b->position);
}

static struct place place_of(const struct td_chunk *chunk)
{
    enum {
        ADDRESS_BITS = 51
    };
    uint64_t position = (uint64_t)chunk->rank << ADDRESS_BITS | (uintptr_t)chunk->bytes.data;
    return (struct place){chunk->first_time, position, NULL};
}

static int compare_chunks(const void *a, const void *b)
{
    struct place first = place_of(a), second = place_of(b);
    return precedes(&second, &first) - precedes(&first, &second);
}

struct td_scratch *td_batch_scratch(struct td_batch *batch)
{
    return &batch->scratch;
}

__attribute__((noinline)) static void make_room(struct td_batch *batch)
{
    struct td_arena *arena = &batch->scratch.arena;
    size_t size = EVENTS_AT_ONCE * batch->event_size;
    batch->unused = memset(td_arena_alloc(arena, size), 0, size);
    batch->unused_end = batch->unused + size;
    TD_VEC_RESERVE(arena->heap, &batch->places, batch->places.count + EVENTS_AT_ONCE);
}

void *td_batch_add(struct td_batch *batch)
{
    if (batch->unused == batch->unused_end)
        make_room(batch);
    void *event = batch->unused;
    batch->unused += batch->event_size;
    batch->places.items[batch->places.count++] = (struct place){0, batch->next_position++, event};
    return event;
}

static void merge_two(const struct place *left, const struct place *middle, const struct place *end,
                      struct place *to)
{
    const struct place *right = middle;
    while (left < middle && right < end)
        *to++ = precedes(right, left) ? *right++ : *left++;
    to = mempcpy(to, left, (size_t)(middle - left) * sizeof *to);
    memcpy(to, right, (size_t)(end - right) * sizeof *to);
}

/* Merges each pair of neighbouring runs. */
static void merge_runs(struct td_batch *batch)
{
    const struct place *from = batch->places.items;
    size_t *ends = batch->run_ends.items, runs = batch->run_ends.count, start = 0;
    for (size_t i = 0; i < runs; i += 2) {
        size_t end = ends[MIN(i + 1, runs - 1)];
        merge_two(from + start, from + ends[i], from + end, batch->spare.items + start);
        start = ends[i / 2] = end;
    }
    batch->run_ends.count = (runs + 1) / 2;
    __typeof__(batch->places) merged = batch->spare;
    merged.count = batch->places.count;
    batch->spare = batch->places;
    batch->places = merged;
}

/* Not qsort: a batch is a few runs that are sorted already. */
static void sort_batch(struct td_batch *batch)
{
    struct td_heap *heap = batch->scratch.arena.heap;
    struct place *places = batch->places.items;
    size_t count = batch->places.count;
    batch->run_ends.count = 0;
    for (size_t i = 0; i < count; i++) {
        places[i].time = *(int64_t *)places[i].event;
        if (i && precedes(&places[i], &places[i - 1]))
            TD_VEC_PUSH(heap, &batch->run_ends) = i;
    }
    TD_VEC_PUSH(heap, &batch->run_ends) = count;
    TD_VEC_RESERVE(heap, &batch->spare, count);
    while (batch->run_ends.count > 1)
        merge_runs(batch);
}

static struct td_batch *new_batch(const struct merger *merger)
{
    struct td_batch *batch = td_heap_zeroed(merger->trace->heap, sizeof *batch);
    batch->scratch = td_scratch_make(merger->trace);
    batch->event_size = merger->merge->event_size;
    return batch;
}

static void free_batch(void *context, void *result)
{
    struct td_heap *heap = ((struct merger *)context)->trace->heap;
    struct td_batch *batch = *(struct td_batch **)result;
    if (!batch)
        return;
    td_arena_free(&batch->scratch.arena);
    td_heap_release(heap, batch->places.items);
    td_heap_release(heap, batch->spare.items);
    td_heap_release(heap, batch->run_ends.items);
    td_heap_release(heap, batch);
}

static bool decode_batch(void *context, size_t task, void *result, struct td_error *err)
{
    const struct merger *merger = context;
    struct td_batch **slot = result;
    struct td_batch *batch = *slot = *slot ? *slot : new_batch(merger);
    td_arena_reset(&batch->scratch.arena);
    batch->places.count = batch->applied = 0;
    batch->unused = batch->unused_end = NULL;

    for (size_t i = merger->task_starts.items[task]; i < merger->task_starts.items[task + 1]; i++) {
        const struct td_chunk *chunk = &merger->chunks->items[i];
        batch->next_position = place_of(chunk).position;
        if (!merger->merge->decode(merger->merge->source, chunk, batch, err))
            return false;
    }
    sort_batch(batch);
    return true;
}

static const struct place *next_of(const struct td_batch *batch)
{
    return &batch->places.items[batch->applied];
}

static void sift_up(struct td_batch **heap, size_t at)
{
    struct td_batch *moving = heap[at];
    for (; at && precedes(next_of(moving), next_of(heap[(at - 1) / 2])); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = moving;
}

static void sift_down(struct td_batch **heap, size_t count)
{
    struct td_batch *moving = heap[0];
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && precedes(next_of(heap[child + 1]), next_of(heap[child]));
        if (!precedes(next_of(heap[child]), next_of(moving)))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

/* Any address will do, even NULL. Inlined, since GCC may drop a call that only prefetches. */
__attribute__((always_inline)) static inline void prefetch(const void *start, size_t size)
{
    for (uintptr_t at = (uintptr_t)start; at < (uintptr_t)start + size; at += CACHE_LINE)
        __builtin_prefetch((const void *)at, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

/* Another core has decoded the batch, so neither its events nor their text are in our cache. */
__attribute__((always_inline)) static inline void prefetch_ahead(const struct td_batch *batch,
                                                                 size_t text_offset)
{
    if (batch->applied + EVENTS_AHEAD >= batch->places.count)
        return;
    const struct place *next = next_of(batch);
    prefetch(next[EVENTS_AHEAD].event, batch->event_size);
    if (!text_offset)
        return;
    const char *event = next[TEXTS_AHEAD].event;
    prefetch(((const struct td_bytes *)(event + text_offset))->data, TEXT_BYTES);
}

/* It watches the budget, since all of a file's events can come before one horizon. */
static bool apply_until(struct merger *merger, struct place horizon, struct td_error *err)
{
    struct td_batch **heap = merger->waiting.items;
    for (size_t done = 1; merger->waiting.count && precedes(next_of(heap[0]), &horizon); done++) {
        if (done % EVENTS_PER_CHECK == 0 && !td_trace_check_memory(merger->trace, 0, err))
            return false;
        struct td_batch *batch = heap[0];
        prefetch_ahead(batch, merger->merge->text_offset);
        const struct place *place = &batch->places.items[batch->applied++];
        /* Only an event that lied to the first pass can be late. */
        merger->now = *(int64_t *)place->event = MAX(place->time, merger->now);
        merger->merge->apply(merger->merge->target, place->event);

        if (batch->applied == batch->places.count) {
            TD_VEC_PUSH(merger->trace->heap, &merger->reusable) = batch;
            heap[0] = heap[--merger->waiting.count];
        }
        sift_down(heap, merger->waiting.count);
    }
    return true;
}

static bool take_batch(void *context, size_t task, void *result, struct td_error *err)
{
    struct merger *merger = context;
    struct td_trace *trace = merger->trace;
    struct td_batch **slot = result, *batch = *slot;
    td_tally_move(&trace->tally, &batch->scratch.tally);
    if (batch->places.count) {
        TD_VEC_PUSH(trace->heap, &merger->waiting) = batch;
        sift_up(merger->waiting.items, merger->waiting.count - 1);
        *slot = merger->reusable.count ? merger->reusable.items[--merger->reusable.count] : NULL;
    }

    size_t next = merger->task_starts.items[task + 1];
    uint64_t bytes = 0;
    for (size_t i = merger->task_starts.items[task]; i < next; i++)
        bytes += merger->chunks->items[i].bytes.size;
    struct place horizon = next < merger->chunks->count
                               ? place_of(&merger->chunks->items[next])
                               : (struct place){INT64_MAX, UINT64_MAX, NULL};
    return apply_until(merger, horizon, err) && td_trace_check(trace, bytes, err);
}

static void plan_tasks(struct merger *merger)
{
    size_t enough = merger->merge->is_dense ? DENSE_BATCH_BYTES : BATCH_BYTES, bytes = enough;
    for (size_t i = 0; i < merger->chunks->count; i++) {
        if (bytes >= enough) {
            TD_VEC_PUSH(merger->trace->heap, &merger->task_starts) = i;
            bytes = 0;
        }
        bytes += merger->chunks->items[i].bytes.size;
    }
    TD_VEC_PUSH(merger->trace->heap, &merger->task_starts) = merger->chunks->count;
}

bool td_merge_run(struct td_trace *trace, const struct td_merge *merge, td_chunks *chunks,
                  struct td_error *err)
{
    struct merger merger = {.trace = trace, .merge = merge, .chunks = chunks, .now = INT64_MIN};
    TD_VEC_SORT(chunks, compare_chunks);
    plan_tasks(&merger);

    struct td_pipeline pipeline = {.task_count = merger.task_starts.count - 1,
                                   .result_size = sizeof(struct td_batch *),
                                   .context = &merger,
                                   .produce = decode_batch,
                                   .consume = take_batch,
                                   .release = free_batch};
    bool ok = td_pipeline_run(&pipeline, trace->options->threads, err);

    TD_VEC_EACH(batch, &merger.reusable)
        free_batch(&merger, batch);
    td_heap_release(trace->heap, chunks->items);
    *chunks = (td_chunks){0};
    return ok;
}
