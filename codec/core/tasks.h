/* The threads and processes of a trace, shared by all decoders.
 *
 * Devices reuse ids, so an id can have several owners. Kernel events, which come first and in time
 * order, say when it changes hands; other plugins then ask who owned an id at a given time.
 * Threads and processes never move. The decoding thread only. */
#ifndef TD_TASKS_H
#define TD_TASKS_H

#include "codec/core/trace.h"

/* How far to trust a thread's name or process. A claim replaces those of equal or lower rank. */
enum td_source {
    TD_FROM_NOWHERE,
    TD_FROM_LOOKUP, /* the recorder looked the id up later, when it may have had another owner */
    TD_FROM_KERNEL, /* part of the event itself */
    TD_FROM_MARKER, /* the program's own word */
};

struct td_thread {
    int64_t itid;
    int32_t tid;
    uint32_t index;             /* dense, for state that other modules keep per thread */
    struct td_process *process; /* may be NULL */
    struct td_bytes name;
    enum td_source name_source, process_source;
    int64_t renamed_ts;
    int64_t since;            /* when it took the id over */
    int64_t start_ts, end_ts; /* TD_NULL if not seen */
    bool gone;                /* the next use of its id is another thread */
    bool awaits_fork;         /* made by task_newtask; sched_process_fork may say so again */
};

/* A process is known by its main thread, whose itid is the ipid. */
struct td_process {
    struct td_thread *main;
    struct td_bytes name; /* from a plugin; unlike a thread's it is not cut at 15 bytes */
    int64_t named_ts;
};

struct td_tasks *td_tasks_new(struct td_trace *trace);

/* For events in time order: the id's living owner, made if there is none. */
struct td_thread *td_tasks_thread(struct td_tasks *tasks, int32_t tid, int64_t ts);

/* The id's latest owner, living or not; NULL if it has had none. */
struct td_thread *td_tasks_latest(const struct td_tasks *tasks, int32_t tid);

/* Gives the id a new owner. */
struct td_thread *td_tasks_start(struct td_tasks *tasks, int32_t tid, int64_t ts);

/* Who owned the id at `ts`; made if it has never had an owner. */
struct td_thread *td_tasks_thread_at(struct td_tasks *tasks, int32_t tid, int64_t ts);
struct td_process *td_tasks_process_at(struct td_tasks *tasks, int32_t pid, int64_t ts);

/* Empty names, and pids below 1, are "unknown" and change nothing. */
void td_tasks_name_thread(struct td_tasks *tasks, struct td_thread *thread, struct td_bytes name,
                          enum td_source source, int64_t ts);
void td_tasks_name_process(struct td_tasks *tasks, struct td_process *process, struct td_bytes name,
                           int64_t ts);
void td_tasks_join(struct td_tasks *tasks, struct td_thread *thread, int32_t pid,
                   enum td_source source, int64_t ts);

struct td_bytes td_process_name(const struct td_process *process);

static inline int64_t td_process_id(const struct td_process *process)
{
    return process ? process->main->itid : TD_NULL;
}

/* Every thread so far, by index. */
size_t td_tasks_count(const struct td_tasks *tasks);
struct td_thread *td_tasks_by_index(const struct td_tasks *tasks, size_t index);

/* Writes tables `thread` and `process`. */
void td_tasks_write(struct td_tasks *tasks);

#endif
