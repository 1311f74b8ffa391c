/* A profile is a call tree, a list of the nodes that were sampled, and the time before each
 * sample. Times are microseconds on the monotonic clock. */
#include "codec/formats/htrace/plugins/arkts/cpu_profile.h"

#include "base/map.h"
#include "codec/core/json_stream.h"
#include "codec/core/owners.h"
#include "codec/metrics/metrics.h"
#include "codec/metrics/names.h"
#include "codec/model/stacks/stacks.h"

#include <glib.h>
#include <inttypes.h>

#define EVENT "arkts-cpu-clock"
#define MAX_MICROSECONDS (TD_MAX_TIME / 1000)

#define SAMPLE_COLUMNS(X) \
    X(I64, ts)            \
    X(I64, dur)           \
    X(I64, itid)          \
    X(I64, ipid)          \
    X(I32, callchain_id)
TD_TABLE(js_cpu_sample, TD_BLOCKS, SAMPLE_COLUMNS);

enum path {
    NODE,
    NODE_ID,
    CHILD_ID,
    FUNCTION,
    URL,
    LINE,
    COLUMN,
    SAMPLE,
    DELTA,
    START,
    END,
    TID,
};

static const char *const paths[] = {
    [NODE] = ".result.profile.nodes[]",
    [NODE_ID] = ".result.profile.nodes[].id",
    [CHILD_ID] = ".result.profile.nodes[].children[]",
    [FUNCTION] = ".result.profile.nodes[].callFrame.functionName",
    [URL] = ".result.profile.nodes[].callFrame.url",
    [LINE] = ".result.profile.nodes[].callFrame.lineNumber",
    [COLUMN] = ".result.profile.nodes[].callFrame.columnNumber",
    [SAMPLE] = ".result.profile.samples[]",
    [DELTA] = ".result.profile.timeDeltas[]",
    [START] = ".result.profile.startTime",
    [END] = ".result.profile.endTime",
    [TID] = ".result.profile.tid",
};

struct node {
    int64_t id;
    struct td_reported_frame frame; /* its offsets hold the line and column, from 1; 0 if unknown */
    bool has_location;              /* once it is in a sampled stack */
    int32_t location;
    int64_t callchain_id; /* 0 until it is sampled */
    struct td_weight weight;
};

struct sample {
    int64_t node_id, time;
    size_t position;
};

struct profile {
    struct td_trace *trace;
    struct td_arena text;
    struct node next_node;
    TD_VEC(struct node) nodes;
    struct td_map index_of, caller_of; /* from a node's id to an index into `nodes` */
    TD_VEC(struct sample) samples;
    TD_VEC(int64_t) deltas;
    int64_t start, end, tid;

    struct td_thread *thread; /* either may be NULL */
    struct td_process *process;

    TD_VEC(int32_t) locations; /* of the stack being added */
};

static bool end_node(struct profile *profile)
{
    struct node node = profile->next_node;
    profile->next_node = (struct node){0};
    if (td_map_find(&profile->index_of, (uint64_t)node.id, 0))
        return false;
    if (!node.frame.symbol.size)
        node.frame.symbol = td_str("(anonymous)");
    *(size_t *)td_map_put(&profile->index_of, (uint64_t)node.id, 0) = profile->nodes.count;
    TD_VEC_PUSH(profile->trace->heap, &profile->nodes) = node;
    return true;
}

static struct td_bytes keep_text(struct profile *profile, struct td_bytes text)
{
    return text.size ? td_arena_copy(&profile->text, text) : TD_NO_BYTES;
}

/* The protocol counts lines and columns from 0, and gives -1 for none. */
static uint64_t from_one(int64_t position)
{
    return position >= 0 && position < INT32_MAX ? (uint64_t)position + 1 : 0;
}

static bool take_value(void *context, const struct td_json_value *value)
{
    struct profile *profile = context;
    struct td_heap *heap = profile->trace->heap;
    struct node *node = &profile->next_node;
    switch ((enum path)value->path) {
    case NODE:
        return value->kind == TD_JSON_END && end_node(profile);
    case FUNCTION:
        node->frame.symbol = keep_text(profile, value->text);
        return true;
    case URL:
        node->frame.path = keep_text(profile, value->text);
        return true;
    case NODE_ID:
        node->id = value->number;
        break;
    case CHILD_ID:
        *(size_t *)td_map_put(&profile->caller_of, (uint64_t)value->number, 0) =
            profile->nodes.count;
        break;
    case LINE:
        node->frame.offset = from_one(value->number);
        break;
    case COLUMN:
        node->frame.symbol_offset = from_one(value->number);
        break;
    case SAMPLE:
        TD_VEC_PUSH(heap, &profile->samples) = (struct sample){.node_id = value->number};
        break;
    case DELTA:
        TD_VEC_PUSH(heap, &profile->deltas) =
            CLAMP(value->number, -MAX_MICROSECONDS, MAX_MICROSECONDS);
        break;
    case START:
        profile->start = CLAMP(value->number, 0, MAX_MICROSECONDS);
        break;
    case END:
        profile->end = CLAMP(value->number, 0, MAX_MICROSECONDS);
        break;
    case TID:
        profile->tid = value->number;
        break;
    }
    return value->kind == TD_JSON_NUMBER && !td_heap_exceeded(heap, 0);
}

static int compare_samples(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return a->time != b->time ? TD_COMPARE(a->time, b->time) : TD_COMPARE(a->position, b->position);
}

/* A delta can be negative, since samples have more than one source. */
static bool order_samples(struct profile *profile, struct td_error *err)
{
    if (profile->samples.count != profile->deltas.count)
        return td_fail(err, TD_E_MALFORMED, "it has %zu samples but %zu times",
                       profile->samples.count, profile->deltas.count);
    int64_t time = profile->start;
    for (size_t i = 0; i < profile->samples.count; i++) {
        time = CLAMP(time + profile->deltas.items[i], 0, MAX_MICROSECONDS);
        profile->samples.items[i].time = time;
        profile->samples.items[i].position = i;
    }
    TD_VEC_SORT(&profile->samples, compare_samples);
    return true;
}

static int64_t ts_of(const struct profile *profile, int64_t microseconds)
{
    return td_clocks_convert(&profile->trace->clocks, TD_CLOCK_MONOTONIC,
                             (uint64_t)microseconds * 1000);
}

/* The plugin talks to the main thread's inspector; only newer runtimes say so. */
static void find_owner(struct profile *profile, int32_t pid)
{
    struct td_tasks *tasks = profile->trace->tasks;
    int64_t ts = ts_of(profile, profile->end);
    int32_t tid = profile->tid > 0 && profile->tid <= INT32_MAX ? (int32_t)profile->tid : pid;
    if (pid)
        profile->process = td_tasks_process_at(tasks, pid, ts);
    if (tid) {
        profile->thread = td_tasks_thread_at(tasks, tid, ts);
        td_owners_claim(profile->trace, profile->thread, pid, TD_BY_POLL, ts);
    }
}

static struct node *find_node(const struct profile *profile, const struct td_map *map, int64_t id)
{
    const size_t *index = td_map_find(map, (uint64_t)id, 0);
    return index && *index < profile->nodes.count ? &profile->nodes.items[*index] : NULL;
}

static struct node *caller_of(const struct profile *profile, const struct node *node)
{
    return find_node(profile, &profile->caller_of, node->id);
}

/* The tree's root stands for no function, so it is in no stack. */
static bool add_stack(struct profile *profile, struct node *leaf, struct td_error *err)
{
    struct td_trace *trace = profile->trace;
    size_t depth = 0;
    for (const struct node *node = caller_of(profile, leaf); node; node = caller_of(profile, node))
        if (++depth >= profile->nodes.count)
            return td_fail(err, TD_E_MALFORMED, "its call tree has a cycle");
    if (!td_trace_check_depth(trace, depth, err))
        return false;

    struct td_stacks *stacks = td_stacks_of(trace);
    TD_VEC_RESERVE(trace->heap, &profile->locations, depth);
    struct td_stack stack = {
        .recorder = TD_RECORDER_ARKTS, .locations = profile->locations.items, .depth = depth};
    for (struct node *node = leaf; depth--; node = caller_of(profile, node)) {
        if (!node->has_location)
            node->location = td_stacks_report(stacks, TD_RECORDER_ARKTS, &node->frame);
        node->has_location = true;
        profile->locations.items[depth] = node->location;
    }
    leaf->callchain_id = td_stacks_add(stacks, &stack);
    return td_trace_check(trace, 0, err);
}

/* A sample lasts until the next one, as the runtime itself counts time. */
static bool write_sample(struct profile *profile, size_t index, struct td_error *err)
{
    struct td_trace *trace = profile->trace;
    const struct sample *sample = &profile->samples.items[index];
    struct node *node = find_node(profile, &profile->index_of, sample->node_id);
    if (!node)
        return td_fail(err, TD_E_MALFORMED, "a sample is of node %" PRId64 ", which it lacks",
                       sample->node_id);
    if (!node->callchain_id && !add_stack(profile, node, err))
        return false;
    int64_t end = index + 1 < profile->samples.count ? sample[1].time : profile->end;
    int64_t dur = MAX(end - sample->time, 0) * 1000;
    TD_ADD_ROW(trace, js_cpu_sample, .ts = ts_of(profile, sample->time), .dur = dur,
               .itid = profile->thread ? profile->thread->itid : TD_NULL,
               .ipid = td_process_id(profile->process), .callchain_id = node->callchain_id);
    td_weight_add(&node->weight, (struct td_weight){dur, 1});
    trace->summary->events++;
    return true;
}

/* The thread is sampled while it waits too. Counting that would make every total the length of
 * the recording. */
static bool ran_script(const struct node *node)
{
    return node->weight.samples && node->callchain_id != TD_NULL &&
           !td_bytes_is(node->frame.symbol, "(idle)") &&
           !td_bytes_is(node->frame.symbol, "(program)");
}

static void add_weights(struct profile *profile, int32_t pid)
{
    struct td_trace *trace = profile->trace;
    const struct td_thread *thread = profile->thread;
    struct td_bytes process = profile->process ? td_process_name(profile->process) : TD_NO_BYTES;
    struct td_sampled_stack stack = {.recorder = TD_RECORDER_ARKTS,
                                     .event = td_str(EVENT),
                                     .process = td_stable_name(&profile->text, process, pid, pid),
                                     .thread = td_stable_name(&profile->text,
                                                              thread ? thread->name : TD_NO_BYTES,
                                                              pid, thread ? thread->tid : 0)};
    TD_VEC_EACH(node, &profile->nodes) {
        if (!ran_script(node))
            continue;
        stack.callchain_id = node->callchain_id;
        stack.weight = node->weight;
        td_stacks_add_samples(td_stacks_of(trace), stack);
        td_metrics_add_period(trace, stack.event, true, stack.process, node->weight.period,
                              node->weight.samples);
    }
}

bool td_cpu_profile_decode(struct td_trace *trace, int32_t pid, struct td_bytes reply,
                           struct td_error *err)
{
    struct profile profile = {.trace = trace,
                              .text = td_arena_make(trace->heap),
                              .index_of = td_map_make(trace->heap, sizeof(size_t)),
                              .caller_of = td_map_make(trace->heap, sizeof(size_t))};
    struct td_json *json =
        td_json_open(trace->heap, (struct td_json_reader){paths, G_N_ELEMENTS(paths), take_value,
                                                          &profile, false});
    td_json_feed(json, reply);
    if (!td_json_close(json))
        return td_trace_check_memory(trace, 0, err) &&
               td_fail(err, TD_E_MALFORMED, "it has a node twice, or a value of the wrong type");
    if (!order_samples(&profile, err))
        return false;
    find_owner(&profile, pid);
    for (size_t i = 0; i < profile.samples.count; i++)
        if (!write_sample(&profile, i, err))
            return false;
    add_weights(&profile, pid);
    return true;
}
