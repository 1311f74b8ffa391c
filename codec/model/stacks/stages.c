#include "codec/model/stacks/stages.h"

#include "codec/metrics/profile.h"
#include "codec/model/stacks/build_ids.h"
#include "codec/model/stacks/gaps.h"
#include "codec/model/stacks/sites.h"

/* The tables are named after the first recorder that used them. */
#define FRAME_COLUMNS(X)       \
    X(I32, frame_id)           \
    X(I64, ip)                 \
    X(BOOL, is_kernel)         \
    X(TEXT, path)              \
    X(TEXT, build_id)          \
    X(I64, file_offset)        \
    X(I32, file_id)            \
    X(I32, symbol_id)          \
    X(I64, vaddr_in_file)      \
    X(I64, offset_to_vaddr)    \
    X(I16, anchor)             \
    X(I64, anchor_offset)      \
    X(TEXT, name)              \
    X(I64, symbol_offset)      \
    X(BOOL, is_return_address) \
    X(BOOL, is_embedded)       \
    X(BOOL, inlined)           \
    X(I32, line)               \
    X(TEXT, source_file)
TD_TABLE(perf_frame, TD_ROWS, FRAME_COLUMNS);

#define CHAIN_COLUMNS(X)   \
    X(I32, callchain_id)   \
    X(I64, first_row)      \
    X(I32_LIST, frame_ids) \
    X(TEXT, source)        \
    X(BOOL, cut_short)
TD_TABLE(perf_chain, TD_ROWS, CHAIN_COLUMNS);

#define WEIGHT_COLUMNS(X) \
    X(TEXT, event)        \
    X(TEXT, process)      \
    X(TEXT, thread)       \
    X(I32, callchain_id)  \
    X(I64, period)        \
    X(I64, samples)       \
    X(TEXT, source)
TD_TABLE(perf_weight, TD_BLOCKS, WEIGHT_COLUMNS);

/* A location's frames have consecutive ids. */
struct frames {
    struct td_stacks *stacks;
    TD_VEC(int32_t) first; /* by location, and one more */
    TD_VEC(int32_t) of_stack;
};

static struct td_bytes source_cell(enum td_recorder recorder)
{
    return recorder == TD_RECORDER_PERF ? TD_NO_BYTES : td_str(td_recorder_names[recorder]);
}

static bool check_now_and_then(struct td_trace *trace, size_t done, struct td_error *err)
{
    return done % TD_BLOCK_ROWS || td_trace_check(trace, 0, err);
}

static void write_location(struct td_trace *trace, const struct td_location *location,
                           int32_t first_id)
{
    bool has_anchor = td_location_can_be_looked_up(location);
    struct perf_frame_row row = {
        .frame_id = first_id,
        .ip = (int64_t)location->ip,
        .is_kernel = location->is_kernel,
        .path = location->mapping->path,
        .build_id = location->mapping->build_id,
        .file_offset = location->file_offset,
        .file_id = location->file_id,
        .symbol_id = location->symbol_id,
        .vaddr_in_file = (int64_t)location->vaddr,
        .offset_to_vaddr = location->name.data ? (int64_t)location->distance : TD_NULL,
        .anchor = has_anchor ? (int64_t)location->anchor : TD_NULL,
        .anchor_offset = has_anchor ? (int64_t)location->anchor_offset : TD_NULL,
        .name = location->name.data ? location->name : location->label,
        .symbol_offset = location->symbol_offset,
        .is_return_address = location->is_return_address,
        .is_embedded = location->is_embedded};
    for (size_t i = 0; i < td_location_frames(location); i++, row.frame_id++) {
        struct td_line line = location->line_count ? location->lines[i] : (struct td_line){0};
        row.source_file = line.file;
        row.line = line.line ? line.line : TD_NULL;
        if (i) {
            row.inlined = true;
            row.name = line.function;
            row.symbol_id = -1;
        }
        td_writer_add(&trace->writer, perf_frame_table(), &row);
    }
}

static bool write_frames(struct frames *frames, struct td_error *err)
{
    struct td_trace *trace = frames->stacks->trace;
    int32_t next = 0;
    for (size_t i = 0; i < td_dict_count(&frames->stacks->locations); i++) {
        const struct td_location *location = td_stacks_location(frames->stacks, i);
        TD_VEC_PUSH(trace->heap, &frames->first) = next;
        write_location(trace, location, next);
        next += (int32_t)td_location_frames(location);
        if (!check_now_and_then(trace, i, err))
            return false;
    }
    TD_VEC_PUSH(trace->heap, &frames->first) = next;
    return true;
}

/* The ids of a stack's frames, outermost first. They last until the next call. */
static const int32_t *frames_of(struct frames *frames, const struct td_stack *stack, size_t *depth)
{
    const int32_t *first = frames->first.items;
    size_t location_count = frames->first.count - 1;
    *depth = stack->depth;
    if ((size_t)first[location_count] == location_count)
        return stack->locations; /* nothing is inlined */
    frames->of_stack.count = 0;
    for (size_t i = 0; i < stack->depth; i++)
        for (int32_t id = first[stack->locations[i]]; id < first[stack->locations[i] + 1]; id++)
            TD_VEC_PUSH(frames->stacks->trace->heap, &frames->of_stack) = id;
    *depth = frames->of_stack.count;
    return frames->of_stack.items;
}

/* Those that share their ids with this recorder's. */
static bool write_chains(struct frames *frames, enum td_recorder recorder, struct td_error *err)
{
    struct td_trace *trace = frames->stacks->trace;
    int64_t rows = 0;
    for (size_t id = 1; id <= td_stacks_count(frames->stacks, recorder); id++) {
        struct td_stack stack = td_stacks_at(frames->stacks, recorder, (int64_t)id);
        size_t depth = 0;
        const int32_t *ids = frames_of(frames, &stack, &depth);
        TD_ADD_ROW(trace, perf_chain, .callchain_id = (int64_t)id,
                   .first_row = recorder == TD_RECORDER_PERF ? rows : TD_NULL,
                   .frame_ids = td_bytes(ids, depth * sizeof *ids),
                   .source = source_cell(stack.recorder), .cut_short = stack.cut_short);
        rows += (int64_t)depth;
        if (!check_now_and_then(trace, id, err))
            return false;
    }
    return true;
}

typedef TD_VEC(struct td_profile_function *) functions;

/* By frame id. */
static functions find_functions(const struct td_stacks *stacks, struct td_profile *profile)
{
    functions found = {0};
    TD_VEC_RESERVE(stacks->trace->heap, &found, 1);
    for (size_t i = 0; i < td_dict_count(&stacks->locations); i++) {
        const struct td_location *location = td_stacks_location(stacks, i);
        for (size_t frame = 0; frame < td_location_frames(location); frame++)
            TD_VEC_PUSH(stacks->trace->heap, &found) = td_profile_function(
                profile, location->mapping->path, td_location_function(location, frame));
    }
    return found;
}

typedef TD_VEC(const struct td_line *) lines;

/* By frame id; NULL where none is known. */
static lines find_lines(const struct td_stacks *stacks)
{
    lines found = {0};
    TD_VEC_RESERVE(stacks->trace->heap, &found, 1);
    for (size_t i = 0; i < td_dict_count(&stacks->locations); i++) {
        const struct td_location *location = td_stacks_location(stacks, i);
        for (size_t frame = 0; frame < td_location_frames(location); frame++)
            TD_VEC_PUSH(stacks->trace->heap, &found) =
                location->line_count && location->lines[frame].line ? &location->lines[frame]
                                                                    : NULL;
    }
    return found;
}

static bool roll_up(struct frames *frames, struct td_error *err)
{
    const struct td_stacks *stacks = frames->stacks;
    struct td_trace *trace = stacks->trace;
    struct td_profile *profile = td_profile_new(trace);
    struct td_profile_function *missing =
        td_profile_function(profile, td_str(TD_MISSING_CALLERS), td_str(TD_MISSING_CALLERS));
    functions of_frame = find_functions(stacks, profile), of_stack = {0};
    lines line_of_frame = find_lines(stacks), lines_of_stack = {0};
    for (size_t i = 0; i < stacks->sampled.count; i++) {
        const struct td_sampled_stack *sampled = &stacks->sampled.items[i];
        struct td_stack stack = td_stacks_at(stacks, sampled->recorder, sampled->callchain_id);
        size_t depth = 0;
        const int32_t *ids = frames_of(frames, &stack, &depth);
        TD_VEC_RESERVE(trace->heap, &of_stack, depth + 1);
        TD_VEC_RESERVE(trace->heap, &lines_of_stack, depth + 1);
        of_stack.items[0] = missing;
        lines_of_stack.items[0] = NULL;
        for (size_t frame = 0; frame < depth; frame++) {
            of_stack.items[stack.cut_short + frame] = of_frame.items[ids[frame]];
            lines_of_stack.items[stack.cut_short + frame] = line_of_frame.items[ids[frame]];
        }
        td_profile_add(profile,
                       &(struct td_profile_stack){sampled->event, sampled->process, sampled->thread,
                                                  of_stack.items, stack.cut_short + depth,
                                                  sampled->weight, lines_of_stack.items});
        if (!check_now_and_then(trace, i, err))
            return false;
    }
    td_profile_write(profile);
    td_stacks_write_gaps(stacks);
    return true;
}

bool td_stacks_write(struct td_stacks *stacks, struct td_error *err)
{
    struct frames frames = {.stacks = stacks};
    return write_frames(&frames, err) && write_chains(&frames, TD_RECORDER_PERF, err) &&
           write_chains(&frames, TD_RECORDER_NATIVEHOOK, err) &&
           (!stacks->sampled.count || roll_up(&frames, err));
}

/* What the sums are made from, so that symbols that come later can remake them. */
static void write_inputs(struct td_stacks *stacks)
{
    TD_VEC_EACH(sampled, &stacks->sampled)
        TD_ADD_ROW(stacks->trace, perf_weight, .event = sampled->event, .process = sampled->process,
                   .thread = sampled->thread, .callchain_id = sampled->callchain_id,
                   .period = sampled->weight.period, .samples = sampled->weight.samples,
                   .source = source_cell(sampled->recorder));
    td_sites_write_input(stacks);
}

static void count_unresolved(const struct td_stacks *stacks)
{
    for (size_t i = 0; i < td_dict_count(&stacks->locations); i++) {
        struct td_bytes subject;
        uint64_t count = td_location_unresolved(td_stacks_location(stacks, i), &subject);
        td_tally_add(&stacks->trace->tally, TD_Q_UNRESOLVED_FRAMES, subject, count);
    }
}

bool td_stacks_finish(struct td_trace *trace, struct td_error *err)
{
    struct td_stacks *stacks = trace->stacks;
    if (!stacks)
        return true;
    td_build_ids_from_profile(stacks);
    write_inputs(stacks);
    bool changed = false;
    if (!td_stacks_name(stacks, trace->options->symbols, &changed, err))
        return false;
    if (stacks->when_named)
        stacks->when_named(stacks, stacks->when_named_context);
    count_unresolved(stacks);
    td_sites_write(stacks);
    return td_stacks_write(stacks, err);
}
