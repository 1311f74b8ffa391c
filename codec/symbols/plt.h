/* Names the stubs through which an ELF file calls other files, as perf does: "memcpy@plt". */
#ifndef TD_PLT_H
#define TD_PLT_H

#include "codec/symbols/symbol_file.h"

#include <gelf.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* The section of this name and its header; NULL if there is none. */
Elf_Scn *td_elf_section(Elf *elf, const char *name, GElf_Shdr *header);

/* Fills out->plt, or leaves it empty if the stubs' layout is not one that we know. */
void td_plt_read(Elf *elf, unsigned machine, struct td_symbol_file *out);

#endif
