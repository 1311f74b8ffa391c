#include "export/calls.h"

struct td_calls *td_calls_new(void)
{
    struct td_heap *heap = td_heap_new(UINT64_MAX);
    struct td_calls *profile = td_heap_zeroed(heap, sizeof *profile);
    profile->heap = heap;
    profile->names = td_dict_make(heap, 0);
    profile->children = td_map_make(heap, sizeof(uint64_t));
    profile->positions = td_dict_make(heap, 0);
    profile->position_weights = td_map_make(heap, sizeof(int64_t));
    td_calls_position(profile, "", 0, false);
    TD_VEC_PUSH(heap, &profile->nodes) = (struct td_call){0};
    return profile;
}

void td_calls_free(struct td_calls *profile)
{
    td_heap_free(profile->heap);
}

uint32_t td_calls_name(struct td_calls *profile, const char *text)
{
    return td_dict_id(td_dict_put(&profile->names, td_str(text), NULL));
}

const char *td_calls_text(const struct td_calls *profile, uint32_t name)
{
    return (const char *)td_dict_key(td_dict_at(&profile->names, name)).data;
}

uint32_t td_calls_position(struct td_calls *profile, const char *file, int64_t line,
                           bool is_inlined)
{
    struct td_position position = {td_calls_name(profile, file), is_inlined, line};
    return td_dict_id(td_dict_put(&profile->positions, td_bytes(&position, sizeof position), NULL));
}

const struct td_position *td_calls_position_at(const struct td_calls *profile, uint32_t position)
{
    return (const void *)td_dict_key(td_dict_at(&profile->positions, position)).data;
}

uint32_t td_calls_root(struct td_calls *profile, const char *event, enum td_side side, int64_t run)
{
    uint32_t name = td_calls_name(profile, event);
    uint64_t *position = td_map_put(&profile->children, 0, name); /* among the events, from 1 */
    if (!*position) {
        TD_VEC_PUSH(profile->heap, &profile->events) = (struct td_calls_event){
            .name = td_calls_text(profile, name), .root = (uint32_t)profile->nodes.count};
        TD_VEC_PUSH(profile->heap, &profile->nodes) = (struct td_call){.name = name};
        *position = profile->events.count;
    }
    struct td_calls_event *found = &profile->events.items[*position - 1];
    found->runs[side] += !found->runs[side] || found->last_run[side] != run;
    found->last_run[side] = run;
    return found->root;
}

static void link_to_parent(struct td_call *calls, uint32_t node)
{
    struct td_call *parent = &calls[calls[node].parent];
    calls[node].next_sibling = parent->first_child;
    parent->first_child = node;
}

static uint32_t child_of(struct td_calls *profile, uint32_t parent, uint32_t name,
                         uint32_t position)
{
    uint64_t *node = td_map_put(&profile->children, parent, (uint64_t)position << 32 | name);
    if (!*node) {
        uint32_t depth = profile->nodes.items[parent].depth + 1;
        *node = profile->nodes.count;
        TD_VEC_PUSH(profile->heap, &profile->nodes) =
            (struct td_call){.name = name, .position = position, .parent = parent, .depth = depth};
        link_to_parent(profile->nodes.items, (uint32_t)*node);
    }
    return (uint32_t)*node;
}

uint32_t td_calls_child(struct td_calls *profile, uint32_t parent, uint32_t name)
{
    return child_of(profile, parent, name, 0);
}

static int64_t add_weight(int64_t *sum, int64_t weight)
{
    return *sum += CLAMP(weight, 0, INT64_MAX - *sum);
}

uint32_t td_calls_child_at(struct td_calls *profile, uint32_t parent, uint32_t name,
                           uint32_t position, int64_t weight)
{
    uint32_t node = child_of(profile, parent, name, profile->splits_by_position ? position : 0);
    if (position && !profile->splits_by_position) {
        uint32_t *heaviest = &profile->nodes.items[node].position;
        int64_t sum = add_weight(td_map_put(&profile->position_weights, node, position), weight);
        const int64_t *most = td_map_find(&profile->position_weights, node, *heaviest);
        if (!most || sum > *most)
            *heaviest = position;
    }
    return node;
}

void td_calls_add(struct td_calls *profile, uint32_t node, enum td_side side, int64_t weight)
{
    add_weight(&profile->nodes.items[node].self[side], weight);
}

struct named_node {
    const char *name;
    uint32_t node;
};

static int last_name_first(const void *a, const void *b)
{
    return strcmp(((const struct named_node *)b)->name, ((const struct named_node *)a)->name);
}

static void put_empty_events_last(struct td_calls *profile)
{
    struct td_calls_event *events = profile->events.items;
    for (size_t i = 0, kept = 0; i < profile->events.count; i++) {
        struct td_calls_event event = events[i];
        if (profile->nodes.items[event.root].first_child) {
            events[i] = events[kept];
            events[kept++] = event;
        }
    }
    for (size_t i = 0; i < profile->events.count; i++)
        *(uint64_t *)td_map_put(&profile->children, 0, profile->nodes.items[events[i].root].name) =
            i + 1;
}

void td_calls_finish(struct td_calls *profile)
{
    put_empty_events_last(profile);
    struct td_call *calls = profile->nodes.items;
    TD_VEC(struct named_node) children = {0};
    TD_VEC_EACH(call, &profile->nodes) {
        children.count = 0;
        for (uint32_t child = call->first_child; child; child = calls[child].next_sibling)
            TD_VEC_PUSH(profile->heap, &children) =
                (struct named_node){td_calls_text(profile, calls[child].name), child};
        TD_VEC_SORT(&children, last_name_first);
        call->first_child = 0;
        TD_VEC_EACH(child, &children)
            link_to_parent(calls, child->node);
    }
}

uint32_t td_calls_next(const struct td_calls *profile, uint32_t node)
{
    const struct td_call *calls = profile->nodes.items;
    if (calls[node].first_child)
        return calls[node].first_child;
    while (node && !calls[node].next_sibling)
        node = calls[node].parent;
    return calls[node].next_sibling;
}

const char *td_calls_unit(const char *event)
{
    return strstr(event, "cpu-clock") || strstr(event, "task-clock") || strstr(event, "off-cpu") ||
                   strstr(event, "offcpu")
               ? "nanoseconds"
               : "count";
}
