/* Names the stubs through which an ELF file calls other files, as perf does: "memcpy@plt". */
#ifndef TD_PLT_H
#define TD_PLT_H

#include "codec/symbols/symbol_file.h"

#include <gelf.h>

/* Fills out->plt, or leaves it empty if the stubs' layout is not one that we know. */
void td_plt_read(Elf *elf, unsigned machine, struct td_symbol_file *out);

#endif
