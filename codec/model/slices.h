/* Table `slice`: named spans of time, nested on a thread or free-standing. Calls that begin and end
 * slices come in time order. A slice whose end is never seen gets no duration, rather than one
 * that would inflate a sum.
 *
 * Names are kept only while their slice is open: many hold an id or a time, and never repeat. */
#ifndef TD_SLICES_H
#define TD_SLICES_H

#include "codec/core/tasks.h"

/* Stored as these numbers; store.category_name() has the names in the same order. */
enum td_category {
    /* These nest on their thread, and add to each other's depth. */
    TD_SLICE_MARKER = 1,
    TD_SLICE_BINDER,
    TD_SLICE_WORKQUEUE,
    TD_SLICE_FFRT,
    TD_SLICE_INSTANT,
    /* This one doesn't. It may nest on a track of no thread. */
    TD_SLICE_ASYNC,
    /* These nest on their CPU. */
    TD_SLICE_IRQ,
    TD_SLICE_SOFTIRQ,
    TD_SLICE_IPI,
    /* It cannot nest with markers, each of which is written in the middle of one. */
    TD_SLICE_SYSCALL,
};

/* What a binder request carries. The destination is TD_NULL if it was not recorded. */
struct td_binder_call {
    int64_t code, flags, dest_node, dest_proc, dest_thread;
};

struct td_slice {
    int64_t ts;
    enum td_category category;
    int32_t depth;
    const struct td_thread
        *thread; /* NULL on such a track, and for interrupts, which have a `cpu` */
    uint32_t cpu;
    int64_t id;        /* 0 until it is begun or written */
    int64_t parent_id; /* 0 if it has none */

    /* Optional. Without it the slice is of its thread's process, which must be settled. */
    const struct td_process *process;

    struct td_bytes name;
    struct td_bytes args;           /* optional */
    struct td_bytes level_and_tags; /* optional; as in the marker */
    int64_t cookie;                 /* of an async slice; the transaction id of a binder one */
    int64_t self_dur;               /* of a nested slice: how long it has been the innermost */
    union {                         /* by category */
        int64_t irq;                /* the number of an irq, or a softirq's vector */
        struct td_binder_call call;
        int64_t ret; /* of a system call */
    };

    /* Optional: called once, when the slice is written. `end_ts` is TD_NULL if it had no end. */
    void (*on_close)(void *watcher, const struct td_slice *slice, int64_t end_ts);
    void *watcher;
};

static inline int64_t td_duration(int64_t ts, int64_t end_ts)
{
    return end_ts == TD_NULL ? TD_NULL : end_ts - ts;
}

struct td_slices *td_slices_new(struct td_trace *trace);

/* Tells of each slice that ends on the thread that began it. `name` is by_slice.h's number. */
typedef void (*td_slice_observer)(void *context, const struct td_slice *slice, uint16_t name,
                                  int64_t end_ts);
void td_slices_observe(struct td_slices *slices, td_slice_observer observer, void *context);

/* `prefix`, which may be empty, followed by `name`. Good until the next call. */
struct td_bytes td_slices_name(struct td_slices *slices, struct td_bytes prefix,
                               struct td_bytes name);

/* An end closes the thread's innermost slice of its category, whatever the name.
 * A begin returns the open slice, good until the next call, for the caller to set `on_close`. */
struct td_slice *td_slices_begin(struct td_slices *slices, struct td_slice slice);
void td_slices_end(struct td_slices *slices, const struct td_thread *thread,
                   enum td_category category, int64_t ts);

/* The slice that such an end would close, good until the next call; NULL if there is none. */
const struct td_slice *td_slices_innermost(struct td_slices *slices, const struct td_thread *thread,
                                           enum td_category category);

/* The innermost of the thread's open slices that had begun by `ts`, likewise. */
const struct td_slice *td_slices_open_at(const struct td_slices *slices,
                                         const struct td_thread *thread, int64_t ts);

/* How many losses have been noted so far. */
uint64_t td_slices_losses(const struct td_slices *slices);

/* Async slices pair by thread, key and cookie. A second begin of an open one is dropped and gives
 * NULL, unless a loss was noted in between: then the first one's end is taken as lost. */
void td_slices_note_loss(struct td_slices *slices);
struct td_slice *td_slices_begin_async(struct td_slices *slices, struct td_slice slice,
                                       struct td_bytes key);
void td_slices_end_async(struct td_slices *slices, const struct td_thread *thread,
                         struct td_bytes key, int64_t cookie, int64_t ts);

/* For callers that pair begins and ends themselves. `end_ts` is TD_NULL if there was none.
 * A slice needs an id beforehand only if it is to be a parent. */
int64_t td_slices_new_id(struct td_slices *slices);
void td_slices_write(struct td_slices *slices, const struct td_slice *slice, int64_t end_ts);
void td_slices_count_stray_end(struct td_slices *slices, enum td_category category);

/* Gives up on the thread's nested slices, because their ends may have been lost. */
void td_slices_abandon(struct td_slices *slices, const struct td_thread *thread);

/* Writes what is still open. */
void td_slices_finish(struct td_slices *slices);

#endif
