/* Inlined functions and source lines, from the DWARF of one ELF file.
 *
 * Nothing here fails: what is broken, or too big for half of what the job's budget has left, has
 * no lines. No file is ever opened. One thread. */
#ifndef TD_LINES_H
#define TD_LINES_H

#include "codec/core/symbol_source.h"

struct td_lines;

/* Takes a debug part, and that of the `alternate` file into which dwz moved what it shares with
 * others, if it has one. Both must outlive the result, which is NULL without usable DWARF. The
 * answers go on the arena. */
struct td_lines *td_lines_open(struct td_bytes elf, struct td_bytes alternate,
                               struct td_arena *arena);

/* How many lines `vaddr` has, outermost first. The first is in `symbol`, the function that the
 * symbol table has there; if that has no value, DWARF's name for it is taken. */
size_t td_lines_find(struct td_lines *lines, uint64_t vaddr, struct td_bytes symbol,
                     const struct td_line **out);

/* Whether an address got no lines for lack of memory. */
bool td_lines_starved(const struct td_lines *lines);

void td_lines_close(struct td_lines *lines);

#endif
