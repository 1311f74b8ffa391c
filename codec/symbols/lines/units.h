/* What libdw can only find by searching a whole compilation unit: the functions at an address, and
 * what a declaration is nested in. A unit is read once, when it is first needed. One thread. */
#ifndef TD_UNITS_H
#define TD_UNITS_H

#include "base/map.h"

#include <elfutils/libdw.h>

enum {
    TD_MAX_DIE_DEPTH = 256, /* what is nested deeper is not seen */
};

typedef TD_VEC(struct td_code_range) td_code_ranges;

struct td_unit {
    Dwarf_Die die;
    bool is_read;
    td_code_ranges ranges;
    TD_VEC(Dwarf_Die) functions; /* that have code, inlined or not */
    /* A linker moves the code that it drops to address 0, so lines below this may be that code's.
     */
    uint64_t dropped_end;
};

struct td_units {
    struct td_heap *heap;
    Dwarf *dwarf;
    uint64_t ranges_left; /* any number of entries can share one long list */
    td_code_ranges ranges;
    TD_VEC(struct td_unit *) with_code;
    struct td_map by_handle; /* Dwarf_CU * -> struct td_unit * */
    struct td_map scopes;    /* where a declaration is -> Dwarf_Die that it is nested in */
};

struct td_units td_units_make(struct td_heap *heap, Dwarf *dwarf, size_t file_size);

/* From 1; 0 if no unit has code there. */
uint32_t td_unit_number(const struct td_units *units, uint64_t vaddr);

/* NULL if no unit has code there. */
struct td_unit *td_unit_at(struct td_units *units, uint64_t vaddr);

/* Fills in the function at `vaddr` and those inlined into it, outermost first, and counts them. */
size_t td_unit_functions(const struct td_unit *unit, uint64_t vaddr,
                         Dwarf_Die *out[TD_MAX_DIE_DEPTH]);

/* The namespace, class or function in which a function, class or namespace is declared. */
bool td_scope_of(struct td_units *units, Dwarf_Die *die, Dwarf_Die *scope);

/* The value of an attribute; 0 if there is none. */
Dwarf_Word td_die_number(Dwarf_Die *die, unsigned name);

/* Over the children of a DIE. */
#define TD_EACH_CHILD(child, parent)                                                       \
    for (Dwarf_Die child, *more_ = dwarf_child(parent, &(child)) ? NULL : &(child); more_; \
         more_ = dwarf_siblingof(&(child), &(child)) ? NULL : more_)

#endif
