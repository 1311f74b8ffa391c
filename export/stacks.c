#include "export/stacks.h"

#include "codec/metrics/names.h"

/* Stands for the callees that a roll-up left out. */
#define CUT_SHORT "[cut short]"

struct frame {
    uint32_t name, position;
    bool is_stub;
};

struct reader {
    const struct td_stack_filter *filter;
    enum td_side side;
    struct td_calls *profile;
    struct td_arena scratch;
    struct td_map frames;  /* the current trace's, by frame id */
    struct td_dict events; /* all that were seen, for the error message */
    struct td_run_trace trace;
    uint64_t stacks; /* that passed the filter */
};

char *td_frame_label(const char *function, const char *library)
{
    if (!library || !g_str_equal(function, TD_UNKNOWN_NAME))
        return g_strdup(function);
    return g_strdup_printf(*library == '[' ? "%s" : "[%s]", library);
}

static uint32_t frame_name(struct reader *reader, const char *function, const char *library)
{
    g_autofree char *label = td_frame_label(function, library);
    return td_calls_name(reader->profile, label);
}

static void add_frame(void *context, const struct td_stored_frame *stored)
{
    struct reader *reader = context;
    struct td_bytes function = td_stable_function(&reader->scratch, td_str(stored->function));
    struct td_bytes library = td_stable_library(&reader->scratch, td_str(stored->path));
    g_autofree char *function_text = g_strndup((const char *)function.data, function.size);
    g_autofree char *library_text = g_strndup((const char *)library.data, library.size);
    *(struct frame *)td_map_put(&reader->frames, 0, stored->id) = (struct frame){
        frame_name(reader, function_text, library_text),
        td_calls_position(reader->profile, stored->source_file, stored->line, stored->inlined),
        td_bytes_is(library, TD_STUB_LIBRARY)};
    td_arena_reset(&reader->scratch);
}

/* The node of a weight's process, or 0 if the filter leaves it out. */
static uint32_t find_process(struct reader *reader, const struct td_stack_weight *weight)
{
    const struct td_stack_filter *filter = reader->filter;
    const char *event = weight->event, *process = weight->process;
    td_dict_put(&reader->events, td_str(event), NULL);
    if (filter->event && !g_str_equal(filter->event, event))
        return 0;
    /* A run in which the process took no sample still counts as a run. */
    uint32_t root = td_calls_root(reader->profile, event, reader->side, reader->trace.run_id);
    if (filter->process && !g_pattern_match_simple(filter->process, process))
        return 0;
    reader->stacks++;
    return td_calls_child(reader->profile, root, td_calls_name(reader->profile, process));
}

static void add_below(struct reader *reader, uint32_t node, const char *name, int64_t period)
{
    struct td_calls *profile = reader->profile;
    if (period)
        td_calls_add(profile, td_calls_child(profile, node, td_calls_name(profile, name)),
                     reader->side, period);
}

static void add_detail(void *context, const struct td_stack_weight *weight)
{
    struct reader *reader = context;
    uint32_t node = find_process(reader, weight);
    if (!node)
        return;
    if (!weight->depth) {
        add_below(reader, node, TD_UNKNOWN_NAME, weight->period);
        return;
    }
    for (size_t i = 0; i < weight->depth; i++) {
        const struct frame *frame = td_map_find(&reader->frames, 0, weight->frame_ids[i]);
        bool is_leaf_with_caller = i > 0 && i == weight->depth - 1;
        if (frame && frame->is_stub && is_leaf_with_caller)
            break; /* a stub's own time goes to its caller */
        uint32_t name = frame ? frame->name : td_calls_name(reader->profile, TD_UNKNOWN_NAME);
        node = td_calls_child_at(reader->profile, node, name, frame ? frame->position : 0,
                                 weight->period);
    }
    td_calls_add(reader->profile, node, reader->side, weight->period);
}

static void add_roll_up(void *context, const struct td_stack_weight *weight)
{
    struct reader *reader = context;
    uint32_t node = find_process(reader, weight);
    if (!node)
        return;
    for (size_t i = 0; i < weight->depth; i++)
        node = td_calls_child(reader->profile, node,
                              frame_name(reader, weight->functions[i], weight->libraries[i]));
    td_calls_add(reader->profile, node, reader->side, weight->period);
    add_below(reader, node, CUT_SHORT, weight->cut_period);
}

static bool read_trace(PGconn *db, struct reader *reader, struct td_stack_sources *sources,
                       struct td_error *err)
{
    struct td_stack_visitor visitor = {add_frame, add_detail, add_roll_up, reader,
                                       reader->filter->only_roll_ups};
    enum td_stack_source source;
    if (!td_store_visit_stacks(db, reader->trace.trace_id, &visitor, &source, err))
        return false;
    if (source != TD_NO_STACKS)
        sources->traces++;
    if (source == TD_FROM_ROLL_UP)
        sources->roll_ups++;
    return td_store_count_samples(db, reader->trace.trace_id, &sources->samples, err);
}

static const char *describe_loss(struct td_calls *profile, const struct td_sample_counts *samples)
{
    if (samples->stops) /* nobody counted the samples that it did not take */
        return "the sampler stopped early, so weights are too low and the recording's end is "
               "missing";
    if (samples->lost <= 0)
        return NULL;
    double percent = 100 * samples->lost / (samples->lost + samples->kept);
    g_autofree char *share =
        percent < 0.1 ? g_strdup("under 0.1") : g_strdup_printf("%.1f", percent);
    g_autofree char *text = g_strdup_printf(
        "the recorder lost %.0f of %.0f samples (%s%%), so weights are too low, and not evenly",
        samples->lost, samples->lost + samples->kept, share);
    return td_calls_text(profile, td_calls_name(profile, text));
}

static bool fail_without_stacks(const struct reader *reader, struct td_error *err)
{
    const char *event = reader->filter->event;
    if (!td_dict_count(&reader->events))
        return td_fail(err, TD_E_NOT_FOUND, "the traces hold no CPU samples");
    if (!event || td_dict_find(&reader->events, td_str(event)))
        return td_fail(err, TD_E_NOT_FOUND, "no sampled process is named \"%s\"",
                       reader->filter->process);
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < td_dict_count(&reader->events); i++)
        g_string_append_printf(known, "%s%.*s", i ? ", " : "",
                               TD_BYTES_ARG(td_dict_key(td_dict_at(&reader->events, i))));
    return td_fail(err, TD_E_NOT_FOUND, "no samples of \"%s\"; the events are %s", event,
                   known->str);
}

bool td_read_stacks(PGconn *db, const GArray *traces, const struct td_stack_filter *filter,
                    enum td_side side, struct td_calls *profile, struct td_stack_sources *sources,
                    struct td_error *err)
{
    struct reader reader = {.filter = filter,
                            .side = side,
                            .profile = profile,
                            .scratch = td_arena_make(profile->heap),
                            .events = td_dict_make(profile->heap, 0)};
    *sources = (struct td_stack_sources){0};
    bool ok = true;
    for (guint i = 0; ok && i < traces->len; i++) {
        struct td_heap *heap = td_heap_new(UINT64_MAX);
        reader.frames = td_map_make(heap, sizeof(struct frame));
        reader.trace = g_array_index(traces, struct td_run_trace, i);
        ok = read_trace(db, &reader, sources, err);
        td_heap_free(heap);
    }
    profile->losses[side] = describe_loss(profile, &sources->samples);
    td_calls_finish(profile);
    return ok && (reader.stacks || fail_without_stacks(&reader, err));
}
