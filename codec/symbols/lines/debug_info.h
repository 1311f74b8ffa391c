/* The DWARF of one ELF file, through libdw, which is given no way to open another.
 *
 * It takes at most half of what the job's budget has left. What is broken or does not fit has no
 * lines. One thread. */
#ifndef TD_DEBUG_INFO_H
#define TD_DEBUG_INFO_H

#include "codec/core/symbol_source.h"

struct td_debug_info;

/* Takes a debug part, and that of the `alternate` file into which dwz moved what it shares with
 * others, if it has one. Both must outlive the result, which is NULL without usable DWARF. The
 * answers go on the arena. */
struct td_debug_info *td_debug_info_open(struct td_bytes elf, struct td_bytes alternate,
                                         struct td_arena *arena);
void td_debug_info_close(struct td_debug_info *info);

/* The number of the compilation unit with code at `vaddr`, or 0. Reads nothing. */
uint32_t td_debug_info_unit(const struct td_debug_info *info, uint64_t vaddr);

/* How many lines `vaddr` has, outermost first. The first is in `symbol`, the function that the
 * symbol table has there. */
size_t td_debug_info_lines(struct td_debug_info *info, uint64_t vaddr, struct td_bytes symbol,
                           const struct td_line **out);

/* Whether the units read so far take so much memory that it is better opened anew. */
bool td_debug_info_is_full(const struct td_debug_info *info);

#endif
