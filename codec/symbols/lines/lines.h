/* Inlined functions and source lines, from the DWARF that a symbol source has. One thread. */
#ifndef TD_LINES_H
#define TD_LINES_H

#include "codec/core/symbol_source.h"

/* Gives lines, on the arena, to the lookups that have a name. Fails only if the source's `open`
 * does: DWARF that is broken, or too big for the arena's heap, has no lines. */
bool td_lines_add(struct td_symbol_source source, struct td_lookup *lookups, size_t count,
                  struct td_arena *arena, struct td_error *err);

#endif
