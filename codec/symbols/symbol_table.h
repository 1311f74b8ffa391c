/* The symbol tables that recorders copy into a trace: packed entries, and the strings they name. */
#ifndef TD_SYMBOL_TABLE_H
#define TD_SYMBOL_TABLE_H

#include "base/reader.h"
#include "codec/symbols/symbol_file.h"

struct td_symbol_format {
    size_t entry_size;
    /* Gives no address for what is not a function. */
    struct td_symbol (*read_entry)(struct td_reader *in, uint32_t *name_at);
};

/* NULL unless the size is that of a 32-bit or a 64-bit ELF symbol. */
const struct td_symbol_format *td_elf_symbol_format(uint64_t entry_size);

/* Replaces `functions` with the table's, by address. Of aliases it keeps the one that perf shows,
 * which does not change from build to build. Names stay mangled and point into `strings`, which a
 * NUL must follow. */
void td_symbol_table_read(struct td_heap *heap, const struct td_symbol_format *format,
                          struct td_bytes entries, struct td_bytes strings, td_symbols *functions);

#endif
