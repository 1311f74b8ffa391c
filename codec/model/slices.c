#include "codec/model/slices.h"

#include "base/map.h"
#include "codec/metrics/by_slice.h"
#include "codec/model/napi.h"

#include <glib.h>
#include <xxhash.h>

#define SLICE_COLUMNS(X) \
    X(I64, ts)           \
    X(I64, dur)          \
    X(I64, itid)         \
    X(I32, depth)        \
    X(TEXT, name)        \
    X(I16, category)     \
    X(I16, cpu)          \
    X(I64, cookie)       \
    X(TEXT, args)
TD_TABLE(slice, TD_BLOCKS, SLICE_COLUMNS);

static const char *const category_names[] = {
    [TD_SLICE_MARKER] = "marker",
    [TD_SLICE_BINDER] = "binder",
    [TD_SLICE_WORKQUEUE] = "workqueue",
    [TD_SLICE_FFRT] = "ffrt",
    [TD_SLICE_INSTANT] = "instant",
    [TD_SLICE_ASYNC] = "async",
    [TD_SLICE_IRQ] = "irq",
    [TD_SLICE_SOFTIRQ] = "softirq",
    [TD_SLICE_IPI] = "ipi",
};

/* An open slice outlives the event that its text is borrowed from. A place on a stack keeps its
 * buffer for the next slice, so that a begin seldom allocates. */
struct open_slice {
    struct td_slice slice;
    TD_VEC(uint8_t) text; /* the name, then the arguments */
};

/* One stack per category, so that a lost binder reply cannot take a marker's end. */
struct thread {
    struct stack {
        TD_VEC(struct open_slice) places;
        size_t height;
    } stacks[TD_SLICE_ASYNC];
    int64_t changed_ts; /* of the latest begin or end */
};

struct async_slice {
    struct open_slice open;
    uint64_t serial;
    uint64_t losses_before;
};

struct td_slices {
    struct td_trace *trace;
    TD_VEC(uint8_t) joined_name;
    TD_VEC(struct thread *) threads; /* by index; NULL until the thread has a slice */
    struct td_map async;             /* thread and key, cookie -> struct async_slice */
    uint64_t async_count;
    uint64_t losses;
};

static bool nests(enum td_category category)
{
    return category < TD_SLICE_ASYNC;
}

struct td_slices *td_slices_new(struct td_trace *trace)
{
    struct td_slices *slices = TD_ARENA_NEW(&trace->arena, struct td_slices);
    slices->trace = trace;
    slices->async = td_map_make(trace->heap, sizeof(struct async_slice));
    return slices;
}

struct td_bytes td_slices_name(struct td_slices *slices, struct td_bytes prefix,
                               struct td_bytes name)
{
    if (!prefix.size)
        return name;
    slices->joined_name.count = 0;
    TD_VEC_APPEND(slices->trace->heap, &slices->joined_name, prefix.data, prefix.size);
    TD_VEC_APPEND(slices->trace->heap, &slices->joined_name, name.data, name.size);
    return td_bytes(slices->joined_name.items, slices->joined_name.count);
}

static void count_unmatched(struct td_slices *slices, enum td_category category, const char *what)
{
    char subject[64];
    g_strlcpy(subject, category_names[category], sizeof subject);
    g_strlcat(subject, what, sizeof subject);
    td_trace_count(slices->trace, TD_Q_UNMATCHED_SLICES, subject, 1);
}

void td_slices_count_stray_end(struct td_slices *slices, enum td_category category)
{
    count_unmatched(slices, category, " end without begin");
}

void td_slices_write(struct td_slices *slices, const struct td_slice *slice, int64_t end_ts)
{
    bool has_cookie = slice->category == TD_SLICE_ASYNC || slice->category == TD_SLICE_BINDER;
    if (end_ts == TD_NULL)
        count_unmatched(slices, slice->category, " begin without end");
    else
        td_by_slice_add(slices->trace, slice->name, end_ts - slice->ts,
                        nests(slice->category) ? slice->self_dur : end_ts - slice->ts);
    td_napi_note_slice(slices->trace, slice->thread, slice->name, slice->ts, end_ts);
    TD_ADD_ROW(slices->trace, slice, .ts = slice->ts, .dur = td_duration(slice->ts, end_ts),
               .itid = slice->thread ? slice->thread->itid : TD_NULL, .depth = slice->depth,
               .name = slice->name, .category = slice->category,
               .cpu = slice->thread ? TD_NULL : slice->cpu,
               .cookie = has_cookie ? slice->cookie : TD_NULL, .args = slice->args);
    if (slice->on_close)
        slice->on_close(slice->watcher, slice, end_ts);
}

static struct td_slice *keep(struct td_heap *heap, struct open_slice *open, struct td_slice slice)
{
    open->text.count = 0;
    TD_VEC_RESERVE(heap, &open->text, slice.name.size + slice.args.size + 1);
    TD_VEC_APPEND(heap, &open->text, slice.name.data, slice.name.size);
    TD_VEC_APPEND(heap, &open->text, slice.args.data, slice.args.size);
    slice.name.data = open->text.items;
    slice.args.data = slice.args.size ? open->text.items + slice.name.size : NULL;
    open->slice = slice;
    return &open->slice;
}

static struct thread *stacks_of(struct td_slices *slices, const struct td_thread *thread)
{
    struct thread **stacks = &TD_VEC_AT(slices->trace->heap, &slices->threads, thread->index);
    if (!*stacks)
        *stacks = TD_ARENA_NEW(&slices->trace->arena, struct thread);
    return *stacks;
}

/* Gives the time up to `ts` to the thread's innermost slice, and returns that; NULL if it has none.
 */
static const struct td_slice *advance(struct thread *thread, int64_t ts)
{
    struct td_slice *innermost = NULL;
    for (struct stack *stack = thread->stacks; stack < thread->stacks + TD_SLICE_ASYNC; stack++) {
        struct td_slice *top = stack->height ? &stack->places.items[stack->height - 1].slice : NULL;
        if (top && (!innermost || top->depth > innermost->depth))
            innermost = top;
    }
    if (innermost)
        innermost->self_dur += ts - thread->changed_ts;
    thread->changed_ts = ts;
    return innermost;
}

struct td_slice *td_slices_begin(struct td_slices *slices, struct td_slice slice)
{
    struct thread *thread = stacks_of(slices, slice.thread);
    const struct td_slice *parent = advance(thread, slice.ts);
    if (parent)
        slice.depth = MAX(slice.depth, parent->depth + 1);
    struct stack *stack = &thread->stacks[slice.category];
    size_t top = stack->height++;
    return keep(slices->trace->heap, &TD_VEC_AT(slices->trace->heap, &stack->places, top), slice);
}

void td_slices_end(struct td_slices *slices, const struct td_thread *thread,
                   enum td_category category, int64_t ts)
{
    struct thread *stacks = stacks_of(slices, thread);
    struct stack *stack = &stacks->stacks[category];
    advance(stacks, ts);
    if (stack->height)
        td_slices_write(slices, &stack->places.items[--stack->height].slice, ts);
    else
        td_slices_count_stray_end(slices, category);
}

/* The seed is random, so no input can aim at a collision, and 64 bits make none by chance. */
static uint64_t async_key(const struct td_slices *slices, const struct td_thread *thread,
                          struct td_bytes key)
{
    return XXH3_64bits_withSeed(key.data, key.size, td_heap_seed(slices->trace->heap)) +
           thread->index;
}

struct td_slice *td_slices_begin_async(struct td_slices *slices, struct td_slice slice,
                                       struct td_bytes key)
{
    struct async_slice *async =
        td_map_put(&slices->async, async_key(slices, slice.thread, key), (uint64_t)slice.cookie);
    if (async->serial && async->losses_before == slices->losses) {
        count_unmatched(slices, slice.category, " begin repeated");
        return NULL;
    }
    if (async->serial)
        td_slices_write(slices, &async->open.slice, TD_NULL);
    async->serial = ++slices->async_count;
    async->losses_before = slices->losses;
    return keep(slices->trace->heap, &async->open, slice);
}

void td_slices_note_loss(struct td_slices *slices)
{
    slices->losses++;
}

void td_slices_end_async(struct td_slices *slices, const struct td_thread *thread,
                         struct td_bytes key, int64_t cookie, int64_t ts)
{
    struct async_slice *async =
        td_map_find(&slices->async, async_key(slices, thread, key), (uint64_t)cookie);
    if (!async) {
        td_slices_count_stray_end(slices, TD_SLICE_ASYNC);
        return;
    }
    td_slices_write(slices, &async->open.slice, ts);
    td_heap_release(slices->trace->heap, async->open.text.items);
    td_map_remove(&slices->async, async);
}

static void abandon_stacks(struct td_slices *slices, struct thread *thread)
{
    for (size_t category = 0; thread && category < G_N_ELEMENTS(thread->stacks); category++) {
        struct stack *stack = &thread->stacks[category];
        for (size_t i = 0; i < stack->height; i++)
            td_slices_write(slices, &stack->places.items[i].slice, TD_NULL);
        stack->height = 0;
    }
}

void td_slices_abandon(struct td_slices *slices, const struct td_thread *thread)
{
    abandon_stacks(slices, TD_VEC_AT(slices->trace->heap, &slices->threads, thread->index));
}

static int compare_serials(const void *a, const void *b)
{
    return TD_COMPARE(((const struct async_slice *)a)->serial,
                      ((const struct async_slice *)b)->serial);
}

void td_slices_finish(struct td_slices *slices)
{
    TD_VEC_EACH(stacks, &slices->threads)
        abandon_stacks(slices, *stacks);

    size_t count = 0;
    struct async_slice *async = td_map_drain(&slices->async, compare_serials, &count);
    for (size_t i = 0; i < count; i++)
        td_slices_write(slices, &async[i].open.slice, TD_NULL);
}
