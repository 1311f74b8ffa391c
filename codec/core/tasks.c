#include "codec/core/tasks.h"

#include "base/map.h"

#define THREAD_COLUMNS(X) \
    X(I64, itid)          \
    X(I64, ipid)          \
    X(TEXT, name)         \
    X(I64, start_ts)      \
    X(I64, end_ts)
TD_TABLE(thread, TD_ROWS, THREAD_COLUMNS);

#define PROCESS_COLUMNS(X) \
    X(I64, ipid)           \
    X(TEXT, name)          \
    X(I64, start_ts)       \
    X(I64, end_ts)
TD_TABLE(process, TD_ROWS, PROCESS_COLUMNS);

enum {
    RECENT_THREADS = 4096,
};

struct td_tasks {
    struct td_heap *heap;
    struct td_arena arena;
    struct td_map latest;       /* tid -> struct td_thread * */
    struct td_map owners;       /* tid, reuse count -> struct td_thread *; all but the latest */
    struct td_map former_names; /* thread index, id in `names` -> true */
    struct td_map strangers;    /* the index of a tid's owner, another pid -> struct td_thread * */
    struct td_dict names;
    TD_VEC(struct td_thread *) threads;
    struct td_thread *recent[RECENT_THREADS]; /* part of `latest`, by the low bits of the tid */
};

struct td_tasks *td_tasks_new(struct td_heap *heap)
{
    struct td_tasks *tasks = td_heap_zeroed(heap, sizeof *tasks);
    tasks->heap = heap;
    tasks->arena = td_arena_make(heap);
    tasks->latest = td_map_make(heap, sizeof(struct td_thread *));
    tasks->owners = td_map_make(heap, sizeof(struct td_thread *));
    tasks->former_names = td_map_make(heap, sizeof(bool));
    tasks->strangers = td_map_make(heap, sizeof(struct td_thread *));
    tasks->names = td_dict_make(heap, 0);
    return tasks;
}

static uint64_t reuse_count(const struct td_thread *thread)
{
    return (uint64_t)thread->itid >> 32;
}

struct td_thread *td_tasks_latest(const struct td_tasks *tasks, int32_t tid)
{
    struct td_thread **latest = td_map_find(&tasks->latest, (uint32_t)tid, 0);
    return latest ? *latest : NULL;
}

struct td_thread *td_tasks_neighbour(const struct td_tasks *tasks, const struct td_thread *thread,
                                     int step)
{
    uint64_t wanted = reuse_count(thread) + (uint64_t)step;
    struct td_thread *latest = td_tasks_latest(tasks, thread->tid);
    struct td_thread **earlier = td_map_find(&tasks->owners, (uint32_t)thread->tid, wanted);
    if (earlier)
        return *earlier;
    return reuse_count(latest) == wanted ? latest : NULL;
}

struct td_thread *td_tasks_start(struct td_tasks *tasks, int32_t tid, int64_t ts)
{
    struct td_thread **latest = td_map_put(&tasks->latest, (uint32_t)tid, 0);
    struct td_thread *earlier = *latest;
    uint64_t reuses = earlier ? reuse_count(earlier) + 1 : 0;
    if (earlier)
        *(struct td_thread **)td_map_put(&tasks->owners, (uint32_t)tid, reuses - 1) = earlier;

    struct td_thread *thread = TD_ARENA_NEW(&tasks->arena, struct td_thread);
    *thread = (struct td_thread){.itid = (int64_t)(reuses << 32 | (uint32_t)tid),
                                 .tid = tid,
                                 .index = (uint32_t)tasks->threads.count,
                                 .since = ts,
                                 .start_ts = TD_NULL,
                                 .end_ts = TD_NULL};
    TD_VEC_PUSH(tasks->heap, &tasks->threads) = thread;
    *latest = tasks->recent[(uint32_t)tid % RECENT_THREADS] = thread;
    return thread;
}

__attribute__((noinline)) static struct td_thread *recall(struct td_tasks *tasks, int32_t tid,
                                                          int64_t ts)
{
    struct td_thread *thread = td_tasks_latest(tasks, tid);
    if (!thread || thread->gone)
        return td_tasks_start(tasks, tid, ts);
    thread->is_hearsay = false;
    return tasks->recent[(uint32_t)tid % RECENT_THREADS] = thread;
}

struct td_thread *td_tasks_thread(struct td_tasks *tasks, int32_t tid, int64_t ts)
{
    struct td_thread *recent = tasks->recent[(uint32_t)tid % RECENT_THREADS];
    bool is_owner = recent && recent->tid == tid && !recent->gone && !recent->is_hearsay;
    return is_owner ? recent : recall(tasks, tid, ts);
}

struct td_thread *td_tasks_find(const struct td_tasks *tasks, int32_t tid, int64_t ts)
{
    struct td_thread *latest = td_tasks_latest(tasks, tid);
    if (!latest)
        return NULL;

    /* Bisect for the last owner that had taken over by then; the first one needs no proof. */
    struct td_thread *found = latest;
    uint64_t low = 0, high = latest->since <= ts ? 0 : reuse_count(latest);
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        struct td_thread **owner = td_map_find(&tasks->owners, (uint32_t)tid, middle);
        if (middle == 0 || (*owner)->since <= ts) {
            found = *owner;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

struct td_thread *td_tasks_thread_at(struct td_tasks *tasks, int32_t tid, int64_t ts)
{
    struct td_thread *thread = td_tasks_find(tasks, tid, ts);
    if (!thread)
        return td_tasks_start(tasks, tid, ts);
    thread->is_hearsay = false;
    return thread;
}

struct td_process *td_tasks_led_by(struct td_tasks *tasks, struct td_thread *main)
{
    if (!main->led) {
        main->led = TD_ARENA_NEW(&tasks->arena, struct td_process);
        main->led->main = main;
    }
    return main->led;
}

struct td_process *td_tasks_suppose_process(struct td_tasks *tasks, int32_t pid, int64_t ts)
{
    struct td_thread *main = td_tasks_find(tasks, pid, ts);
    if (!main) {
        main = td_tasks_start(tasks, pid, ts);
        main->is_hearsay = true;
    }
    return td_tasks_led_by(tasks, main);
}

struct td_process *td_tasks_process_at(struct td_tasks *tasks, int32_t pid, int64_t ts)
{
    struct td_process *process = td_tasks_suppose_process(tasks, pid, ts);
    process->is_used = true;
    if (!process->main->process && !process->main->is_settled)
        process->main->process = process;
    return process;
}

/* It takes the id over at no time, so that those who look it up find its first owner. */
struct td_thread *td_tasks_stranger(struct td_tasks *tasks, int32_t pid, int32_t tid, int64_t ts)
{
    const struct td_thread *owner = td_tasks_suppose_process(tasks, tid, ts)->main;
    struct td_thread **stranger = td_map_put(&tasks->strangers, owner->index, (uint32_t)pid);
    if (!*stranger)
        *stranger = td_tasks_start(tasks, tid, INT64_MAX);
    return *stranger;
}

struct td_bytes td_tasks_keep_name(struct td_tasks *tasks, struct td_bytes name)
{
    return td_dict_key(td_dict_put(&tasks->names, td_text_head(name), NULL));
}

static uint64_t name_id(struct td_tasks *tasks, struct td_bytes name)
{
    return td_dict_id(td_dict_put(&tasks->names, name, NULL));
}

void td_tasks_rename(struct td_tasks *tasks, struct td_thread *thread, struct td_bytes name,
                     int64_t ts)
{
    if (thread->name_source == TD_FROM_KERNEL) {
        td_map_put(&tasks->former_names, thread->index, name_id(tasks, thread->name));
        thread->renamed_ts = ts;
    }
    thread->name = td_tasks_keep_name(tasks, name);
}

bool td_names_match(struct td_bytes a, struct td_bytes b)
{
    struct td_bytes shorter = a.size < b.size ? a : b, longer = a.size < b.size ? b : a;
    if (shorter.size < TD_KERNEL_NAME_LENGTH)
        return shorter.size && td_bytes_equal(a, b);
    return td_bytes_equal(shorter, td_bytes_head(longer, shorter.size)) ||
           td_bytes_equal(shorter, td_bytes_skip(longer, longer.size - shorter.size));
}

/* The kernel names a thread at each switch, so only one that is still running can have missed its
 * new name. A name that it has had before is a recorder's old note. */
static bool was_renamed_unseen(struct td_tasks *tasks, const struct td_thread *thread)
{
    return thread->lookup_is_newer && thread->end_ts == TD_NULL &&
           thread == td_tasks_latest(tasks, thread->tid) &&
           !td_names_match(thread->looked_up, thread->name) &&
           !td_map_find(&tasks->former_names, thread->index, name_id(tasks, thread->looked_up));
}

void td_tasks_apply_lookups(struct td_tasks *tasks)
{
    TD_VEC_EACH(thread, &tasks->threads)
        if (was_renamed_unseen(tasks, *thread))
            td_tasks_name_thread(tasks, *thread, (*thread)->looked_up, TD_FROM_KERNEL,
                                 (*thread)->renamed_ts);
}

void td_tasks_name_process(struct td_tasks *tasks, struct td_process *process, struct td_bytes name,
                           int64_t ts)
{
    struct td_thread *main = process->main;
    if (!td_thread_had_ended(main, ts))
        main->leaders[TD_BY_POLL] = main;
    if (!name.size || ts < process->named_ts)
        return;
    if (!td_bytes_equal(name, process->name))
        process->name = td_tasks_keep_name(tasks, name);
    process->named_ts = ts;
}

void td_tasks_list_process(struct td_tasks *tasks, struct td_process *process, struct td_bytes name)
{
    process->listed_name = td_tasks_keep_name(tasks, name);
}

struct td_bytes td_process_name(const struct td_process *process)
{
    const struct td_thread *main = process->main;
    /* An app polled just after its fork still has the spawner's name. */
    if (process->name.size && main->renamed_ts <= process->named_ts)
        return process->name;
    /* Policies and histories know a process by the name that its events give, cut as it may be. */
    bool events_name_it = process->is_in_events && main->name_source > TD_FROM_LISTING;
    return process->listed_name.size && !events_name_it ? process->listed_name : main->name;
}

size_t td_tasks_count(const struct td_tasks *tasks)
{
    return tasks->threads.count;
}

struct td_thread *td_tasks_by_index(const struct td_tasks *tasks, size_t index)
{
    return tasks->threads.items[index];
}

static int compare_itids(const void *left, const void *right)
{
    const struct td_thread *const *a = left, *const *b = right;
    return TD_COMPARE((*a)->itid, (*b)->itid);
}

/* In the order of their index, whose pages then fill up and are not split in half. */
void td_tasks_write(struct td_trace *trace)
{
    TD_VEC(const struct td_thread *) sorted = {0};
    TD_VEC_EACH(each, &trace->tasks->threads)
        TD_VEC_PUSH(trace->heap, &sorted) = *each;
    TD_VEC_SORT(&sorted, compare_itids);
    TD_VEC_EACH(each, &sorted) {
        const struct td_thread *thread = *each;
        const struct td_process *led = thread->led && thread->led->is_used ? thread->led : NULL;
        if (thread->is_hearsay && !led)
            continue;
        TD_ADD_ROW(trace, thread, .itid = thread->itid, .ipid = td_process_id(thread->process),
                   .name = led && !thread->name.size ? td_process_name(led) : thread->name,
                   .start_ts = thread->start_ts, .end_ts = thread->end_ts);
        if (led)
            TD_ADD_ROW(trace, process, .ipid = thread->itid, .name = td_process_name(led),
                       .start_ts = thread->start_ts, .end_ts = thread->end_ts);
    }
}
