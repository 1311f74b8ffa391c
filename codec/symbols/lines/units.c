#include "codec/symbols/lines/units.h"

#include "codec/core/bisect.h"

#include <dwarf.h>
#include <glib.h>

/* `id` counts units, or a unit's functions, from 1. */
struct td_code_range {
    uint64_t start, end;
    uint32_t id, host; /* the function that it is inlined into, or 0 */
};

/* Where a walk through a unit is. */
struct place {
    Dwarf_Die *scope; /* NULL at the top */
    uint32_t host;
    unsigned depth;
};

struct walk {
    struct td_units *units;
    struct td_unit *unit;
    const char *latest; /* entries must come in order, or links could lead through them for ever */
};

/* Among ranges that start together the first in the file comes last, where a search ends: of the
 * copies of an inline function, that is the one which the linker kept. */
static int compare_ranges(const void *left, const void *right)
{
    const struct td_code_range *a = left, *b = right;
    if (a->host != b->host)
        return TD_COMPARE(a->host, b->host);
    return a->start != b->start ? TD_COMPARE(a->start, b->start) : TD_COMPARE(b->id, a->id);
}

static uint32_t id_at(const td_code_ranges *ranges, uint32_t host, uint64_t vaddr)
{
    const struct td_code_range wanted = {.start = vaddr, .host = host};
    size_t low = TD_BISECT(i, ranges->count, compare_ranges(&ranges->items[i], &wanted) <= 0);
    const struct td_code_range *found = low ? &ranges->items[low - 1] : NULL;
    return found && found->host == host && vaddr < found->end ? found->id : 0;
}

/* Returns whether the entry has any code. */
static bool add_ranges(struct td_units *units, struct td_unit *unit, Dwarf_Die *die,
                       struct td_code_range range, td_code_ranges *ranges)
{
    size_t before = ranges->count;
    Dwarf_Addr base = 0;
    for (ptrdiff_t next = 0; units->ranges_left && !td_heap_exceeded(units->heap, 0) &&
                             (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;
         units->ranges_left--) {
        if (!range.start)
            unit->dropped_end = MAX(unit->dropped_end, range.end);
        else if (range.start < range.end)
            TD_VEC_PUSH(units->heap, ranges) = range;
    }
    return ranges->count > before;
}

static struct td_unit *unit_of(struct td_units *units, Dwarf_Die *die)
{
    struct td_unit **unit = td_map_put(&units->by_handle, (uintptr_t)die->cu, 0);
    if (!*unit) {
        *unit = td_heap_zeroed(units->heap, sizeof **unit);
        dwarf_diecu(die, &(*unit)->die, NULL, NULL);
    }
    return *unit;
}

/* Clang writes no .debug_aranges, so the units are asked. Asking for a unit's "sub DIE" as well
 * would make libdw open the .dwo file that it names. */
struct td_units td_units_make(struct td_heap *heap, Dwarf *dwarf, size_t file_size)
{
    struct td_units units = {.heap = heap,
                             .dwarf = dwarf,
                             .ranges_left = 4 * (uint64_t)file_size,
                             .by_handle = td_map_make(heap, sizeof(struct td_unit *)),
                             .scopes = td_map_make(heap, sizeof(Dwarf_Die))};
    Dwarf_Die die;
    uint8_t type = 0;
    for (Dwarf_CU *handle = NULL;
         !td_heap_exceeded(heap, 0) &&
         !dwarf_get_units(dwarf, handle, &handle, NULL, &type, &die, NULL);) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        struct td_unit *unit = unit_of(&units, &die);
        struct td_code_range range = {.id = (uint32_t)units.with_code.count + 1};
        if (add_ranges(&units, unit, &die, range, &units.ranges))
            TD_VEC_PUSH(heap, &units.with_code) = unit;
    }
    TD_VEC_SORT(&units.ranges, compare_ranges);
    return units;
}

/* Its id, or 0 if it has no code. */
static uint32_t add_function(struct walk *walk, Dwarf_Die *die, uint32_t host)
{
    struct td_unit *unit = walk->unit;
    struct td_code_range range = {.id = (uint32_t)unit->functions.count + 1, .host = host};
    if (!add_ranges(walk->units, unit, die, range, &unit->ranges))
        return 0;
    TD_VEC_PUSH(walk->units->heap, &unit->functions) = *die;
    return range.id;
}

static void note_scope(struct walk *walk, Dwarf_Die *die, struct place *place)
{
    if (place->scope && !dwarf_hasattr(die, DW_AT_linkage_name))
        *(Dwarf_Die *)td_map_put(&walk->units->scopes, (uintptr_t)die->addr, 0) = *place->scope;
    place->scope = die;
}

/* Notes an entry, and moves `place` into it. */
static void enter(struct walk *walk, Dwarf_Die *die, struct place *place)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_inlined_subroutine:
        place->host = place->host ? add_function(walk, die, place->host) : 0;
        break;
    case DW_TAG_subprogram:
        place->host = add_function(walk, die, 0);
        note_scope(walk, die, place);
        break;
    case DW_TAG_namespace:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        note_scope(walk, die, place);
        break;
    default:
        break;
    }
    place->depth++;
}

// NOLINTNEXTLINE(misc-no-recursion): to TD_MAX_DIE_DEPTH
static void read_children(struct walk *walk, Dwarf_Die *parent, struct place place)
{
    TD_EACH_CHILD(child, parent) {
        if ((const char *)child.addr <= walk->latest || td_heap_exceeded(walk->units->heap, 0))
            return;
        walk->latest = child.addr;
        struct place inside = place;
        enter(walk, &child, &inside);
        if (inside.depth < TD_MAX_DIE_DEPTH)
            read_children(walk, &child, inside);
    }
}

static struct td_unit *read_unit(struct td_units *units, struct td_unit *unit)
{
    if (!unit->is_read) {
        struct walk walk = {units, unit, unit->die.addr};
        read_children(&walk, &unit->die, (struct place){0});
        TD_VEC_SORT(&unit->ranges, compare_ranges);
    }
    unit->is_read = true;
    return unit;
}

uint32_t td_unit_number(const struct td_units *units, uint64_t vaddr)
{
    return id_at(&units->ranges, 0, vaddr);
}

struct td_unit *td_unit_at(struct td_units *units, uint64_t vaddr)
{
    uint32_t id = td_unit_number(units, vaddr);
    return id ? read_unit(units, units->with_code.items[id - 1]) : NULL;
}

size_t td_unit_functions(const struct td_unit *unit, uint64_t vaddr,
                         Dwarf_Die *out[TD_MAX_DIE_DEPTH])
{
    size_t count = 0;
    for (uint32_t id = 0; count < TD_MAX_DIE_DEPTH && (id = id_at(&unit->ranges, id, vaddr));)
        out[count++] = &unit->functions.items[id - 1];
    return count;
}

bool td_scope_of(struct td_units *units, Dwarf_Die *die, Dwarf_Die *scope)
{
    read_unit(units, unit_of(units, die));
    const Dwarf_Die *found = td_map_find(&units->scopes, (uintptr_t)die->addr, 0);
    if (found)
        *scope = *found;
    return found != NULL;
}

Dwarf_Word td_die_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}
