#include "codec/model/stacks/stacks.h"

const char *const td_recorder_names[] = {[TD_RECORDER_PERF] = "perf",
                                         [TD_RECORDER_NATIVEHOOK] = "nativehook",
                                         [TD_RECORDER_HIEBPF] = "hiebpf",
                                         [TD_RECORDER_ARKTS] = "arkts"};

/* A stack is its own key: this, then its locations. */
struct stack_head {
    int32_t owner;
    uint16_t recorder, cut_short;
};

struct td_stacks *td_stacks_of(struct td_trace *trace)
{
    struct td_heap *heap = trace->heap;
    if (!trace->stacks) {
        trace->stacks = TD_ARENA_NEW(&trace->arena, struct td_stacks);
        *trace->stacks =
            (struct td_stacks){.trace = trace,
                               .texts = td_dict_make(heap, 0),
                               .mappings = td_dict_make(heap, sizeof(struct td_mapping)),
                               .locations = td_dict_make(heap, sizeof(struct td_location)),
                               .of_perf = td_dict_make(heap, 0),
                               .of_plugins = td_dict_make(heap, 0)};
    }
    return trace->stacks;
}

struct td_bytes td_stacks_text(struct td_stacks *stacks, struct td_bytes text)
{
    return text.data ? td_dict_key(td_dict_put(&stacks->texts, text, NULL)) : TD_NO_BYTES;
}

const struct td_mapping *td_stacks_mapping(struct td_stacks *stacks, struct td_bytes path,
                                           struct td_bytes build_id)
{
    struct td_mapping key = {td_stacks_text(stacks, path), td_stacks_text(stacks, build_id)};
    struct td_mapping *mapping = td_dict_put(&stacks->mappings, td_bytes(&key, sizeof key), NULL);
    *mapping = key;
    return mapping;
}

/* Lasts until the next call. */
static inline struct td_bytes joined(struct td_stacks *stacks, struct td_bytes head,
                                     struct td_bytes tail)
{
    TD_VEC_RESERVE(stacks->trace->heap, &stacks->key, head.size + tail.size);
    memcpy(stacks->key.items, head.data, head.size);
    memcpy(stacks->key.items + head.size, tail.data, tail.size);
    return td_bytes(stacks->key.items, head.size + tail.size);
}

struct td_location *td_stacks_locate(struct td_stacks *stacks, enum td_recorder recorder,
                                     struct td_bytes key, bool *added)
{
    struct td_location *location = td_dict_put(
        &stacks->locations, joined(stacks, td_bytes(&recorder, sizeof recorder), key), added);
    if (*added)
        *location = (struct td_location){.recorder = recorder,
                                         .file_offset = TD_NULL,
                                         .file_id = -1,
                                         .symbol_id = -1,
                                         .symbol_offset = TD_NULL};
    return location;
}

int32_t td_stacks_report(struct td_stacks *stacks, enum td_recorder recorder,
                         const struct td_reported_frame *frame)
{
    struct td_bytes path = td_stacks_text(stacks, frame->path);
    struct td_bytes shown =
        td_stacks_text(stacks, frame->symbol.size ? frame->symbol : frame->label);
    uint64_t key[] = {frame->ip,
                      frame->offset,
                      frame->symbol_offset,
                      frame->is_return_address,
                      path.size ? (uintptr_t)path.data : 0,
                      shown.size ? (uintptr_t)shown.data : 0};
    bool added = false;
    struct td_location *location =
        td_stacks_locate(stacks, recorder, td_bytes(key, sizeof key), &added);
    if (added) {
        location->pid = frame->pid;
        location->mapping = td_stacks_mapping(stacks, path, TD_NO_BYTES);
        location->ip = frame->ip;
        location->file_offset = (int64_t)frame->offset;
        location->is_return_address = frame->is_return_address;
        location->has_anchor = frame->has_anchor;
        location->anchor = frame->anchor;
        location->anchor_offset = frame->anchor_offset;
        location->is_embedded = frame->symbol.size > 0;
        *(location->is_embedded ? &location->name : &location->label) = shown;
        location->distance = location->is_embedded ? frame->symbol_offset : 0;
        location->symbol_offset = (int64_t)frame->symbol_offset;
    }
    return td_location_id(location);
}

#define STACKS_OF(stacks, recorder) \
    ((recorder) == TD_RECORDER_PERF ? &(stacks)->of_perf : &(stacks)->of_plugins)

int64_t td_stacks_add(struct td_stacks *stacks, const struct td_stack *stack)
{
    if (!stack->depth)
        return TD_NULL;
    struct stack_head head = {stack->owner, (uint16_t)stack->recorder, stack->cut_short};
    struct td_bytes key =
        joined(stacks, td_bytes(&head, sizeof head),
               td_bytes(stack->locations, stack->depth * sizeof *stack->locations));
    bool added = false;
    const void *entry = td_dict_put(STACKS_OF(stacks, stack->recorder), key, &added);
    for (size_t i = 0; added && i < stack->depth; i++)
        td_stacks_location(stacks, (size_t)stack->locations[i])->uses++;
    return 1 + (int64_t)td_dict_id(entry);
}

size_t td_stacks_count(const struct td_stacks *stacks, enum td_recorder recorder)
{
    return td_dict_count(STACKS_OF(stacks, recorder));
}

struct td_stack td_stacks_at(const struct td_stacks *stacks, enum td_recorder recorder,
                             int64_t callchain_id)
{
    if (callchain_id < 1 || (size_t)callchain_id > td_stacks_count(stacks, recorder))
        return (struct td_stack){.recorder = recorder};
    struct td_bytes key =
        td_dict_key(td_dict_at(STACKS_OF(stacks, recorder), (size_t)callchain_id - 1));
    const struct stack_head *head = (const struct stack_head *)key.data;
    return (struct td_stack){head->recorder, head->owner, head->cut_short,
                             (const int32_t *)(head + 1),
                             (key.size - sizeof *head) / sizeof(int32_t)};
}

/* Most names are those of the entry before. */
static struct td_bytes text_like(struct td_stacks *stacks, struct td_bytes text,
                                 struct td_bytes previous)
{
    return text.size && td_bytes_equal(text, previous) ? previous : td_stacks_text(stacks, text);
}

void td_stacks_add_samples(struct td_stacks *stacks, struct td_sampled_stack samples)
{
    size_t count = stacks->sampled.count;
    struct td_sampled_stack last =
        count ? stacks->sampled.items[count - 1] : (struct td_sampled_stack){0};
    samples.event = text_like(stacks, samples.event, last.event);
    samples.process = text_like(stacks, samples.process, last.process);
    samples.thread = text_like(stacks, samples.thread, last.thread);
    TD_VEC_PUSH(stacks->trace->heap, &stacks->sampled) = samples;
}
