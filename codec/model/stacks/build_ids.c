#include "codec/model/stacks/build_ids.h"

#include "base/map.h"

#include <glib.h>

enum {
    MIN_DIGITS = 16,
    MAX_DIGITS = 128,
};

/* What is said of one file. */
struct claim {
    struct td_bytes build_id;
    bool is_disputed;
};

static void add_claim(struct claim *claim, struct td_bytes build_id)
{
    claim->is_disputed |= claim->build_id.size && !td_bytes_equal(claim->build_id, build_id);
    claim->build_id = build_id;
}

static bool lacks_build_id(const struct td_location *location)
{
    return location->recorder != TD_RECORDER_PERF && location->has_anchor &&
           location->mapping->path.size && !location->mapping->build_id.size;
}

/* `claim` may be NULL. */
static void apply_claim(struct td_stacks *stacks, struct td_location *location,
                        const struct claim *claim)
{
    if (claim && !claim->is_disputed)
        location->mapping = td_stacks_mapping(stacks, location->mapping->path, claim->build_id);
}

static bool read_line(struct td_trace *trace, struct td_bytes line, struct td_dict *claims)
{
    size_t digits = 0;
    while (digits < line.size && g_ascii_isxdigit(line.data[digits]))
        digits++;
    if (digits < MIN_DIGITS || digits > MAX_DIGITS || digits % 2 || digits == line.size ||
        !g_ascii_isspace(line.data[digits]))
        return false;
    g_autofree char *id = g_ascii_strdown((const char *)line.data, (gssize)digits);
    add_claim(td_dict_put(claims, td_bytes_trim(td_bytes_skip(line, digits)), NULL),
              td_arena_copy(&trace->arena, td_str(id)));
    return true;
}

static bool read_list(struct td_trace *trace, const struct td_companion *list,
                      struct td_dict *claims, struct td_error *err)
{
    struct td_bytes text = td_bytes_without_bom(list->bytes);
    for (size_t number = 1; text.size; number++) {
        struct td_bytes line = td_bytes_trim(td_bytes_take_line(&text));
        if (line.size && line.data[0] != '#' && !read_line(trace, line, claims))
            return td_fail(err, TD_E_MALFORMED,
                           "line %zu of %.*s is not a build id in hex and a path, in UTF-8", number,
                           TD_BYTES_ARG(list->name));
        if (!td_trace_check_memory(trace, 0, err))
            return false;
    }
    return true;
}

bool td_build_ids_from_lists(struct td_trace *trace, struct td_error *err)
{
    struct td_dict claims = td_dict_make(trace->heap, sizeof(struct claim));
    TD_VEC_EACH(companion, &trace->companions) {
        if (companion->kind != TD_BUILD_ID_LIST)
            continue;
        companion->is_used = true;
        if (!read_list(trace, companion, &claims, err))
            return false;
    }
    struct td_stacks *stacks = td_dict_count(&claims) ? trace->stacks : NULL;
    for (size_t i = 0; stacks && i < td_dict_count(&stacks->locations); i++) {
        struct td_location *location = td_stacks_location(stacks, i);
        if (lacks_build_id(location))
            apply_claim(stacks, location, td_dict_find(&claims, location->mapping->path));
    }
    return true;
}

/* By process too, since apps see their own libraries under the same paths. */
void td_build_ids_from_profile(struct td_stacks *stacks)
{
    if (!td_stacks_count(stacks, TD_RECORDER_NATIVEHOOK))
        return;
    struct td_map claims = td_map_make(stacks->trace->heap, sizeof(struct claim));
    for (size_t id = 1; id <= td_stacks_count(stacks, TD_RECORDER_PERF); id++) {
        struct td_stack stack = td_stacks_at(stacks, TD_RECORDER_PERF, (int64_t)id);
        for (size_t i = 0; i < stack.depth; i++) {
            const struct td_mapping *mapping =
                td_stacks_location(stacks, (size_t)stack.locations[i])->mapping;
            if (mapping->build_id.size)
                add_claim(td_map_put(&claims, (uint32_t)stack.owner, (uintptr_t)mapping->path.data),
                          mapping->build_id);
        }
    }
    for (size_t i = 0; i < td_dict_count(&stacks->locations); i++) {
        struct td_location *location = td_stacks_location(stacks, i);
        if (lacks_build_id(location))
            apply_claim(stacks, location,
                        td_map_find(&claims, (uint32_t)location->pid,
                                    (uintptr_t)location->mapping->path.data));
    }
}
