/* Answers lookups from a symbol file in memory, as store/symbol_lookup.c does from stored ones. */
#ifndef TD_SYMBOLS_ANSWER_H
#define TD_SYMBOLS_ANSWER_H

#include "codec/symbols/symbol_file.h"

/* The address in the file that a lookup means: for a return address, the byte before. False if it
 * is in none of the file's code. Of the file it needs only the segments and a kernel's two
 * addresses. */
bool td_symbol_file_vaddr(const struct td_symbol_file *file, const struct td_lookup *lookup,
                          uint64_t *vaddr);

/* Gives `file` another copy's functions if that has more, and its layout if that is better. */
void td_symbol_file_complete(struct td_symbol_file *file, const struct td_symbol_file *other);

/* Sets the name, on the arena, if the file has one for the address. */
void td_symbol_file_answer(const struct td_symbol_file *file, struct td_lookup *lookup,
                           struct td_arena *arena);

#endif
