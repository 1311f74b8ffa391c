#include "codec/model/app/ffrt_tasks.h"

#include "base/map.h"

#include <glib.h>

#define FFRT_STATE_COLUMNS(X) \
    X(I64, ts)                \
    X(I64, dur)               \
    X(I64, itid)              \
    X(I64, ipid)              \
    X(I64, task_id)           \
    X(TEXT, name)             \
    X(I16, state)
TD_TABLE(ffrt_state, TD_BLOCKS, FFRT_STATE_COLUMNS);

#define RUN_MARK "H:FFRT"

enum {
    MAX_CARRIED = 64, /* slices that a blocked task takes along to its next thread */
};

/* Stored as these numbers. */
enum state {
    UNSEEN,
    SUBMITTED,
    READY,
    RUNNING,
    BLOCKED,
    DONE,
};

/* Any other change means that a notice is missing. */
static const bool can_follow[DONE][DONE + 1] = {
    [SUBMITTED] = {[READY] = true, [RUNNING] = true, [DONE] = true},
    [READY] = {[RUNNING] = true, [DONE] = true},
    [RUNNING] = {[BLOCKED] = true, [DONE] = true},
    [BLOCKED] = {[READY] = true, [RUNNING] = true},
};

enum notice {
    NO_NOTICE,
    SUBMIT,
    WAKE,
    BLOCK,
    FINISH,
    SWITCH,      /* its coroutine is switched in, or out */
    QUEUE_START, /* by a serial queue, which can run several tasks in the first one's coroutine */
    QUEUE_END,
    NOTICE_COUNT,
};

static const struct {
    const char *name;
    enum state state;
} notices[NOTICE_COUNT] = {
    [SUBMIT] = {"H:P", SUBMITTED}, [WAKE] = {"H:R", READY},      [BLOCK] = {"H:B", BLOCKED},
    [FINISH] = {"H:F", DONE},      [SWITCH] = {"H:Co", RUNNING}, [QUEUE_START] = {"H:E", RUNNING},
    [QUEUE_END] = {"H:D", DONE},
};

struct task {
    int64_t id;
    uint64_t serial;
    const struct td_process *process;
    struct td_bytes name; /* on the heap, from its first run */

    enum state state;
    int64_t ts;
    const struct td_thread *thread; /* which reported the state */
    uint64_t losses_before;
    bool is_guest; /* it runs in the coroutine of another task of its queue */
    uint64_t host_run;

    TD_VEC(struct td_slice) carried; /* innermost first; their text is on the heap */
};

/* The slice of the task that a thread is running. */
struct run {
    bool is_open;
    int64_t task_id;
    enum td_category category;
    uint64_t serial;
};

struct td_ffrt_tasks {
    struct td_trace *trace;
    struct td_slices *slices;
    struct td_map tasks;     /* owner, id -> struct task */
    struct td_map namesakes; /* owner and notice, cookie: open async slices named like a notice */
    TD_VEC(struct run) runs; /* by thread index */
    uint64_t task_count, run_count;
};

struct td_ffrt_tasks *td_ffrt_tasks_new(struct td_trace *trace, struct td_slices *slices)
{
    struct td_ffrt_tasks *tasks = TD_ARENA_NEW(&trace->arena, struct td_ffrt_tasks);
    tasks->trace = trace;
    tasks->slices = slices;
    tasks->tasks = td_map_make(trace->heap, sizeof(struct task));
    tasks->namesakes = td_map_make(trace->heap, sizeof(uint64_t));
    return tasks;
}

static struct td_bytes keep(struct td_heap *heap, struct td_bytes text)
{
    if (!text.size)
        return TD_NO_BYTES;
    return td_bytes(memcpy(td_heap_zeroed(heap, text.size), text.data, text.size), text.size);
}

static void release(struct td_heap *heap, struct td_bytes text)
{
    td_heap_release(heap, (void *)text.data);
}

/* Ids are unique within a process. */
static const struct td_thread *owner_of(const struct td_slice *slice,
                                        const struct td_process *process)
{
    return process ? process->main : slice->thread;
}

static void write_state(struct td_trace *trace, const struct task *task, int64_t end_ts)
{
    if (end_ts == TD_NULL)
        td_trace_count(trace, TD_Q_UNMATCHED_SLICES, "ffrt state without end", 1);
    TD_ADD_ROW(trace, ffrt_state, .ts = task->ts, .dur = td_duration(task->ts, end_ts),
               .itid = task->thread->itid, .ipid = td_process_id(task->process),
               .task_id = task->id, .name = task->name, .state = task->state);
}

static struct run *run_of(struct td_ffrt_tasks *tasks, const struct td_thread *thread)
{
    return &TD_VEC_AT(tasks->trace->heap, &tasks->runs, thread->index);
}

static void change(struct td_ffrt_tasks *tasks, struct task *task, enum state state,
                   const struct td_slice *marker)
{
    uint64_t losses = td_slices_losses(tasks->slices);
    /* Without its process, a task can be followed only while it stays on its thread. */
    bool is_followed = losses == task->losses_before && (task->process || task->state == RUNNING);
    /* Only its host's notices would tell for how long a guest was blocked. */
    if (task->is_guest && task->host_run != run_of(tasks, marker->thread)->serial)
        is_followed = false;
    if (task->state != UNSEEN)
        write_state(tasks->trace, task,
                    is_followed && can_follow[task->state][state] ? marker->ts : TD_NULL);
    task->state = state;
    task->is_guest = false;
    task->ts = marker->ts;
    task->thread = marker->thread;
    task->losses_before = losses;
}

static struct task *task_of(struct td_ffrt_tasks *tasks, const struct td_slice *marker,
                            const struct td_process *process, int64_t id)
{
    struct task *task = td_map_put(&tasks->tasks, owner_of(marker, process)->index, (uint64_t)id);
    if (!task->serial)
        *task = (struct task){.id = id, .serial = ++tasks->task_count, .process = process};
    return task;
}

static void on_run_end(void *watcher, const struct td_slice *slice, G_GNUC_UNUSED int64_t end_ts)
{
    run_of(watcher, slice->thread)->is_open = false;
}

/* A task can block inside its own slices, and end them on another thread. Left open here, the
 * innermost would take the end that the runtime is about to write for the run. */
static void suspend_slices(struct td_ffrt_tasks *tasks, struct task *task)
{
    struct td_heap *heap = tasks->trace->heap;
    struct run run = *run_of(tasks, task->thread);
    if (!run.is_open || run.task_id != task->id)
        return;
    const struct td_slice *open;
    while ((open = td_slices_innermost(tasks->slices, task->thread, run.category)) &&
           open->on_close != on_run_end) {
        if (task->carried.count < MAX_CARRIED)
            TD_VEC_PUSH(heap, &task->carried) =
                (struct td_slice){.category = run.category,
                                  .name = keep(heap, open->name),
                                  .args = keep(heap, open->args),
                                  .level_and_tags = keep(heap, open->level_and_tags)};
        td_slices_end(tasks->slices, task->thread, run.category, task->ts);
    }
}

static void drop_carried(struct td_heap *heap, struct task *task)
{
    TD_VEC_EACH(slice, &task->carried) {
        release(heap, slice->name);
        release(heap, slice->args);
        release(heap, slice->level_and_tags);
    }
    task->carried.count = 0;
}

static void resume_slices(struct td_ffrt_tasks *tasks, struct task *task)
{
    for (size_t i = task->carried.count; i--;) {
        struct td_slice slice = task->carried.items[i];
        slice.ts = task->ts;
        slice.thread = task->thread;
        td_slices_begin(tasks->slices, slice);
    }
    drop_carried(tasks->trace->heap, task);
}

/* Older runtimes write "H:FFRT::[label]|id". */
static bool parse_run(struct td_bytes name, struct td_bytes *label, int64_t *id)
{
    struct td_bytes digits;
    if (!td_bytes_starts(name, RUN_MARK) ||
        !td_bytes_split_last(td_bytes_skip(name, strlen(RUN_MARK)), '|', label, &digits))
        return false;
    if (td_bytes_starts(*label, "::[") && td_bytes_ends(*label, "]"))
        *label = td_bytes_skip(td_bytes_head(*label, label->size - 1), 3);
    /* The profiler's labels can have padding after the id. */
    size_t size = 0;
    while (size < digits.size && g_ascii_isdigit(digits.data[size]))
        size++;
    return td_parse_int(td_bytes_head(digits, size), id);
}

bool td_ffrt_tasks_begin(struct td_ffrt_tasks *tasks, struct td_slice *slice,
                         const struct td_process *process)
{
    struct td_bytes label;
    int64_t id = 0;
    if (!parse_run(slice->name, &label, &id))
        return false;
    slice->on_close = on_run_end;
    slice->watcher = tasks;
    *run_of(tasks, slice->thread) = (struct run){true, id, slice->category, ++tasks->run_count};

    struct task *task = task_of(tasks, slice, process, id);
    if (task->losses_before != td_slices_losses(tasks->slices))
        drop_carried(tasks->trace->heap, task);
    change(tasks, task, RUNNING, slice);
    release(tasks->trace->heap, task->name);
    task->name = keep(tasks->trace->heap, label);
    resume_slices(tasks, task);
    return true;
}

static enum notice notice_of(struct td_bytes name)
{
    if (name.size > strlen("H:Co"))
        return NO_NOTICE;
    for (enum notice notice = SUBMIT; notice < NOTICE_COUNT; notice++)
        if (td_bytes_is(name, notices[notice].name))
            return notice;
    return NO_NOTICE;
}

/* Some notices mostly repeat what other markers say. `task` may be NULL. */
static bool is_news(enum notice notice, const struct task *task)
{
    if (notice == SWITCH)
        return task && task->state == READY;
    if (notice == QUEUE_START)
        return !task || task->state != RUNNING;
    return notice != QUEUE_END || (task && task->is_guest);
}

static uint64_t namesake_key(const struct td_thread *owner, enum notice notice)
{
    return (uint64_t)owner->index * NOTICE_COUNT + notice;
}

void td_ffrt_tasks_begin_async(struct td_ffrt_tasks *tasks, const struct td_slice *slice)
{
    enum notice notice = notice_of(slice->name);
    if (notice)
        td_map_put(&tasks->namesakes, namesake_key(slice->thread, notice), (uint64_t)slice->cookie);
}

static void finish_task(struct td_ffrt_tasks *tasks, struct task *task)
{
    struct td_heap *heap = tasks->trace->heap;
    write_state(tasks->trace, task, task->ts);
    drop_carried(heap, task);
    td_heap_release(heap, task->carried.items);
    release(heap, task->name);
    td_map_remove(&tasks->tasks, task);
}

bool td_ffrt_tasks_end_async(struct td_ffrt_tasks *tasks, const struct td_slice *end,
                             const struct td_process *process)
{
    enum notice notice = notice_of(end->name);
    if (!notice)
        return false;
    const struct td_thread *owner = owner_of(end, process);
    uint64_t id = (uint64_t)end->cookie;
    void *namesake = td_map_find(&tasks->namesakes, namesake_key(owner, notice), id);
    if (namesake) {
        td_map_remove(&tasks->namesakes, namesake);
        return false;
    }
    if (!is_news(notice, td_map_find(&tasks->tasks, owner->index, id))) {
        td_trace_count(tasks->trace, TD_Q_SKIPPED_EVENTS, "ffrt notice of no change", 1);
        return true;
    }
    struct task *task = task_of(tasks, end, process, end->cookie);
    change(tasks, task, notices[notice].state, end);
    task->is_guest = notice == QUEUE_START;
    task->host_run = run_of(tasks, end->thread)->serial;
    if (task->state == BLOCKED)
        suspend_slices(tasks, task);
    else if (task->state == DONE)
        finish_task(tasks, task);
    return true;
}

static int compare_serials(const void *a, const void *b)
{
    return TD_COMPARE(((const struct task *)a)->serial, ((const struct task *)b)->serial);
}

void td_ffrt_tasks_finish(struct td_ffrt_tasks *tasks)
{
    size_t count = 0;
    const struct task *open = td_map_drain(&tasks->tasks, compare_serials, &count);
    for (size_t i = 0; i < count; i++)
        write_state(tasks->trace, &open[i], TD_NULL);
}
