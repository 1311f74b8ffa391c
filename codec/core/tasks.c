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
    struct td_trace *trace;
    struct td_map latest;    /* tid -> struct td_thread * */
    struct td_map owners;    /* tid, reuse count -> struct td_thread *; only for reused ids */
    struct td_map processes; /* ipid -> struct td_process * */
    struct td_dict names;
    TD_VEC(struct td_thread *) threads;
    struct td_thread *recent[RECENT_THREADS]; /* part of `latest`, by the low bits of the tid */
};

struct td_tasks *td_tasks_new(struct td_trace *trace)
{
    struct td_tasks *tasks = TD_ARENA_NEW(&trace->arena, struct td_tasks);
    tasks->trace = trace;
    tasks->latest = td_map_make(trace->heap, sizeof(struct td_thread *));
    tasks->owners = td_map_make(trace->heap, sizeof(struct td_thread *));
    tasks->processes = td_map_make(trace->heap, sizeof(struct td_process *));
    tasks->names = td_dict_make(trace->heap, 0);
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

struct td_thread *td_tasks_start(struct td_tasks *tasks, int32_t tid, int64_t ts)
{
    struct td_thread **latest = td_map_put(&tasks->latest, (uint32_t)tid, 0);
    struct td_thread *earlier = *latest;
    uint64_t reuses = earlier ? reuse_count(earlier) + 1 : 0;
    if (earlier)
        *(struct td_thread **)td_map_put(&tasks->owners, (uint32_t)tid, reuses - 1) = earlier;

    struct td_thread *thread = TD_ARENA_NEW(&tasks->trace->arena, struct td_thread);
    *thread = (struct td_thread){.itid = (int64_t)(reuses << 32 | (uint32_t)tid),
                                 .tid = tid,
                                 .index = (uint32_t)tasks->threads.count,
                                 .since = ts,
                                 .start_ts = TD_NULL,
                                 .end_ts = TD_NULL};
    TD_VEC_PUSH(tasks->trace->heap, &tasks->threads) = thread;
    *latest = tasks->recent[(uint32_t)tid % RECENT_THREADS] = thread;
    return thread;
}

struct td_thread *td_tasks_thread(struct td_tasks *tasks, int32_t tid, int64_t ts)
{
    struct td_thread **recent = &tasks->recent[(uint32_t)tid % RECENT_THREADS];
    if (!*recent || (*recent)->tid != tid)
        *recent = td_tasks_latest(tasks, tid);
    return *recent && !(*recent)->gone ? *recent : td_tasks_start(tasks, tid, ts);
}

struct td_thread *td_tasks_thread_at(struct td_tasks *tasks, int32_t tid, int64_t ts)
{
    struct td_thread *latest = td_tasks_latest(tasks, tid);
    if (!latest)
        return td_tasks_start(tasks, tid, ts);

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

static struct td_process *process_led_by(struct td_tasks *tasks, struct td_thread *main)
{
    struct td_process **process = td_map_put(&tasks->processes, (uint64_t)main->itid, 0);
    if (!*process) {
        *process = TD_ARENA_NEW(&tasks->trace->arena, struct td_process);
        (*process)->main = main;
        if (!main->process)
            main->process = *process;
    }
    return *process;
}

struct td_process *td_tasks_process_at(struct td_tasks *tasks, int32_t pid, int64_t ts)
{
    return process_led_by(tasks, td_tasks_thread_at(tasks, pid, ts));
}

void td_tasks_join(struct td_tasks *tasks, struct td_thread *thread, int32_t pid,
                   enum td_source source, int64_t ts)
{
    if (pid <= 0 || thread->tid == 0 || source < thread->process_source)
        return;
    thread->process_source = source;
    if (!thread->process || thread->process->main->tid != pid)
        thread->process = thread->tid == pid ? process_led_by(tasks, thread)
                                             : td_tasks_process_at(tasks, pid, ts);
}

static struct td_bytes keep_name(struct td_tasks *tasks, struct td_bytes name)
{
    return td_dict_key(td_dict_put(&tasks->names, name, NULL));
}

void td_tasks_name_thread(struct td_tasks *tasks, struct td_thread *thread, struct td_bytes name,
                          enum td_source source, int64_t ts)
{
    if (!name.size || source < thread->name_source)
        return;
    if (!td_bytes_equal(name, thread->name)) {
        if (thread->name_source == TD_FROM_KERNEL)
            thread->renamed_ts = ts;
        thread->name = keep_name(tasks, name);
    }
    thread->name_source = source;
}

void td_tasks_name_process(struct td_tasks *tasks, struct td_process *process, struct td_bytes name,
                           int64_t ts)
{
    if (!name.size || ts < process->named_ts)
        return;
    if (!td_bytes_equal(name, process->name))
        process->name = keep_name(tasks, name);
    process->named_ts = ts;
}

struct td_bytes td_process_name(const struct td_process *process)
{
    /* An app polled just after its fork still has the spawner's name. */
    bool renamed_since = process->main->renamed_ts > process->named_ts;
    return process->name.size && !renamed_since ? process->name : process->main->name;
}

size_t td_tasks_count(const struct td_tasks *tasks)
{
    return tasks->threads.count;
}

struct td_thread *td_tasks_by_index(const struct td_tasks *tasks, size_t index)
{
    return tasks->threads.items[index];
}

void td_tasks_write(struct td_tasks *tasks)
{
    for (size_t i = 0; i < tasks->threads.count; i++) {
        const struct td_thread *thread = tasks->threads.items[i];
        struct td_process **led = td_map_find(&tasks->processes, (uint64_t)thread->itid, 0);
        struct td_bytes name = led && !thread->name.size ? (*led)->name : thread->name;
        TD_ADD_ROW(tasks->trace, thread, .itid = thread->itid,
                   .ipid = td_process_id(thread->process), .name = name,
                   .start_ts = thread->start_ts, .end_ts = thread->end_ts);
        if (led)
            TD_ADD_ROW(tasks->trace, process, .ipid = thread->itid, .name = td_process_name(*led),
                       .start_ts = thread->start_ts, .end_ts = thread->end_ts);
    }
}
