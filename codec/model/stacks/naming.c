#include "codec/model/stacks/stages.h"

static struct td_line line_at(const struct td_line *lines, size_t count, size_t index)
{
    return index < count ? lines[index] : (struct td_line){0};
}

/* The first line's function is not stored: the symbol names it. */
static bool has_lines_of(const struct td_location *location, const struct td_lookup *answer)
{
    for (size_t i = 0; i < location->line_count || i < answer->line_count; i++) {
        struct td_line old = line_at(location->lines, location->line_count, i);
        struct td_line now = line_at(answer->lines, answer->line_count, i);
        if (old.line != now.line || !td_bytes_equal(old.file, now.file) ||
            (i && !td_bytes_equal(old.function, now.function)))
            return false;
    }
    return true;
}

/* Stored symbols only ever get richer, so what the location has more came from a debuginfod server
 * that is not asked now, or does not answer. */
static bool knows_more_than(const struct td_location *location, const struct td_lookup *answer)
{
    if (location->line_count > answer->line_count)
        return !answer->name.data || location->is_embedded || location->vaddr == answer->vaddr;
    return location->name.data && !answer->name.data && !answer->line_count;
}

/* True if that changes the location. */
static bool take_answer(struct td_location *location, const struct td_lookup *answer)
{
    if (knows_more_than(location, answer))
        return false;
    bool changed = !has_lines_of(location, answer);
    location->lines = answer->lines;
    location->line_count = answer->line_count;
    if (location->is_embedded)
        return changed;
    changed |= !td_bytes_equal(location->name, answer->name) || location->vaddr != answer->vaddr;
    location->name = answer->name;
    location->vaddr = answer->vaddr;
    location->distance = answer->distance;
    return changed;
}

bool td_stacks_name(struct td_stacks *stacks, struct td_symbol_source source, bool *changed,
                    struct td_error *err)
{
    struct td_trace *trace = stacks->trace;
    size_t count = source.find ? td_dict_count(&stacks->locations) : 0;
    TD_VEC(struct td_lookup) lookups = {0};
    for (size_t i = 0; i < count; i++) {
        const struct td_location *location = td_stacks_location(stacks, i);
        if (td_location_can_be_looked_up(location))
            TD_VEC_PUSH(trace->heap, &lookups) =
                (struct td_lookup){.build_id = location->mapping->build_id,
                                   .anchor = location->anchor,
                                   .offset = location->anchor_offset,
                                   .is_return_address = location->is_return_address};
    }
    *changed = false;
    if (!lookups.count)
        return true;
    if (!source.find(source.context, lookups.items, lookups.count, &trace->arena, err))
        return false;
    for (size_t i = 0, next = 0; next < lookups.count; i++)
        if (td_location_can_be_looked_up(td_stacks_location(stacks, i)))
            *changed |= take_answer(td_stacks_location(stacks, i), &lookups.items[next++]);
    td_heap_release(trace->heap, lookups.items);
    return true;
}

/* A profile counts each use of a location, and a plugin each location that shows no text. */
uint64_t td_location_unresolved(const struct td_location *location, struct td_bytes *subject)
{
    struct td_bytes path = location->mapping->path;
    if (location->recorder == TD_RECORDER_PERF) {
        *subject = path.data ? path : td_str("(no map)");
        return location->name.data ? 0 : location->uses;
    }
    *subject = path.size ? path : td_str("(no file)");
    return !location->name.data && !location->label.size;
}
