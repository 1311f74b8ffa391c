#include "codec/formats/perf/threads.h"

#include "codec/model/stacks/samples.h"

struct td_perf_threads td_perf_threads_make(struct td_trace *trace, enum td_perf_dialect dialect)
{
    return (struct td_perf_threads){
        .trace = trace, .dialect = dialect, .current = td_map_make(trace->heap, sizeof(int32_t))};
}

static int32_t *current_slot(struct td_perf_threads *threads, int32_t pid, int32_t tid)
{
    return td_map_put(&threads->current, (uint32_t)pid, (uint32_t)tid);
}

static int32_t add_life(struct td_perf_threads *threads, int32_t pid, int32_t tid, int32_t process)
{
    struct td_perf_life life = {.pid = pid, .tid = tid, .process = process};
    if (pid == 0 && tid == 0) /* no record names the idle task */
        life =
            (struct td_perf_life){.process = process, .name = td_str("swapper"), .inherited = true};
    TD_VEC_PUSH(threads->trace->heap, &threads->lives) = life;
    *current_slot(threads, pid, tid) = (int32_t)threads->lives.count;
    return (int32_t)threads->lives.count - 1;
}

static int32_t start_life(struct td_perf_threads *threads, int32_t pid, int32_t tid)
{
    int32_t process = pid == tid ? -1 : *current_slot(threads, pid, pid) - 1;
    if (process < 0)
        process = add_life(threads, pid, pid, (int32_t)threads->lives.count);
    return pid == tid ? process : add_life(threads, pid, tid, process);
}

int32_t td_perf_life_id(struct td_perf_threads *threads, int32_t pid, int32_t tid)
{
    int32_t id = *current_slot(threads, pid, tid) - 1;
    return id < 0 ? start_life(threads, pid, tid) : id;
}

/* Both are valid until the next life starts. */
static struct td_perf_life *life_of(struct td_perf_threads *threads, int32_t pid, int32_t tid)
{
    int32_t id = td_perf_life_id(threads, pid, tid);
    return &threads->lives.items[id];
}

static struct td_perf_life *new_life(struct td_perf_threads *threads, int32_t pid, int32_t tid)
{
    int32_t id = start_life(threads, pid, tid);
    return &threads->lives.items[id];
}

static void apply_comm(struct td_perf_threads *threads, struct td_perf_record *record)
{
    int32_t pid = (int32_t)td_read_u32(&record->body);
    int32_t tid = (int32_t)td_read_u32(&record->body);
    struct td_bytes name = td_bytes_until_nul(td_reader_rest(&record->body));

    struct td_perf_life *life = life_of(threads, pid, tid);
    if (td_perf_is_exec(record) && life->name.data)
        life = new_life(threads, pid, tid);
    life->name = td_arena_copy(&threads->trace->arena, name);
    life->inherited = false;
}

static void apply_fork_or_exit(struct td_perf_threads *threads, struct td_perf_record *record)
{
    struct td_reader *in = &record->body;
    int32_t pid = (int32_t)td_read_u32(in), parent_pid = (int32_t)td_read_u32(in);
    int32_t tid = (int32_t)td_read_u32(in), parent_tid = (int32_t)td_read_u32(in);
    if (record->type == TD_PERF_EXIT) {
        life_of(threads, pid, tid)->ended = true;
        return;
    }
    struct td_bytes name = life_of(threads, parent_pid, parent_tid)->name;
    /* Out of time order a child can be named before its FORK, from another CPU's buffer. */
    struct td_perf_life *child = life_of(threads, pid, tid);
    if (child->ended || (record->time && child->name.data))
        child = new_life(threads, pid, tid);
    if (!child->name.data) {
        child->name = name;
        child->inherited = true;
    }
}

void td_perf_threads_apply(struct td_perf_threads *threads, struct td_perf_record *record)
{
    if (record->type == TD_PERF_COMM)
        apply_comm(threads, record);
    else
        apply_fork_or_exit(threads, record);
}

/* For hiperf's files, trace_streamer's rule: only threads with a COMM record. */
static bool has_row(const struct td_perf_threads *threads, const struct td_perf_life *life)
{
    return life->name.data && !(life->inherited && threads->dialect == TD_PERF_HIPERF);
}

bool td_perf_thread_has_row(const struct td_perf_threads *threads, int32_t pid, int32_t tid)
{
    const int32_t *slot = td_map_find(&threads->current, (uint32_t)pid, (uint32_t)tid);
    return slot && *slot && has_row(threads, &threads->lives.items[*slot - 1]);
}

void td_perf_threads_write(struct td_perf_threads *threads)
{
    int64_t id = 0;
    TD_VEC_EACH(life, &threads->lives)
        if (life == life_of(threads, life->pid, life->tid) && has_row(threads, life))
            td_samples_add_thread(threads->trace, id++, life->pid, life->tid, life->name);
}
