#include "codec/model/slices.h"

#include "base/map.h"
#include "codec/core/bisect.h"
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
    X(TEXT, args)        \
    X(I32, id)           \
    X(I32, parent_id)    \
    X(I64, self_dur)     \
    X(I32, pid)          \
    X(TEXT, level)       \
    X(I32, irq)          \
    X(I64, code)         \
    X(I64, flags)        \
    X(I32, dest_node)    \
    X(I32, dest_proc)    \
    X(I32, dest_thread)  \
    X(I64, ret)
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
    [TD_SLICE_SYSCALL] = "syscall",
};

/* An open slice outlives the event that its text is borrowed from. A place on a stack keeps its
 * buffer for the next slice, so that a begin seldom allocates. */
struct open_slice {
    struct td_slice slice;
    TD_VEC(uint8_t) text; /* the name, the arguments, the level and tags */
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
    uint64_t losses_before;
};

struct td_slices {
    struct td_trace *trace;
    TD_VEC(uint8_t) joined_name;
    TD_VEC(struct thread *) threads; /* by index; NULL until the thread has a slice */
    struct td_map async;             /* thread and key, cookie -> struct async_slice */
    uint64_t losses;
    td_slice_observer observer; /* may be NULL */
    void *observer_context;
};

/* An async slice without a thread is on a track (tracks.h), and nests there. */
static bool nests(const struct td_slice *slice)
{
    return slice->category == TD_SLICE_ASYNC ? !slice->thread : slice->category != TD_SLICE_SYSCALL;
}

struct td_slices *td_slices_new(struct td_trace *trace)
{
    struct td_slices *slices = TD_ARENA_NEW(&trace->arena, struct td_slices);
    slices->trace = trace;
    slices->async = td_map_make(trace->heap, sizeof(struct async_slice));
    return slices;
}

void td_slices_observe(struct td_slices *slices, td_slice_observer observer, void *context)
{
    slices->observer = observer;
    slices->observer_context = context;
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

int64_t td_slices_new_id(struct td_slices *slices)
{
    return ++slices->trace->last_slice_id;
}

static int64_t pid_of(const struct td_slice *slice)
{
    const struct td_process *process =
        slice->process || !slice->thread ? slice->process : slice->thread->process;
    return process ? process->main->tid : TD_NULL;
}

/* A NULL costs the database least, so `self_dur` is stored only where it differs from `dur`. */
static void add_row(struct td_slices *slices, const struct td_slice *slice, int64_t dur,
                    int64_t self_dur)
{
    static const struct td_binder_call no_call = {TD_NULL, TD_NULL, TD_NULL, TD_NULL, TD_NULL};
    enum td_category category = slice->category;
    const struct td_binder_call *call = category == TD_SLICE_BINDER ? &slice->call : &no_call;
    bool has_cookie = category == TD_SLICE_ASYNC || category == TD_SLICE_BINDER;
    bool has_irq = category == TD_SLICE_IRQ || category == TD_SLICE_SOFTIRQ;
    TD_ADD_ROW(slices->trace, slice, .ts = slice->ts, .dur = dur,
               .itid = slice->thread ? slice->thread->itid : TD_NULL, .depth = slice->depth,
               .name = slice->name, .category = category,
               .cpu = slice->thread || category == TD_SLICE_ASYNC ? TD_NULL : slice->cpu,
               .cookie = has_cookie ? slice->cookie : TD_NULL, .args = slice->args,
               .id = slice->id ? slice->id : td_slices_new_id(slices),
               .parent_id = slice->parent_id ? slice->parent_id : TD_NULL,
               .self_dur = self_dur == dur ? TD_NULL : self_dur, .pid = pid_of(slice),
               .level = slice->level_and_tags, .irq = has_irq ? slice->irq : TD_NULL,
               .code = call->code, .flags = call->flags, .dest_node = call->dest_node,
               .dest_proc = call->dest_proc, .dest_thread = call->dest_thread,
               .ret = category == TD_SLICE_SYSCALL ? slice->ret : TD_NULL);
}

static void roll_up(struct td_slices *slices, const struct td_slice *slice, int64_t dur,
                    int64_t self_dur)
{
    uint16_t name = td_by_slice_add(slices->trace, slice->name, dur, self_dur);
    if (slices->observer && slice->category < TD_SLICE_ASYNC)
        slices->observer(slices->observer_context, slice, name, slice->ts + dur);
}

void td_slices_write(struct td_slices *slices, const struct td_slice *slice, int64_t end_ts)
{
    int64_t dur = td_duration(slice->ts, end_ts);
    int64_t self_dur = dur != TD_NULL && nests(slice) ? slice->self_dur : dur;
    if (dur == TD_NULL)
        count_unmatched(slices, slice->category, " begin without end");
    else if (slice->category != TD_SLICE_SYSCALL) /* those have metrics of their own */
        roll_up(slices, slice, dur, self_dur);
    td_napi_note_slice(slices->trace, slice->thread, slice->name, slice->ts, end_ts);
    add_row(slices, slice, dur, self_dur);
    if (slice->on_close)
        slice->on_close(slice->watcher, slice, end_ts);
}

static struct td_bytes keep_optional(struct td_heap *heap, struct open_slice *open,
                                     struct td_bytes text)
{
    if (!text.size)
        return TD_NO_BYTES;
    TD_VEC_APPEND(heap, &open->text, text.data, text.size);
    return td_bytes(open->text.items + open->text.count - text.size, text.size);
}

/* Room for all the text is reserved first, so that none of it moves. */
static struct td_slice *keep(struct td_heap *heap, struct open_slice *open, struct td_slice slice)
{
    open->text.count = 0;
    TD_VEC_RESERVE(heap, &open->text,
                   slice.name.size + slice.args.size + slice.level_and_tags.size + 1);
    TD_VEC_APPEND(heap, &open->text, slice.name.data, slice.name.size);
    slice.name.data = open->text.items;
    slice.args = keep_optional(heap, open, slice.args);
    slice.level_and_tags = keep_optional(heap, open, slice.level_and_tags);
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
    slice.id = td_slices_new_id(slices);
    if (parent) {
        slice.depth = MAX(slice.depth, parent->depth + 1);
        slice.parent_id = parent->id;
    }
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

const struct td_slice *td_slices_innermost(struct td_slices *slices, const struct td_thread *thread,
                                           enum td_category category)
{
    const struct stack *stack = &stacks_of(slices, thread)->stacks[category];
    return stack->height ? &stack->places.items[stack->height - 1].slice : NULL;
}

static const struct td_slice *open_at(const struct stack *stack, int64_t ts)
{
    size_t begun = TD_BISECT(i, stack->height, stack->places.items[i].slice.ts <= ts);
    return begun ? &stack->places.items[begun - 1].slice : NULL;
}

const struct td_slice *td_slices_open_at(const struct td_slices *slices,
                                         const struct td_thread *thread, int64_t ts)
{
    const struct thread *stacks =
        thread->index < slices->threads.count ? slices->threads.items[thread->index] : NULL;
    const struct td_slice *innermost = NULL;
    for (size_t category = TD_SLICE_MARKER; stacks && category < TD_SLICE_INSTANT; category++) {
        const struct td_slice *slice = open_at(&stacks->stacks[category], ts);
        if (slice && (!innermost || slice->depth > innermost->depth))
            innermost = slice;
    }
    return innermost;
}

uint64_t td_slices_losses(const struct td_slices *slices)
{
    return slices->losses;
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
    if (async->open.slice.id && async->losses_before == slices->losses) {
        count_unmatched(slices, slice.category, " begin repeated");
        return NULL;
    }
    if (async->open.slice.id)
        td_slices_write(slices, &async->open.slice, TD_NULL);
    slice.id = td_slices_new_id(slices);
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

static int compare_ids(const void *a, const void *b)
{
    return TD_COMPARE(((const struct async_slice *)a)->open.slice.id,
                      ((const struct async_slice *)b)->open.slice.id);
}

void td_slices_finish(struct td_slices *slices)
{
    TD_VEC_EACH(stacks, &slices->threads)
        abandon_stacks(slices, *stacks);

    size_t count = 0;
    struct async_slice *async = td_map_drain(&slices->async, compare_ids, &count);
    for (size_t i = 0; i < count; i++)
        td_slices_write(slices, &async[i].open.slice, TD_NULL);
}
