#include "codec/metrics/profile.h"

#include "codec/metrics/names.h"
#include "codec/metrics/profile_lines.h"

#define LIBRARY_COLUMNS(X) \
    X(TEXT, event)         \
    X(TEXT, process)       \
    X(TEXT, library)       \
    X(I64, self_period)    \
    X(I64, total_period)   \
    X(I64, samples)        \
    X(I64, total_samples)
TD_TABLE(profile_library, TD_BUNDLES, LIBRARY_COLUMNS);

#define FUNCTION_COLUMNS(X) \
    LIBRARY_COLUMNS(X)      \
    X(TEXT, function)
TD_TABLE(profile_function, TD_BUNDLES, FUNCTION_COLUMNS);

#define PROCESS_COLUMNS(X) \
    X(TEXT, event)         \
    X(TEXT, process)       \
    X(I64, period)         \
    X(I64, samples)
TD_TABLE(profile_process, TD_ROWS, PROCESS_COLUMNS);

#define THREAD_COLUMNS(X) \
    PROCESS_COLUMNS(X)    \
    X(TEXT, thread)
TD_TABLE(profile_thread, TD_BUNDLES, THREAD_COLUMNS);

/* One per distinct text, so that names compare by address. */
struct name {
    struct td_bytes text;
};

struct td_profile_function {
    const struct name *library, *name;
    struct cost *latest_cost; /* stacks come in runs of one process, so this saves a look-up */
};

/* Of one event. */
struct process {
    struct td_call_label label;
    uint32_t root;
    struct td_weight weight;
};

struct thread {
    const struct process *process;
    const struct name *name;
    struct td_weight weight;
};

/* What a function or a library costs in one process. */
struct cost {
    struct td_call_label label;
    const struct process *process;
    struct cost *library; /* of a function */
    uint32_t id_in_tree;  /* likewise */
    struct td_weight self, total;
    uint64_t last_stack; /* the latest to be added to `total` */
};

struct td_profile {
    struct td_trace *trace;
    struct td_arena scratch;
    struct td_tally uncounted; /* whoever gave us a text that needs cleaning has counted it */
    struct td_dict names;
    struct td_dict events, functions, processes, threads, function_costs, library_costs; /* pairs */
    struct td_call_tree tree;
    struct td_profile_lines lines;
};

struct td_profile *td_profile_new(struct td_trace *trace)
{
    struct td_heap *heap = trace->heap;
    struct td_profile *profile = TD_ARENA_NEW(&trace->arena, struct td_profile);
    *profile =
        (struct td_profile){.trace = trace,
                            .scratch = td_arena_make(heap),
                            .uncounted = td_tally_make(heap),
                            .names = td_dict_make(heap, sizeof(struct name)),
                            .events = td_dict_make(heap, 0),
                            .functions = td_dict_make(heap, sizeof(struct td_profile_function)),
                            .processes = td_dict_make(heap, sizeof(struct process)),
                            .threads = td_dict_make(heap, sizeof(struct thread)),
                            .function_costs = td_dict_make(heap, sizeof(struct cost)),
                            .library_costs = td_dict_make(heap, sizeof(struct cost)),
                            .tree = {.trace = trace},
                            .lines = td_profile_lines_make(trace)};
    return profile;
}

/* Texts that would be stored alike must count as one. */
static struct td_bytes cleaned(struct td_profile *profile, struct td_bytes text)
{
    return td_clean_text(&profile->scratch, &profile->uncounted, "", text);
}

static const struct name *name_of(struct td_profile *profile, struct td_bytes text)
{
    if (!text.size)
        text = td_str(TD_UNKNOWN_NAME);
    struct name *name = td_dict_find(&profile->names, text);
    if (!name) {
        name = td_dict_put(&profile->names, cleaned(profile, text), NULL);
        name->text = td_dict_key(name);
    }
    return name;
}

static void *put_pair(struct td_dict *dict, const void *first, const void *second, bool *added)
{
    const void *key[] = {first, second};
    return td_dict_put(dict, td_bytes((const void *)key, sizeof key), added);
}

struct td_profile_function *td_profile_function(struct td_profile *profile, struct td_bytes path,
                                                struct td_bytes symbol)
{
    struct td_arena *scratch = &profile->scratch;
    const struct name *library =
        name_of(profile, td_stable_library(scratch, cleaned(profile, path)));
    const struct name *name =
        name_of(profile, td_stable_function(scratch, cleaned(profile, symbol)));
    td_arena_reset(scratch);

    struct td_profile_function *function = put_pair(&profile->functions, library, name, NULL);
    function->library = library;
    function->name = name;
    return function;
}

static struct process *process_of(struct td_profile *profile, const struct td_profile_stack *stack)
{
    const struct name *event = name_of(profile, stack->event);
    const struct name *name = name_of(profile, stack->process);
    bool added = false;
    struct process *process = put_pair(&profile->processes, event, name, &added);
    if (added) {
        uint32_t event_id = td_dict_id(put_pair(&profile->events, event, NULL, NULL));
        process->label = (struct td_call_label){.event = event->text, .process = name->text};
        process->root = td_call_tree_root(&profile->tree, event_id, &process->label);
    }
    return process;
}

static struct cost *cost_of(struct td_profile *profile, const struct process *process,
                            struct td_profile_function *function)
{
    if (function->latest_cost && function->latest_cost->process == process)
        return function->latest_cost;
    bool added = false;
    struct cost *cost = put_pair(&profile->function_costs, process, function, &added);
    if (added) {
        struct cost *library = put_pair(&profile->library_costs, process, function->library, NULL);
        cost->library = library;
        cost->process = library->process = process;
        cost->label = process->label;
        cost->label.library = library->label.library = function->library->text;
        cost->label.function = function->name->text;
        cost->id_in_tree = td_call_tree_function(&profile->tree, &cost->label);
    }
    return function->latest_cost = cost;
}

static void add_once(struct cost *cost, uint64_t stack, struct td_weight weight)
{
    if (cost->last_stack != stack)
        td_weight_add(&cost->total, weight);
    cost->last_stack = stack;
}

static void add_frames(struct td_profile *profile, const struct process *process,
                       struct td_profile_function *const *functions,
                       const struct td_line *const *lines, size_t depth, struct td_weight weight)
{
    uint32_t *ids = td_call_tree_add(&profile->tree, process->root, depth, weight);
    for (size_t i = 0; i < depth; i++) {
        struct cost *cost = cost_of(profile, process, functions[i]);
        ids[i] = cost->id_in_tree;
        add_once(cost, profile->tree.stack_count, weight);
        add_once(cost->library, profile->tree.stack_count, weight);
        if (lines && lines[i])
            td_profile_lines_add(&profile->lines,
                                 &(struct td_line_visit){&process->label, &cost->label, lines[i],
                                                         profile->tree.stack_count, weight.period,
                                                         i + 1 == depth});
    }
    struct cost *leaf = cost_of(profile, process, functions[depth - 1]);
    td_weight_add(&leaf->self, weight);
    td_weight_add(&leaf->library->self, weight);
}

static size_t depth_without_stub(const struct td_profile_stack *stack)
{
    struct td_bytes leaf_library = stack->functions[stack->depth - 1]->library->text;
    return stack->depth - (stack->depth > 1 && td_bytes_is(leaf_library, TD_STUB_LIBRARY));
}

void td_profile_add(struct td_profile *profile, const struct td_profile_stack *stack)
{
    if (td_heap_exceeded(profile->trace->heap, 0))
        return; /* a batch of deep stacks could take many times the budget */
    struct process *process = process_of(profile, stack);
    td_weight_add(&process->weight, stack->weight);

    const struct name *name = name_of(profile, stack->thread);
    struct thread *thread = put_pair(&profile->threads, process, name, NULL);
    thread->process = process;
    thread->name = name;
    td_weight_add(&thread->weight, stack->weight);
    td_arena_reset(&profile->scratch);

    if (stack->depth) {
        add_frames(profile, process, stack->functions, stack->lines, depth_without_stub(stack),
                   stack->weight);
    } else {
        struct td_profile_function *unknown =
            td_profile_function(profile, TD_NO_BYTES, TD_NO_BYTES);
        add_frames(profile, process, &unknown, NULL, 1, stack->weight);
    }
}

#define PROCESS_CELLS(of) .event = (of)->label.event, .process = (of)->label.process
#define WEIGHT_CELLS(of) .period = (of)->weight.period, .samples = (of)->weight.samples
#define COST_CELLS(of)                                                     \
    PROCESS_CELLS((of)->process),                                          \
        .library = (of)->label.library, .self_period = (of)->self.period,  \
        .total_period = (of)->total.period, .samples = (of)->self.samples, \
        .total_samples = (of)->total.samples

void td_profile_write(struct td_profile *profile)
{
    struct td_trace *trace = profile->trace;
    for (size_t i = 0; i < td_dict_count(&profile->processes); i++) {
        const struct process *process = td_dict_at(&profile->processes, i);
        TD_ADD_ROW(trace, profile_process, PROCESS_CELLS(process), WEIGHT_CELLS(process));
    }
    for (size_t i = 0; i < td_dict_count(&profile->threads); i++) {
        const struct thread *thread = td_dict_at(&profile->threads, i);
        TD_ADD_ROW(trace, profile_thread, PROCESS_CELLS(thread->process), WEIGHT_CELLS(thread),
                   .thread = thread->name->text);
    }
    for (size_t i = 0; i < td_dict_count(&profile->library_costs); i++) {
        const struct cost *cost = td_dict_at(&profile->library_costs, i);
        TD_ADD_ROW(trace, profile_library, COST_CELLS(cost));
    }
    for (size_t i = 0; i < td_dict_count(&profile->function_costs); i++) {
        const struct cost *cost = td_dict_at(&profile->function_costs, i);
        TD_ADD_ROW(trace, profile_function, COST_CELLS(cost), .function = cost->label.function);
    }
    td_profile_lines_write(&profile->lines);
    td_call_tree_write(&profile->tree);
}
