#include "codec/formats/perfetto/tracks/descriptors.h"

#include "base/map.h"
#include "codec/core/stated.h"
#include "codec/core/unpack.h"

#include <glib.h>

enum {
    MAX_ANCESTORS = 100, /* beyond them, or in a circle, a track is of no process */
};

/* TD_NULL stands for what no descriptor has stated. */
struct descriptor {
    uint64_t uuid;
    int64_t ts, last_ts;
    int64_t parent_uuid, pid, tid;
    int64_t multiplier, is_incremental; /* both stated for every counter */
    int32_t writer;
    bool is_sandboxed;
    bool is_thread_clock;
    bool is_contradicted;

    struct td_bytes name, owner_name;
    bool is_named_by_chrome;

    struct td_described_track resolved; /* once its `track` is set */
};

struct td_descriptors {
    struct td_trace *trace;
    struct td_tracks *tracks;
    struct td_dict by_uuid;
    struct td_map inner_pids; /* a writer's pid, and that by which it knows itself -> true */
    struct td_map has_track;  /* a thread's index -> true */
};

struct td_descriptors *td_descriptors_new(struct td_trace *trace, struct td_tracks *tracks)
{
    struct td_descriptors *descriptors = TD_ARENA_NEW(&trace->arena, struct td_descriptors);
    *descriptors = (struct td_descriptors){
        trace, tracks, td_dict_make(trace->heap, sizeof(struct descriptor)),
        td_map_make(trace->heap, sizeof(bool)), td_map_make(trace->heap, sizeof(bool))};
    return descriptors;
}

static struct descriptor *descriptor_of(struct td_descriptors *descriptors, uint64_t uuid)
{
    bool is_new = false;
    struct descriptor *known =
        td_dict_put(&descriptors->by_uuid, td_bytes(&uuid, sizeof uuid), &is_new);
    if (is_new)
        *known = (struct descriptor){.uuid = uuid,
                                     .ts = TD_NULL,
                                     .parent_uuid = TD_NULL,
                                     .pid = TD_NULL,
                                     .tid = TD_NULL,
                                     .multiplier = TD_NULL,
                                     .is_incremental = TD_NULL};
    return known;
}

static void state(struct descriptor *known, int64_t *fact, int64_t value)
{
    known->is_contradicted |= *fact != TD_NULL && *fact != value;
    *fact = value;
}

static void rename_to(struct td_descriptors *descriptors, struct td_bytes *kept,
                      struct td_bytes name)
{
    if (name.size && !td_bytes_equal(name, *kept))
        *kept = td_arena_copy(&descriptors->trace->arena, td_text_head(name));
}

struct td_bytes td_descriptor_process_name(const Pb__ProcessDescriptor *process)
{
    return process->process_name.len || !process->n_cmdline ? td_pb(process->process_name)
                                                            : td_pb(process->cmdline[0]);
}

static void add_thread(struct td_descriptors *descriptors, struct descriptor *known,
                       const Pb__TrackDescriptor *message)
{
    state(known, &known->pid, message->thread->pid);
    state(known, &known->tid, message->thread->tid);
    known->is_sandboxed |= message->chrome_thread && message->chrome_thread->is_sandboxed_tid;
    rename_to(descriptors, &known->owner_name, td_pb(message->thread->thread_name));
}

/* Chrome calls a process "Renderer", and the library under it by its command line. Which of them
 * speaks last is chance. */
static void add_process(struct td_descriptors *descriptors, struct descriptor *known,
                        const Pb__TrackDescriptor *message)
{
    state(known, &known->pid, message->process->pid);
    bool is_chromes = message->has_chrome_process && message->process->process_name.len;
    if (is_chromes || !known->is_named_by_chrome)
        rename_to(descriptors, &known->owner_name, td_descriptor_process_name(message->process));
    known->is_named_by_chrome |= is_chromes;
}

static void add_counter(struct descriptor *known, const Pb__CounterDescriptor *counter)
{
    static const char *const builtin[] = {"", "thread_time", "thread_instruction_count"};
    state(known, &known->multiplier, MAX(counter->unit_multiplier, 1));
    state(known, &known->is_incremental, counter->is_incremental);
    bool is_builtin = counter->type && (uint32_t)counter->type < G_N_ELEMENTS(builtin);
    known->is_thread_clock |= is_builtin;
    if (!known->name.size && is_builtin)
        known->name = td_str(builtin[counter->type]);
}

void td_descriptors_add(struct td_descriptors *descriptors, const struct td_packet *packet,
                        const Pb__TrackDescriptor *message, uint64_t default_uuid)
{
    const Pb__ThreadDescriptor *thread = message->thread;
    if (!message->has_uuid || (thread && !(thread->has_pid && thread->has_tid)) ||
        (message->process && !message->process->has_pid)) {
        td_trace_count(descriptors->trace, TD_Q_SKIPPED_RECORDS, "track_descriptor without its ids",
                       1);
        return;
    }
    struct descriptor *known = descriptor_of(descriptors, message->uuid);
    if (known->ts == TD_NULL)
        known->ts = packet->ts;
    known->last_ts = MAX(known->last_ts, packet->ts);
    if (!known->writer)
        known->writer = packet->pid;
    rename_to(descriptors, &known->name, td_pb(message->atrace_name));
    rename_to(descriptors, &known->name, td_pb(message->static_name));
    rename_to(descriptors, &known->name, td_pb(message->name));
    if (thread)
        add_thread(descriptors, known, message);
    else if (message->process)
        add_process(descriptors, known, message);
    else if (message->parent_uuid)
        state(known, &known->parent_uuid, (int64_t)message->parent_uuid);
    if (message->counter && !thread && !message->process)
        add_counter(known, message->counter);

    /* A writer may describe other processes, but the default track of a sequence is its own. */
    if (thread && message->uuid == default_uuid && packet->pid > 0 && packet->pid != thread->pid)
        td_map_put(&descriptors->inner_pids, (uint32_t)packet->pid, (uint32_t)thread->pid);
}

/* The descriptor of the thread or process that a track is of or under; NULL if there is none. */
static struct descriptor *root_of(struct td_descriptors *descriptors, struct descriptor *known)
{
    for (int i = 0; known && !known->is_contradicted && i <= MAX_ANCESTORS; i++) {
        if (known->pid != TD_NULL)
            return known;
        if (known->parent_uuid == TD_NULL)
            break;
        known = td_dict_find(&descriptors->by_uuid,
                             td_bytes(&known->parent_uuid, sizeof known->parent_uuid));
    }
    return NULL;
}

static void resolve_thread(struct td_descriptors *descriptors, struct descriptor *root, int32_t pid,
                           int64_t ts)
{
    struct td_tasks *tasks = descriptors->trace->tasks;
    bool is_main = root->tid == root->pid && !root->is_sandboxed;
    bool is_kernels = pid == root->pid && !root->is_sandboxed && root->tid == (int32_t)root->tid;
    struct td_thread *thread =
        is_main || is_kernels ? td_stated_thread(tasks, pid, is_main ? pid : (int32_t)root->tid, ts)
                              : td_stated_sandboxed_thread(tasks, pid, (int32_t)root->tid, ts);
    td_tasks_name_thread(tasks, thread, root->owner_name, TD_FROM_LOOKUP, ts);
    bool *has_track = td_map_put(&descriptors->has_track, thread->index, 0);
    root->resolved = (struct td_described_track){
        .track = td_tracks_of_thread(descriptors->tracks, thread, *has_track ? root->uuid : 0),
        .thread = thread,
        .process = thread->process};
    *has_track = true;
}

static void resolve_root(struct td_descriptors *descriptors, struct descriptor *root, int64_t ts)
{
    bool is_inner =
        td_map_find(&descriptors->inner_pids, (uint32_t)root->writer, (uint32_t)root->pid);
    int32_t pid = is_inner ? root->writer : (int32_t)root->pid;
    if (root->tid != TD_NULL) {
        resolve_thread(descriptors, root, pid, ts);
        return;
    }
    struct td_process *process = td_stated_process(descriptors->trace->tasks, pid, ts);
    td_describe_process(descriptors->trace, process, root->owner_name, MAX(root->last_ts, ts));
    root->resolved = (struct td_described_track){
        .track = td_tracks_named(descriptors->tracks, process, root->uuid, root->name),
        .process = process};
}

/* Table `counter` has no thread, so a thread's counter has that in its name. */
static td_track counter_of(struct td_descriptors *descriptors, const struct descriptor *known)
{
    const struct td_thread *thread = known->resolved.thread;
    struct td_bytes name = known->name.size ? known->name : td_str("[unnamed]");
    g_autoptr(GString) whole = g_string_new_len((const char *)name.data, (gssize)name.size);
    if (thread && thread->name.size)
        g_string_append_printf(whole, " [%.*s]", (int)MIN(thread->name.size, TD_MAX_TEXT),
                               thread->name.data);
    name = td_bytes(whole->str, whole->len);
    const struct td_process *process = known->resolved.process;
    return known->is_thread_clock
               ? td_tracks_thread_clock(descriptors->tracks, process, name, known->uuid)
               : td_tracks_counter(descriptors->tracks, process, name, known->uuid);
}

static void resolve(struct td_descriptors *descriptors, struct descriptor *known, int64_t ts)
{
    if (known->is_contradicted)
        td_trace_count(descriptors->trace, TD_Q_OWNER_CONFLICTS,
                       "track descriptors that contradict each other", 1);
    struct descriptor *root = root_of(descriptors, known);
    if (root && !root->resolved.track)
        resolve_root(descriptors, root, ts);
    if (root == known)
        return;
    struct td_described_track *resolved = &known->resolved;
    *resolved = (struct td_described_track){.thread = root ? root->resolved.thread : NULL,
                                            .process = root ? root->resolved.process : NULL,
                                            .is_counter = known->multiplier != TD_NULL &&
                                                          !known->is_contradicted,
                                            .is_incremental = known->is_incremental == true,
                                            .multiplier = known->multiplier};
    resolved->track = resolved->is_counter ? counter_of(descriptors, known)
                                           : td_tracks_named(descriptors->tracks, resolved->process,
                                                             known->uuid, known->name);
}

const struct td_described_track *td_descriptors_track(struct td_descriptors *descriptors,
                                                      uint64_t uuid, int64_t ts)
{
    struct descriptor *known = descriptor_of(descriptors, uuid);
    if (!known->resolved.track)
        resolve(descriptors, known, ts);
    return &known->resolved;
}

void td_descriptors_finish(struct td_descriptors *descriptors)
{
    for (size_t i = 0; i < td_dict_count(&descriptors->by_uuid); i++) {
        struct descriptor *known = td_dict_at(&descriptors->by_uuid, i);
        if (known->pid != TD_NULL && !known->resolved.track)
            resolve(descriptors, known, MAX(known->ts, 0));
    }
}

void td_describe_process(struct td_trace *trace, struct td_process *process, struct td_bytes name,
                         int64_t ts)
{
    if (!process->name.size)
        td_tasks_name_process(trace->tasks, process, name, ts);
}
