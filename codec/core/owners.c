#include "codec/core/owners.h"

#include "codec/core/namespaces.h"

#include <glib.h>

static const char *const evidence_names[TD_EVIDENCE_COUNT] = {
    [TD_BY_MARKER] = "marker", [TD_BY_POLL] = "poll", [TD_BY_PERF] = "perf",
    [TD_BY_FORK] = "fork",     [TD_BY_TGID] = "tgid",
};

/* The strongest evidence that a thread has; TD_BY_MARKER also if it has none. */
static enum td_evidence strongest(const struct td_thread *thread)
{
    enum td_evidence evidence = TD_BY_TGID;
    while (evidence > TD_BY_MARKER && !thread->leaders[evidence])
        evidence--;
    return evidence;
}

static void count_conflict(struct td_trace *trace, enum td_evidence stronger, const char *weaker)
{
    td_tally_printf(&trace->tally, TD_Q_OWNER_CONFLICTS, 1, "%s against %s",
                    evidence_names[stronger], weaker);
}

void td_owners_claim(struct td_trace *trace, struct td_thread *thread, int32_t pid,
                     enum td_evidence evidence, int64_t ts)
{
    if (pid <= 0 || !thread->tid || td_owners_know(thread, pid, evidence))
        return;
    bool is_second_hand = evidence == TD_BY_POLL || evidence == TD_BY_PERF;
    if (is_second_hand && td_thread_had_ended(thread, ts))
        return;
    if (thread->leaders[evidence])
        count_conflict(trace, evidence, "itself");
    struct td_process *process = pid == thread->tid
                                     ? td_tasks_led_by(trace->tasks, thread)
                                     : td_tasks_suppose_process(trace->tasks, pid, ts);
    thread->leaders[evidence] = process->main;
    if (!thread->is_settled && evidence != TD_BY_MARKER && evidence == strongest(thread))
        thread->process = process;
}

void td_owners_share(struct td_thread *parent, struct td_thread *child)
{
    if (!parent->tid)
        return;
    if (!parent->founder)
        parent->founder = parent;
    child->founder = parent->founder;
}

/* Whether the name that came with `looked_up`'s tgid is the one that the kernel gives `thread`. */
static bool lookup_fits(const struct td_thread *looked_up, const struct td_thread *thread)
{
    return thread->name_source == TD_FROM_KERNEL &&
           td_names_match(looked_up->looked_up, thread->name);
}

static bool lookup_misfits(const struct td_thread *thread)
{
    return thread->name_source == TD_FROM_KERNEL && thread->looked_up.size &&
           !lookup_fits(thread, thread);
}

static bool has_same_lookup(const struct td_thread *a, const struct td_thread *b)
{
    const struct td_thread *first = a->leaders[TD_BY_TGID], *second = b->leaders[TD_BY_TGID];
    return first && second && first->tid == second->tid &&
           td_bytes_equal(a->looked_up, b->looked_up);
}

static bool is_lookup_of_later(const struct td_thread *thread, const struct td_thread *later)
{
    if (!later || later == thread ||
        (later->leaders[TD_BY_TGID] && !has_same_lookup(thread, later)))
        return false;
    bool is_same_program =
        thread->leaders[TD_BY_TGID] == thread && td_bytes_equal(thread->name, later->name);
    return !is_same_program && (!lookup_fits(thread, thread) || lookup_fits(thread, later));
}

/* A tgid is no part of an event. The recorder looks it up by tid, together with a name, so all
 * owners of a reused tid can get one and the same answer. The name tells whose it is. */
static bool has_stale_tgid(const struct td_tasks *tasks, const struct td_thread *thread)
{
    const struct td_thread *tgid = thread->leaders[TD_BY_TGID], *fork = thread->leaders[TD_BY_FORK];
    if (!tgid)
        return false;
    if (is_lookup_of_later(thread, td_tasks_neighbour(tasks, thread, +1)) ||
        is_lookup_of_later(thread, td_tasks_latest(tasks, thread->tid)))
        return true;
    const struct td_thread *earlier = td_tasks_neighbour(tasks, thread, -1);
    return lookup_misfits(thread) &&
           ((earlier && has_same_lookup(thread, earlier)) || (fork && fork->tid != tgid->tid));
}

/* Gives each thread's stale tgid, by index, or 0. */
static int32_t *drop_stale_tgids(struct td_trace *trace)
{
    size_t count = td_tasks_count(trace->tasks);
    int32_t *stale = td_heap_zeroed(trace->heap, count * sizeof *stale);
    for (size_t i = 0; i < count; i++) {
        const struct td_thread *thread = td_tasks_by_index(trace->tasks, i);
        if (has_stale_tgid(trace->tasks, thread))
            stale[i] = thread->leaders[TD_BY_TGID]->tid;
    }
    for (size_t i = 0; i < count; i++)
        if (stale[i])
            td_tasks_by_index(trace->tasks, i)->leaders[TD_BY_TGID] = NULL;
    return stale;
}

/* Threads that forks join are in one process, so the best evidence on any of them serves all. */
static void pool_evidence(struct td_trace *trace)
{
    size_t count = td_tasks_count(trace->tasks);
    struct pool {
        struct td_thread *leader;
        enum td_evidence evidence;
    } *pools = td_heap_zeroed(trace->heap, count * sizeof *pools); /* by founder */
    for (size_t i = 0; i < count; i++) {
        const struct td_thread *thread = td_tasks_by_index(trace->tasks, i);
        if (!thread->founder)
            continue;
        struct pool *pool = &pools[thread->founder->index];
        enum td_evidence evidence = strongest(thread);
        if (!pool->leader || evidence > pool->evidence)
            *pool = (struct pool){thread->leaders[evidence], evidence};
    }
    for (size_t i = 0; i < count; i++) {
        struct td_thread *thread = td_tasks_by_index(trace->tasks, i);
        struct pool pool = thread->founder ? pools[thread->founder->index] : (struct pool){0};
        enum td_evidence evidence = pool.evidence == TD_BY_MARKER ? TD_BY_MARKER : TD_BY_FORK;
        if (!thread->leaders[evidence])
            thread->leaders[evidence] = pool.leader;
    }
    td_heap_release(trace->heap, pools);
}

static void join(struct td_thread *thread, struct td_process *process, enum td_evidence evidence)
{
    thread->process = process;
    process->is_used |= !thread->is_hearsay;
    process->is_proven |= evidence != TD_BY_MARKER;
    process->is_in_events |=
        evidence >= TD_BY_FORK || thread->leaders[TD_BY_MARKER] == process->main;
}

/* A marker is beyond doubt only where its pid is the writer's tid. */
static void join_by_sure_evidence(struct td_thread *thread)
{
    enum td_evidence evidence = strongest(thread);
    struct td_thread *leader = thread->leaders[evidence];
    thread->process = NULL;
    if (leader && (evidence != TD_BY_MARKER || leader == thread))
        join(thread, leader->led, evidence);
}

static void join_by_marker(const struct td_namespaces *namespaces, struct td_thread *thread)
{
    struct td_thread *named = thread->leaders[TD_BY_MARKER];
    struct td_thread *leader =
        named && !thread->process ? td_namespaces_leader(namespaces, thread, named) : NULL;
    if (leader)
        join(thread, leader->led, TD_BY_MARKER);
}

static void join_own_process(struct td_thread *thread)
{
    if (!thread->process && thread->led && thread->led->is_used)
        thread->process = thread->led;
}

/* A main thread that wrote no marker has its process only now, from its other threads' markers. */
static void join_founder(struct td_thread *thread)
{
    if (!thread->process && thread->founder)
        thread->process = thread->founder->process;
}

static void count_conflicts(struct td_trace *trace, const struct td_thread *thread,
                            int32_t stale_tgid)
{
    int32_t pid = thread->process ? thread->process->main->tid : 0;
    enum td_evidence winner = strongest(thread);
    if (stale_tgid && stale_tgid != pid)
        td_trace_count(trace, TD_Q_OWNER_CONFLICTS, "tgid of another owner of the tid", 1);
    if (!pid && (thread->leaders[TD_BY_MARKER] || thread->means_other_pid))
        td_trace_count(trace, TD_Q_OWNER_CONFLICTS, "marker with a doubtful pid", 1);
    else if (thread->means_other_pid && !thread->leaders[TD_BY_MARKER])
        count_conflict(trace, winner, evidence_names[TD_BY_MARKER]);
    for (enum td_evidence evidence = TD_BY_MARKER; evidence < winner; evidence++)
        if (thread->leaders[evidence] && thread->leaders[evidence]->tid != pid)
            count_conflict(trace, winner, evidence_names[evidence]);
}

static void each_thread(const struct td_tasks *tasks, void (*visit)(struct td_thread *thread))
{
    for (size_t i = 0; i < td_tasks_count(tasks); i++)
        visit(td_tasks_by_index(tasks, i));
}

void td_owners_resolve(struct td_trace *trace)
{
    struct td_tasks *tasks = trace->tasks;
    int32_t *stale_tgids = drop_stale_tgids(trace);
    pool_evidence(trace);
    each_thread(tasks, join_by_sure_evidence);
    each_thread(tasks, join_own_process);

    struct td_namespaces namespaces = td_namespaces_learn(trace->heap, tasks);
    for (size_t i = 0; i < td_tasks_count(tasks); i++)
        join_by_marker(&namespaces, td_tasks_by_index(tasks, i));
    each_thread(tasks, join_own_process);
    each_thread(tasks, join_founder);

    for (size_t i = 0; i < td_tasks_count(tasks); i++)
        count_conflicts(trace, td_tasks_by_index(tasks, i), stale_tgids[i]);
}

/* Whether nothing later in the file is likely to overturn what the thread's own events say. */
static bool is_beyond_doubt(const struct td_thread *thread)
{
    const struct td_thread *tgid = thread->leaders[TD_BY_TGID];
    const struct td_thread *marker = thread->leaders[TD_BY_MARKER];
    if (!thread->tid)
        return true;
    return tgid && (marker ? marker == tgid : !lookup_misfits(thread));
}

/* NULL during the survey itself, and if it failed: then so does the decode. */
static const struct td_namespaces *survey_of(struct td_trace *trace)
{
    if (!trace->surveyed && trace->survey) {
        struct td_tasks *tasks = trace->survey(trace);
        trace->survey = NULL;
        if (!tasks)
            return NULL;
        trace->surveyed = TD_ARENA_NEW(&trace->arena, struct td_namespaces);
        *trace->surveyed = td_namespaces_learn(trace->heap, tasks);
    }
    return trace->surveyed;
}

/* This decode's own object for one of the survey's processes. */
static struct td_process *adopt(struct td_trace *trace, const struct td_process *surveyed,
                                int64_t ts)
{
    return surveyed ? td_tasks_process_at(trace->tasks, surveyed->main->tid, ts) : NULL;
}

void td_owners_settle(struct td_trace *trace, struct td_thread *thread, int64_t ts)
{
    if (thread->is_settled)
        return;
    thread->is_settled = true;
    const struct td_namespaces *survey = is_beyond_doubt(thread) ? NULL : survey_of(trace);
    const struct td_thread *surveyed =
        survey ? td_tasks_find(survey->tasks, thread->tid, ts) : NULL;
    if (surveyed)
        thread->process = adopt(trace, surveyed->process, ts);
    if (thread->process)
        thread->process->is_used = true;
}

struct td_process *td_owners_meant(struct td_trace *trace, struct td_thread *writer, int32_t pid,
                                   int64_t ts)
{
    td_owners_settle(trace, writer, ts);
    if (writer->process && writer->process->main->tid == pid)
        return writer->process;
    bool is_kernels = !pid || !writer->tid;
    const struct td_namespaces *survey = is_kernels ? NULL : survey_of(trace);
    const struct td_thread *surveyed =
        survey ? td_tasks_find(survey->tasks, writer->tid, ts) : NULL;
    if (!surveyed)
        return td_tasks_process_at(trace->tasks, pid, ts);
    struct td_process *meant = adopt(trace, td_namespaces_translate(survey, surveyed, pid, ts), ts);
    writer->means_other_pid |= !meant || meant->main->tid != pid;
    return meant;
}
