/* The threads and processes of a trace, shared by all decoders: who had an id, and under what name.
 * owners.h decides which process a thread is in.
 *
 * Devices reuse ids, so an id can have several owners. Kernel events, which come first and in time
 * order, say when it changes hands; other plugins then ask who owned an id at a given time.
 * Threads and processes never move. The decoding thread only. */
#ifndef TD_TASKS_H
#define TD_TASKS_H

#include "codec/core/trace.h"

enum {
    TD_KERNEL_NAME_LENGTH = 15, /* the kernel cuts a process's name to this, at either end */
};

/* How far to trust a thread's name. One replaces those of equal or lower rank. */
enum td_source {
    TD_FROM_NOWHERE,
    TD_FROM_LISTING, /* another tool's list of threads */
    TD_FROM_LOOKUP,  /* the recorder looked the id up, when it may have had another owner */
    TD_FROM_KERNEL,  /* part of the event itself */
};

/* What can say which process a thread is in, weakest first. */
enum td_evidence {
    TD_BY_MARKER, /* the program's own word, which in a container is the container's pid */
    TD_BY_POLL,   /* a poll or a listing of processes */
    TD_BY_PERF,   /* a record that the kernel wrote for a profiler */
    TD_BY_FORK,
    TD_BY_TGID,
    TD_EVIDENCE_COUNT,
};

/* What every event reads comes first, to share a cache line. */
struct td_thread {
    int64_t itid;
    int32_t tid;
    uint32_t index; /* dense, for state that other modules keep per thread */

    bool gone;        /* the next use of its id is another thread */
    bool awaits_fork; /* made by task_newtask; sched_process_fork may say so again */
    bool is_hearsay;  /* its id has only been given as somebody's pid */

    bool lookup_is_newer; /* than the kernel's last word on its name */
    enum td_source name_source;
    struct td_bytes name;
    struct td_bytes looked_up; /* the name that came with its tgid */
    int64_t renamed_ts;

    int64_t since;            /* when it took the id over */
    int64_t start_ts, end_ts; /* TD_NULL if not seen */

    /* May be NULL. Final once the thread is settled; see owners.h. */
    struct td_process *process;
    bool is_settled;
    struct td_process *led;                       /* if anything takes it for a main thread */
    struct td_thread *leaders[TD_EVIDENCE_COUNT]; /* its main thread, by each kind of evidence */
    bool means_other_pid; /* a counter or async slice of its went to another pid than it gave */
    struct td_thread *founder; /* the first known ancestor in its process; may be itself */
};

/* A process is known by its main thread, whose itid is the ipid. */
struct td_process {
    struct td_thread *main;
    struct td_bytes name; /* from a plugin; unlike a thread's it is not cut at 15 bytes */
    int64_t named_ts;
    struct td_bytes listed_name;

    bool is_used;        /* it has a thread, or a row refers to it */
    bool is_proven;      /* by more than its pid in a marker */
    bool is_in_events;   /* the kernel's events give it a thread, with no help from a listing */
    bool writes_own_pid; /* in its markers, so it is in no container */
    int32_t inner_pid;   /* what its markers give instead; 0 if nothing */
    bool has_tgid;       /* on a thread that writes that pid */
};

/* It may outlive the trace, if the heap does. */
struct td_tasks *td_tasks_new(struct td_heap *heap);

/* For events in time order: the id's living owner, made if there is none. */
struct td_thread *td_tasks_thread(struct td_tasks *tasks, int32_t tid, int64_t ts);

/* The id's latest owner, living or not; NULL if it has had none. */
struct td_thread *td_tasks_latest(const struct td_tasks *tasks, int32_t tid);

/* The owner of the same id before (-1) or after (+1) this one; NULL if there is none. */
struct td_thread *td_tasks_neighbour(const struct td_tasks *tasks, const struct td_thread *thread,
                                     int step);

/* Gives the id a new owner. */
struct td_thread *td_tasks_start(struct td_tasks *tasks, int32_t tid, int64_t ts);

/* Who owned the id at `ts`; NULL if it has never had an owner. */
struct td_thread *td_tasks_find(const struct td_tasks *tasks, int32_t tid, int64_t ts);

/* The same, made if there is none. */
struct td_thread *td_tasks_thread_at(struct td_tasks *tasks, int32_t tid, int64_t ts);
struct td_process *td_tasks_process_at(struct td_tasks *tasks, int32_t pid, int64_t ts);

/* The same for a pid that may prove wrong. The process gets no row until it `is_used`. */
struct td_process *td_tasks_suppose_process(struct td_tasks *tasks, int32_t pid, int64_t ts);
struct td_process *td_tasks_led_by(struct td_tasks *tasks, struct td_thread *main);

/* The thread of process `pid` that goes by `tid` without being that id's owner at `ts`. */
struct td_thread *td_tasks_stranger(struct td_tasks *tasks, int32_t pid, int32_t tid, int64_t ts);

/* For the next two, which are inline because nearly every event repeats a name that is known. */
struct td_bytes td_tasks_keep_name(struct td_tasks *tasks, struct td_bytes name);
void td_tasks_rename(struct td_tasks *tasks, struct td_thread *thread, struct td_bytes name,
                     int64_t ts);

/* Empty names are "unknown" and change nothing. */
static inline void td_tasks_name_thread(struct td_tasks *tasks, struct td_thread *thread,
                                        struct td_bytes name, enum td_source source, int64_t ts)
{
    if (!name.size || source < thread->name_source)
        return;
    if (!td_bytes_equal(name, thread->name))
        td_tasks_rename(tasks, thread, name, ts);
    thread->name_source = source;
    thread->lookup_is_newer = false;
}

/* The name that a recorder put beside an event of this thread. `is_final` if it looked all names
 * up after the recording, and false if it may have remembered them from before. */
static inline void td_tasks_look_up(struct td_tasks *tasks, struct td_thread *thread,
                                    struct td_bytes name, bool is_final)
{
    if (!name.size)
        return;
    bool is_new = !td_bytes_equal(name, thread->looked_up);
    if (is_new)
        thread->looked_up = td_tasks_keep_name(tasks, name);
    if (thread->name_source == TD_FROM_KERNEL)
        thread->lookup_is_newer |= is_new || is_final;
    else
        td_tasks_name_thread(tasks, thread, name, TD_FROM_LOOKUP, 0);
}

/* From a poll, which also shows that the id is a process's. */
void td_tasks_name_process(struct td_tasks *tasks, struct td_process *process, struct td_bytes name,
                           int64_t ts);

/* From a listing. It names a process only where the trace's events do not. */
void td_tasks_list_process(struct td_tasks *tasks, struct td_process *process,
                           struct td_bytes name);

/* After the last kernel event: threads that were renamed while they ran take their new names. */
void td_tasks_apply_lookups(struct td_tasks *tasks);

/* Whether two names can be one, cut to the kernel's 15 bytes at either end. */
bool td_names_match(struct td_bytes a, struct td_bytes b);

/* What is said of its id at `ts` is then about an owner that the trace has not seen. */
static inline bool td_thread_had_ended(const struct td_thread *thread, int64_t ts)
{
    return thread->gone && thread->end_ts < ts;
}

struct td_bytes td_process_name(const struct td_process *process);

static inline int64_t td_process_id(const struct td_process *process)
{
    return process ? process->main->itid : TD_NULL;
}

/* Every thread so far, by index. */
size_t td_tasks_count(const struct td_tasks *tasks);
struct td_thread *td_tasks_by_index(const struct td_tasks *tasks, size_t index);

/* Writes tables `thread` and `process`. */
void td_tasks_write(struct td_trace *trace);

#endif
