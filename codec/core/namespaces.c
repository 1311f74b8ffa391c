#include "codec/core/namespaces.h"

enum {
    /* Linux's RESERVED_PIDS. Outside a container, lower pids go to what starts at boot, which is
     * mostly the kernel's own threads. Inside one they are the usual ones. */
    FIRST_ORDINARY_PID = 300,
    FIRST_SERVICE_PID = 100, /* below it there is little but init and the kernel */
};

static void learn_from(const struct td_thread *thread)
{
    const struct td_thread *named = thread->leaders[TD_BY_MARKER];
    struct td_process *process = thread->process;
    if (!named || !process)
        return;
    if (named->tid == process->main->tid) {
        process->writes_own_pid = true;
    } else {
        process->inner_pid = named->tid;
        process->has_tgid |= thread->leaders[TD_BY_TGID] != NULL;
    }
}

struct td_namespaces td_namespaces_learn(struct td_heap *heap, struct td_tasks *tasks)
{
    struct td_namespaces namespaces = {tasks, td_map_make(heap, sizeof(struct td_process *))};
    for (size_t i = 0; i < td_tasks_count(tasks); i++)
        learn_from(td_tasks_by_index(tasks, i));
    for (size_t i = 0; i < td_tasks_count(tasks); i++) {
        struct td_process *process = td_tasks_by_index(tasks, i)->led;
        /* One that also writes its own pid has only lent its threads to a driver's markers. */
        if (!process || !process->inner_pid || process->writes_own_pid)
            continue;
        uint32_t pid = (uint32_t)process->inner_pid;
        /* Many containers have the same low pid. Only with tgids would the others be known too. */
        bool may_be_shared = td_map_find(&namespaces.contained, pid, 0) != NULL ||
                             (pid < FIRST_ORDINARY_PID && !process->has_tgid);
        *(struct td_process **)td_map_put(&namespaces.contained, pid, 0) =
            may_be_shared ? NULL : process;
    }
    return namespaces;
}

static bool is_kernel_worker(const struct td_thread *thread)
{
    return td_bytes_starts(thread->name, "kworker/");
}

/* A process that is seen to write markers under this very pid. */
static bool is_confirmed(const struct td_thread *named)
{
    return named && named->led && named->led->writes_own_pid;
}

static bool is_thread_of_another(const struct td_thread *named)
{
    const struct td_thread *leader =
        named->process ? named->process->main : named->leaders[TD_BY_MARKER];
    return leader && leader->tid != named->tid;
}

/* Whether the match of a marker's pid with the thread `named` is probably a coincidence. */
static bool is_stranger(const struct td_thread *named, const struct td_thread *writer)
{
    if (is_thread_of_another(named) || is_kernel_worker(named))
        return true;
    bool is_nobodys = named->is_hearsay && !named->led->is_proven;
    if (writer->tid < FIRST_ORDINARY_PID || is_nobodys)
        return false;
    return named->tid < FIRST_SERVICE_PID ||
           (named->tid < FIRST_ORDINARY_PID && !is_confirmed(named));
}

struct td_thread *td_namespaces_leader(const struct td_namespaces *namespaces,
                                       const struct td_thread *writer, struct td_thread *named)
{
    struct td_process **contained = td_map_find(&namespaces->contained, (uint32_t)named->tid, 0);
    if (contained)
        return *contained && !is_confirmed(named) ? (*contained)->main : NULL;
    return is_stranger(named, writer) ? NULL : named;
}

struct td_process *td_namespaces_translate(const struct td_namespaces *namespaces,
                                           const struct td_thread *writer, int32_t pid, int64_t ts)
{
    struct td_process *own = writer->process;
    struct td_process *named = td_tasks_suppose_process(namespaces->tasks, pid, ts);
    if (!own) {
        struct td_thread *leader = td_namespaces_leader(namespaces, writer, named->main);
        return leader ? leader->led : NULL;
    }
    /* Services and drivers also write for others, but only from outside any container. */
    bool writes_for_another =
        own->writes_own_pid || is_kernel_worker(writer) ||
        (!own->inner_pid && is_confirmed(named->main) && pid >= FIRST_SERVICE_PID);
    return writes_for_another && pid != own->inner_pid ? named : own;
}
