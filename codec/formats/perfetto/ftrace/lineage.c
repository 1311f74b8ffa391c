#include "codec/formats/perfetto/ftrace/lineage.h"

#include "base/wire.h"
#include "codec/core/bisect.h"
#include "codec/core/owners.h"

#include <glib.h>
#include <inttypes.h>

enum {
    TREE_PROCESS = TD_TAG(1, BYTES),
    TREE_THREAD = TD_TAG(2, BYTES),
    TASK_ID = TD_TAG(1, VARINT),
    PROCESS_PARENT = TD_TAG(2, VARINT),
    PROCESS_ARGUMENT = TD_TAG(3, BYTES),
    THREAD_NAME = TD_TAG(2, BYTES),
    THREAD_TGID = TD_TAG(3, VARINT),
    KERNEL_THREADS_PARENT = 2, /* kthreadd */
    DISPUTED = -1,
};

/* A process or a thread of a tree. */
struct entry {
    bool is_process;
    int32_t tid, tgid;
    struct td_bytes name;
};

/* Something known of a tid at a time. Once they are folded, each stands for one life of the tid. */
struct fact {
    int32_t tid;
    int64_t ts;
    enum {
        NEW_TASK,
        FORK,
        LISTED
    } kind;
    int32_t tgid;    /* 0 if unknown, or DISPUTED */
    int32_t creator; /* of a new thread in its creator's process */
};

typedef void entry_visitor(struct td_lineage *lineage, const struct entry *entry, int64_t ts);

struct td_lineage {
    struct td_trace *trace;
    TD_VEC(struct fact) facts;
    entry_visitor *visit; /* of the walk over the trees that is under way */
};

struct td_lineage *td_lineage_new(struct td_trace *trace)
{
    struct td_lineage *lineage = TD_ARENA_NEW(&trace->arena, struct td_lineage);
    lineage->trace = trace;
    return lineage;
}

void td_lineage_add_birth(struct td_lineage *lineage, const struct td_event *event)
{
    struct fact birth = {.tid = (int32_t)event->task.tid, .ts = event->ts, .kind = NEW_TASK};
    if (event->kind == TD_EV_FORK)
        birth.kind = FORK;
    else if (event->task.clone_flags & TD_CLONE_AS_THREAD)
        birth.creator = event->tid;
    else
        birth.tgid = birth.tid;
    TD_VEC_PUSH(lineage->trace->heap, &lineage->facts) = birth;
}

/* /proc adds to a kernel worker's name what it last worked on. A rescuer's name is all its own. */
static struct td_bytes without_work(struct td_bytes name)
{
    struct td_bytes work;
    if (td_bytes_starts(name, "kworker/") && !td_bytes_starts(name, "kworker/R-")) {
        td_bytes_split(name, "+", &name, &work);
        td_bytes_split(name, "-", &name, &work);
    }
    return name;
}

static bool read_entry(struct td_bytes message, struct entry *entry)
{
    size_t arguments = 0;
    bool is_kernels = false;
    struct td_reader in = td_reader(message);
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag == TASK_ID)
            entry->tid = (int32_t)field.value;
        else if (field.tag == THREAD_TGID)
            entry->tgid = (int32_t)field.value;
        else if (field.tag == PROCESS_PARENT)
            is_kernels = field.value == KERNEL_THREADS_PARENT;
        else if (field.tag == THREAD_NAME || (field.tag == PROCESS_ARGUMENT && !arguments++))
            entry->name = field.bytes;
    }
    if (entry->is_process)
        entry->tgid = entry->tid;
    /* A program that rewrites its command line leaves one argument with blanks in it. */
    struct td_bytes rest;
    if (arguments == 1 && !is_kernels)
        td_bytes_split(entry->name, " ", &entry->name, &rest);
    entry->name = without_work(entry->name);
    return !in.failed;
}

static bool walk_tree(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct td_lineage *lineage = context;
    struct td_reader in = td_reader(packet->body);
    for (struct td_field field; td_next_field(&in, &field);) {
        struct entry entry = {.is_process = field.tag == TREE_PROCESS};
        if (field.tag != TREE_PROCESS && field.tag != TREE_THREAD)
            continue;
        if (!td_trace_check_memory(lineage->trace, 0, err))
            return false;
        if (!read_entry(field.bytes, &entry))
            td_reader_fail(&in);
        else if (entry.tid > 0 && entry.tgid > 0)
            lineage->visit(lineage, &entry, packet->ts == TD_NULL ? 0 : packet->ts);
    }
    return !in.failed || td_fail(err, TD_E_MALFORMED,
                                 "the process tree at byte %" PRIu64 " is not valid protobuf",
                                 td_trace_offset(lineage->trace, packet->body.data));
}

static bool walk_trees(struct td_lineage *lineage, struct td_packets *packets, entry_visitor *visit,
                       struct td_error *err)
{
    lineage->visit = visit;
    return td_packets_each(packets, TD_KINDS(TD_PACKET_PROCESS_TREE), walk_tree, lineage, err);
}

static void add_listed(struct td_lineage *lineage, const struct entry *entry, int64_t ts)
{
    TD_VEC_PUSH(lineage->trace->heap, &lineage->facts) =
        (struct fact){.tid = entry->tid, .ts = ts, .kind = LISTED, .tgid = entry->tgid};
}

static int compare_times(const void *left, const void *right)
{
    const struct fact *a = left, *b = right;
    if (a->ts != b->ts)
        return TD_COMPARE(a->ts, b->ts);
    return a->kind != b->kind ? TD_COMPARE(a->kind, b->kind) : TD_COMPARE(a->tid, b->tid);
}

static int compare_tids(const void *left, const void *right)
{
    const struct fact *a = left, *b = right;
    return a->tid != b->tid ? TD_COMPARE(a->tid, b->tid) : compare_times(a, b);
}

static void agree(struct fact *life, int32_t tgid)
{
    if (tgid)
        life->tgid = !life->tgid || life->tgid == tgid ? tgid : DISPUTED;
}

/* Leaves one fact for each life. One birth can raise both task_newtask and sched_process_fork. */
static void fold_lives(struct td_lineage *lineage)
{
    TD_VEC_SORT(&lineage->facts, compare_tids);
    size_t count = 0;
    struct fact last = {0};
    TD_VEC_EACH(fact, &lineage->facts) {
        bool goes_on = count && fact->tid == last.tid &&
                       (fact->kind == LISTED || (fact->kind == FORK && last.kind == NEW_TASK));
        last = *fact;
        if (goes_on)
            agree(&lineage->facts.items[count - 1], fact->tgid);
        else
            lineage->facts.items[count++] = last;
    }
    lineage->facts.count = count;
    TD_VEC_EACH(life, &lineage->facts)
        if (life->kind == LISTED) /* it was born before the trace */
            life->ts = INT64_MIN;
}

static struct fact *life_at(const struct td_lineage *lineage, int32_t tid, int64_t ts)
{
    struct fact *lives = lineage->facts.items;
    size_t after = TD_BISECT(i, lineage->facts.count,
                             lives[i].tid < tid || (lives[i].tid == tid && lives[i].ts <= ts));
    return after && lives[after - 1].tid == tid ? &lives[after - 1] : NULL;
}

int32_t td_lineage_tgid(const struct td_lineage *lineage, int32_t tid, int64_t ts)
{
    const struct fact *life = life_at(lineage, tid, ts);
    return life ? MAX(life->tgid, 0) : 0;
}

/* Short-lived threads are gone before /proc is read. In time order, since they make threads too. */
static void inherit(struct td_lineage *lineage)
{
    TD_VEC(struct fact) births = {0};
    TD_VEC_EACH(life, &lineage->facts)
        if (life->creator)
            TD_VEC_PUSH(lineage->trace->heap, &births) = *life;
    TD_VEC_SORT(&births, compare_times);
    TD_VEC_EACH(birth, &births)
        agree(life_at(lineage, birth->tid, birth->ts),
              td_lineage_tgid(lineage, birth->creator, birth->ts));
    td_heap_release(lineage->trace->heap, births.items);
}

bool td_lineage_read_trees(struct td_lineage *lineage, struct td_packets *packets, int64_t offset,
                           struct td_error *err)
{
    TD_VEC_EACH(birth, &lineage->facts)
        birth->ts = td_time_shift((uint64_t)birth->ts, offset);
    if (!walk_trees(lineage, packets, add_listed, err))
        return false;
    fold_lives(lineage);
    inherit(lineage);
    return true;
}

static void apply_entry(struct td_lineage *lineage, const struct entry *entry, int64_t ts)
{
    struct td_trace *trace = lineage->trace;
    struct td_thread *thread = td_tasks_thread_at(trace->tasks, entry->tid, ts);
    if (td_thread_had_ended(thread, ts))
        return;
    td_owners_claim(trace, thread, entry->tgid, TD_BY_POLL, ts);
    if (entry->is_process)
        td_tasks_name_process(trace->tasks, td_tasks_led_by(trace->tasks, thread), entry->name, ts);
    else
        td_tasks_name_thread(trace->tasks, thread, entry->name, TD_FROM_LOOKUP, ts);
}

bool td_lineage_apply_trees(struct td_lineage *lineage, struct td_packets *packets,
                            struct td_error *err)
{
    return walk_trees(lineage, packets, apply_entry, err);
}
