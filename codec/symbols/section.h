/* What every reader of an ELF file needs beside libelf. */
#ifndef TD_SECTION_H
#define TD_SECTION_H

#include <gelf.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* The section of this name and its header; NULL if there is none. */
Elf_Scn *td_elf_section(Elf *elf, const char *name, GElf_Shdr *header);

#endif
