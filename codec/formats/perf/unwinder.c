#include "codec/formats/perf/unwinder.h"

#include "codec/core/pipeline.h"
#include "codec/formats/perf/registers.h"

#include <glib.h>

enum {
    BATCH_SAMPLES = 1024,
    BATCH_BYTES = 8 << 20,
    TASK_SAMPLES = 64,
};

/* The outcome of unwinding a sample: `depth` frames from `first` in some array. */
struct stack {
    enum td_step_outcome end;
    size_t first, depth;
    bool met_tables;
};

struct td_perf_held_sample {
    struct td_perf_record record;
    struct td_perf_sample sample;
    const struct td_space *process;
    struct stack stack;
};

struct task_result {
    td_unwound_frames frames;
    struct stack stacks[TASK_SAMPLES];
};

struct td_perf_unwinder td_perf_unwinder_make(struct td_trace *trace,
                                              const struct td_perf_header *header,
                                              struct td_perf_maps *maps,
                                              struct td_perf_sample_sink sink)
{
    struct td_perf_unwinder unwinder = {.trace = trace,
                                        .header = header,
                                        .maps = maps,
                                        .sink = sink,
                                        .code = td_perf_code_make(trace)};
    TD_VEC_EACH(event, &header->events)
        unwinder.is_needed |= !trace->is_survey && td_perf_has(event, TD_PERF_STACK_USER);
    return unwinder;
}

void td_perf_unwinder_close(struct td_perf_unwinder *unwinder)
{
    td_perf_code_close(&unwinder->code);
}

/* A kernel thread has no user registers, and a recorder that unwinds drops them. A guest's sample
 * has those of its host. */
static bool wants_unwinding(const struct td_perf_held_sample *held)
{
    return held->sample.register_abi && td_perf_has(held->sample.event, TD_PERF_STACK_USER) &&
           !td_perf_in_guest(&held->record);
}

/* A recorded chain's part before the user's; and the number of addresses in each part. */
struct recorded_chain {
    struct td_reader kernel;
    size_t kernel_depth, user_depth;
};

static struct recorded_chain split_chain(const struct td_perf_held_sample *held)
{
    struct td_reader in = held->sample.chain;
    struct recorded_chain chain = {.kernel = in};
    bool in_user = !td_perf_in_kernel(&held->record);
    size_t kernel_size = 0;
    while (in.left) {
        uint64_t word = td_read_u64(&in);
        in_user |= word == TD_PERF_USER_MARKER;
        kernel_size += in_user ? 0 : sizeof word;
        if (word < TD_PERF_FIRST_MARKER)
            (*(in_user ? &chain.user_depth : &chain.kernel_depth))++;
    }
    chain.kernel.left = kernel_size;
    return chain;
}

static struct stack unwind(struct td_perf_unwinder *unwinder,
                           const struct td_perf_held_sample *held, bool may_read,
                           td_unwound_frames *frames)
{
    struct stack stack = {.end = TD_NO_RULE, .first = frames->count};
    struct td_unwind_frame leaf;
    if (!wants_unwinding(held) || !td_perf_leaf_frame(unwinder->header, &held->sample, &leaf))
        return stack;
    struct td_perf_code_view view = {&unwinder->code, held->process, leaf.machine, may_read, false};
    struct td_unwind_process process = td_perf_code_process(&view);
    uint64_t limit = unwinder->trace->options->limits.max_stack_depth;
    size_t taken = MAX(split_chain(held).kernel_depth, td_perf_in_kernel(&held->record));
    stack.end =
        td_unwind_walk(leaf, &process, limit - MIN(limit, taken), unwinder->trace->heap, frames);
    stack.depth = frames->count - stack.first;
    stack.met_tables = view.met_tables;
    return stack;
}

static size_t samples_in_task(const struct td_perf_unwinder *unwinder, size_t task)
{
    return MIN(TASK_SAMPLES, unwinder->batch.count - task * TASK_SAMPLES);
}

static bool unwind_task(void *context, size_t task, void *out, struct td_error *err)
{
    struct td_perf_unwinder *unwinder = context;
    struct task_result *result = out;
    result->frames.count = 0;
    for (size_t i = 0; i < samples_in_task(unwinder, task); i++)
        result->stacks[i] = unwind(unwinder, &unwinder->batch.items[task * TASK_SAMPLES + i], false,
                                   &result->frames);
    return td_trace_check_memory(unwinder->trace, 0, err);
}

static bool keep_task(void *context, size_t task, void *out, G_GNUC_UNUSED struct td_error *err)
{
    struct td_perf_unwinder *unwinder = context;
    const struct task_result *result = out;
    for (size_t i = 0; i < samples_in_task(unwinder, task); i++) {
        struct stack *stack = &unwinder->batch.items[task * TASK_SAMPLES + i].stack;
        *stack = result->stacks[i];
        stack->first += unwinder->frames.count;
    }
    TD_VEC_APPEND(unwinder->trace->heap, &unwinder->frames, result->frames.items,
                  result->frames.count);
    return true;
}

static void release_task(void *context, void *out)
{
    const struct td_perf_unwinder *unwinder = context;
    const struct task_result *result = out;
    td_heap_release(unwinder->trace->heap, result->frames.items);
}

static void add_word(struct td_perf_unwinder *unwinder, uint64_t word)
{
    TD_VEC_PUSH(unwinder->trace->heap, &unwinder->chain) = GUINT64_TO_LE(word);
}

static struct td_reader join_chain(struct td_perf_unwinder *unwinder,
                                   const struct td_perf_held_sample *held,
                                   struct recorded_chain recorded)
{
    unwinder->chain.count = 0;
    while (recorded.kernel.left)
        add_word(unwinder, td_read_u64(&recorded.kernel));
    if (!recorded.kernel_depth && td_perf_in_kernel(&held->record)) {
        add_word(unwinder, TD_PERF_KERNEL_MARKER);
        add_word(unwinder, held->sample.ip);
    }
    for (size_t i = 0; i < held->stack.depth; i++) {
        struct td_unwound_frame frame = unwinder->frames.items[held->stack.first + i];
        if (!frame.is_return_address)
            add_word(unwinder, TD_PERF_USER_MARKER);
        add_word(unwinder, frame.address);
    }
    return td_reader(td_bytes(unwinder->chain.items, unwinder->chain.count * sizeof(uint64_t)));
}

static void count_cut(struct td_perf_unwinder *unwinder, const struct td_perf_held_sample *held)
{
    static const char *const reasons[] = {
        [TD_NO_FILE] = "(no map)",
        [TD_NO_RULE] = "(unsupported machine)",
        [TD_END_OF_STACK] = "(end of the copied stack)",
        [TD_NO_CALLER] = "(bad return address)",
        [TD_TOO_DEEP] = "(depth limit)",
    };
    struct stack stack = held->stack;
    const struct td_perf_mapping *mapping = NULL;
    if (stack.depth) {
        struct td_unwound_frame last = unwinder->frames.items[stack.first + stack.depth - 1];
        mapping = td_space_find(held->process, last.address - last.is_return_address);
    }
    struct td_tally *tally = &unwinder->trace->tally;
    if (mapping && stack.end == TD_NO_FILE)
        td_tally_add(tally, TD_Q_CUT_STACKS, mapping->binary->path, 1);
    else if (mapping && stack.end == TD_NO_RULE)
        td_tally_printf(tally, TD_Q_CUT_STACKS, 1, "(no rule in %.*s)",
                        TD_BYTES_ARG(mapping->binary->basename));
    else
        td_tally_add(tally, TD_Q_CUT_STACKS, td_str(reasons[stack.end]), 1);
}

/* A sample keeps its recorded chain unless a binary gave it callers, and no fewer than it had. */
static void complete(struct td_perf_unwinder *unwinder, struct td_perf_held_sample *held)
{
    struct td_perf_sample *sample = &held->sample;
    struct recorded_chain recorded = split_chain(held);
    bool is_whole = held->stack.end == TD_OUTERMOST;
    bool is_unwound =
        is_whole || (held->stack.met_tables && held->stack.depth >= MAX(2, recorded.user_depth));
    if (is_unwound)
        sample->chain = join_chain(unwinder, held, recorded);
    else if (sample->user_stack.left)
        td_trace_count(unwinder->trace, TD_Q_SKIPPED_FIELDS, "perf raw stack", 1);
    sample->cut_short =
        wants_unwinding(held) && !is_whole && (is_unwound || recorded.user_depth <= 1);
    if (sample->cut_short)
        count_cut(unwinder, held);
}

static bool hand_on(struct td_perf_unwinder *unwinder, struct td_perf_held_sample *held,
                    struct td_error *err)
{
    if (held->stack.end == TD_RULE_NOT_READ) {
        held->stack = unwind(unwinder, held, true, &unwinder->frames);
        if (unwinder->code.error.code != TD_OK) {
            *err = unwinder->code.error;
            return false;
        }
        if (!td_trace_check(unwinder->trace, 0, err))
            return false;
    }
    complete(unwinder, held);
    return unwinder->sink.use(unwinder->sink.context, &held->record, &held->sample, err);
}

bool td_perf_unwinder_flush(struct td_perf_unwinder *unwinder, struct td_error *err)
{
    if (!unwinder->batch.count)
        return true;
    struct td_pipeline pipeline = {
        .task_count = (unwinder->batch.count + TASK_SAMPLES - 1) / TASK_SAMPLES,
        .result_size = sizeof(struct task_result),
        .context = unwinder,
        .produce = unwind_task,
        .consume = keep_task,
        .release = release_task,
    };
    bool ok = td_pipeline_run(&pipeline, unwinder->trace->options->threads, err);
    for (size_t i = 0; ok && i < unwinder->batch.count; i++)
        ok = hand_on(unwinder, &unwinder->batch.items[i], err);
    unwinder->batch.count = unwinder->bodies.count = unwinder->frames.count = 0;
    return ok;
}

/* Makes room in the batch, and gives the record a body that lasts as long. */
static bool make_room(struct td_perf_unwinder *unwinder, struct td_perf_record *record,
                      struct td_error *err)
{
    size_t size = record->transient ? record->body.left : 0;
    if ((unwinder->batch.count == BATCH_SAMPLES || unwinder->bodies.count + size > BATCH_BYTES) &&
        !td_perf_unwinder_flush(unwinder, err))
        return false;
    if (!size)
        return true;
    TD_VEC_RESERVE(unwinder->trace->heap, &unwinder->bodies, MAX(size, BATCH_BYTES));
    record->body.at =
        memcpy(unwinder->bodies.items + unwinder->bodies.count, record->body.at, size);
    unwinder->bodies.count += size;
    return true;
}

bool td_perf_unwinder_add(struct td_perf_unwinder *unwinder, const struct td_perf_event *event,
                          struct td_perf_record *record, struct td_error *err)
{
    if (unwinder->is_needed && !make_room(unwinder, record, err))
        return false;
    struct td_perf_sample sample;
    td_perf_sample_read(unwinder->header, event, &record->body, &sample);
    if (record->body.failed)
        return true;
    if (!unwinder->is_needed)
        return unwinder->sink.use(unwinder->sink.context, record, &sample, err);
    TD_VEC_PUSH(unwinder->trace->heap, &unwinder->batch) = (struct td_perf_held_sample){
        *record, sample, td_perf_maps_process(unwinder->maps, sample.pid), {0}};
    return true;
}
