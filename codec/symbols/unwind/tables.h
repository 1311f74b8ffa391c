/* The unwind tables of one ELF file, with a cache of the rules that have been read from them.
 *
 * Tables borrow the file, and hold memory of libdw's until they are closed. One thread at a time,
 * or many that only ask for cached rules. */
#ifndef TD_UNWIND_TABLES_H
#define TD_UNWIND_TABLES_H

#include "base/heap.h"
#include "codec/symbols/unwind/rule.h"

/* Takes a TD_UNWIND_PART. NULL unless it is an ELF file for that machine. */
struct td_unwind_tables *td_unwind_tables_open(struct td_heap *heap, struct td_bytes file,
                                               const struct td_machine *machine);
void td_unwind_tables_close(struct td_unwind_tables *tables);

/* The rule for the code at an offset in the file; of kind TD_RULE_NONE if it has none. */
const struct td_unwind_rule *td_unwind_tables_read(struct td_unwind_tables *tables,
                                                   uint64_t offset);

/* The same if it has been read before, else NULL. */
const struct td_unwind_rule *td_unwind_tables_cached(const struct td_unwind_tables *tables,
                                                     uint64_t offset);

#endif
