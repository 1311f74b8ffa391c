#include "codec/model/stacks.h"

#define STACK_FRAME_COLUMNS(X) \
    X(I32, frame_id)           \
    X(I64, ip)                 \
    X(TEXT, name)              \
    X(TEXT, path)              \
    X(I64, file_offset)        \
    X(I64, symbol_offset)
TD_TABLE(stack_frame, TD_ROWS, STACK_FRAME_COLUMNS);

#define STACK_COLUMNS(X) \
    X(I32, callchain_id) \
    X(TEXT, source)      \
    X(I32_LIST, frame_ids)
TD_TABLE(stack, TD_ROWS, STACK_COLUMNS);

struct td_stacks {
    struct td_dict frames, chains;
    TD_VEC(uint8_t) key;
};

static struct td_stacks *stacks_of(struct td_trace *trace)
{
    if (!trace->stacks) {
        trace->stacks = TD_ARENA_NEW(&trace->arena, struct td_stacks);
        trace->stacks->frames = td_dict_make(trace->heap, 0);
        trace->stacks->chains = td_dict_make(trace->heap, 0);
    }
    return trace->stacks;
}

/* The id of the key that these parts make together. */
static uint32_t id_of(struct td_trace *trace, struct td_dict *dict, const struct td_bytes *parts,
                      size_t count, bool *added)
{
    struct td_stacks *stacks = trace->stacks;
    stacks->key.count = 0;
    for (size_t i = 0; i < count; i++)
        TD_VEC_APPEND(trace->heap, &stacks->key, parts[i].data, parts[i].size);
    return td_dict_id(td_dict_put(dict, td_bytes(stacks->key.items, stacks->key.count), added));
}

int32_t td_stacks_frame(struct td_trace *trace, const struct td_stack_frame *frame)
{
    uint64_t numbers[] = {frame->ip, frame->offset, frame->symbol_offset, frame->symbol.size};
    struct td_bytes parts[] = {td_bytes(numbers, sizeof numbers), frame->symbol, frame->path};
    bool added = false;
    int32_t id = (int32_t)id_of(trace, &stacks_of(trace)->frames, parts, 3, &added);
    if (added) {
        TD_ADD_ROW(trace, stack_frame, .frame_id = id, .ip = (int64_t)frame->ip,
                   .name = frame->symbol, .path = frame->path,
                   .file_offset = (int64_t)frame->offset,
                   .symbol_offset = (int64_t)frame->symbol_offset);
        td_tally_add(&trace->tally, TD_Q_UNRESOLVED_FRAMES,
                     frame->path.size ? frame->path : td_str("(no file)"), !frame->symbol.size);
    }
    return id;
}

int64_t td_stacks_chain(struct td_trace *trace, const char *source, const int32_t *frames,
                        size_t count)
{
    if (!count)
        return TD_NULL;
    struct td_bytes parts[] = {td_bytes(source, strlen(source) + 1),
                               td_bytes(frames, count * sizeof *frames)};
    bool added = false;
    int64_t id = 1 + (int64_t)id_of(trace, &stacks_of(trace)->chains, parts, 2, &added);
    if (added)
        TD_ADD_ROW(trace, stack, .callchain_id = id, .source = td_str(source),
                   .frame_ids = parts[1]);
    return id;
}
