#include "codec/model/stacks/gaps.h"

#include "codec/metrics/gaps.h"
#include "codec/metrics/jit_names.h"
#include "codec/metrics/names.h"

#define GAP_COLUMNS(X) \
    X(TEXT, event)     \
    X(TEXT, process)   \
    X(TEXT, lacks)     \
    X(TEXT, cause)     \
    X(TEXT, path)      \
    X(TEXT, build_id)  \
    X(I64, period)     \
    X(I64, samples)
TD_TABLE(profile_gap, TD_ROWS, GAP_COLUMNS);

struct sum {
    const struct td_sampled_stack *first; /* for its event and process */
    const struct td_mapping *mapping;
    enum td_gap_cause cause;
    struct td_weight weight;
};

static enum td_gap_cause why_unnamed(const struct td_location *leaf)
{
    const struct td_mapping *mapping = leaf->mapping;
    if (!mapping->path.size)
        return TD_GAP_NO_MAPPING;
    if (td_is_anonymous_memory(mapping->path) && !mapping->build_id.size)
        return TD_GAP_NO_JIT_MAP;
    if (td_is_jit_library(mapping->path))
        return TD_GAP_AMBIGUOUS_JIT;
    if (!mapping->build_id.size)
        return TD_GAP_NO_BUILD_ID;
    if (!leaf->has_anchor)
        return TD_GAP_NO_LOAD_ADDRESS;
    return leaf->anchor == TD_FROM_FILE_START ? TD_GAP_NO_SYMBOLS : TD_GAP_NO_KERNEL_SYMBOLS;
}

static enum td_gap_cause why_cut(const struct td_trace *trace, const struct td_mapping *outermost)
{
    if (td_tally_has(&trace->tally, TD_Q_CUT_STACKS, td_str(TD_CUT_ON_DEVICE)))
        return TD_GAP_CUT_ON_DEVICE;
    if (td_is_anonymous_memory(outermost->path) || td_is_jit_library(outermost->path))
        return TD_GAP_CUT_IN_JIT;
    if (!td_tally_has(&trace->tally, TD_Q_CUT_STACKS, outermost->path))
        return TD_GAP_CUT_SHORT;
    return outermost->build_id.size ? TD_GAP_CUT_NO_BINARY : TD_GAP_CUT_NO_BUILD_ID;
}

/* If not, a sample without a stack was meant to have none, as with counts that are only read. */
static bool skipped_stacks(const struct td_tally *tally)
{
    for (size_t i = 0; i < td_dict_count(&tally->subjects); i++) {
        const struct td_tally_entry *entry = td_dict_at(&tally->subjects, i);
        if (entry->quality == TD_Q_CUT_STACKS &&
            td_bytes_starts(td_tally_subject(entry), TD_NO_STACK_PREFIX))
            return true;
    }
    return false;
}

/* The names of `sampled` are the model's own, so their addresses identify them. */
static void add(struct td_dict *sums, const struct td_sampled_stack *sampled,
                enum td_gap_cause cause, const struct td_mapping *mapping)
{
    uintptr_t key[] = {(uintptr_t)sampled->event.data, (uintptr_t)sampled->process.data, cause,
                       (uintptr_t)mapping};
    struct sum *sum = td_dict_put(sums, td_bytes(key, sizeof key), NULL);
    if (!sum->first)
        *sum = (struct sum){.first = sampled, .mapping = mapping, .cause = cause};
    td_weight_add(&sum->weight, sampled->weight);
}

static void add_stack(struct td_dict *sums, const struct td_stacks *stacks,
                      const struct td_sampled_stack *sampled, bool wants_stack)
{
    static const struct td_mapping no_file;
    struct td_stack stack = td_stacks_at(stacks, sampled->recorder, sampled->callchain_id);
    if (!stack.depth) {
        if (wants_stack)
            add(sums, sampled, TD_GAP_NO_STACK, &no_file);
        return;
    }
    const struct td_location *outermost = td_stacks_location(stacks, (size_t)stack.locations[0]);
    const struct td_location *leaf =
        td_stacks_location(stacks, (size_t)stack.locations[stack.depth - 1]);
    if (stack.depth > 1 && td_bytes_ends(leaf->mapping->path, "/" TD_STUB_LIBRARY))
        leaf = td_stacks_location(stacks, (size_t)stack.locations[stack.depth - 2]);

    if (!leaf->name.data)
        add(sums, sampled, why_unnamed(leaf), leaf->mapping);
    if (stack.cut_short)
        add(sums, sampled, why_cut(stacks->trace, outermost->mapping), outermost->mapping);
    else if (stack.depth == 1)
        add(sums, sampled, TD_GAP_NO_CALL_GRAPH, &no_file);
}

void td_stacks_write_gaps(const struct td_stacks *stacks)
{
    struct td_dict sums = td_dict_make(stacks->trace->heap, sizeof(struct sum));
    bool wants_stack = skipped_stacks(&stacks->trace->tally);
    TD_VEC_EACH(sampled, &stacks->sampled)
        if (sampled->recorder == TD_RECORDER_PERF)
            add_stack(&sums, stacks, sampled, wants_stack);
    for (size_t i = 0; i < td_dict_count(&sums); i++) {
        const struct sum *sum = td_dict_at(&sums, i);
        TD_ADD_ROW(stacks->trace, profile_gap, .event = sum->first->event,
                   .process = sum->first->process,
                   .lacks = td_str(td_gap_kind_name(td_gap_kind_of(sum->cause))),
                   .cause = td_str(td_gap_cause_name(sum->cause)), .path = sum->mapping->path,
                   .build_id = sum->mapping->build_id, .period = sum->weight.period,
                   .samples = sum->weight.samples);
    }
    td_dict_clear(&sums);
}
