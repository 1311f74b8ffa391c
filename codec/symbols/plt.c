#include "codec/symbols/plt.h"

#include "codec/symbols/demangle.h"
#include "codec/symbols/section.h"

#include <glib.h>

enum {
    MAX_TRAILER = 32, /* a stub for thread-local storage can follow the entries */
};

/* A machine's layouts, longest entries first. The first that fills the section is taken. */
static const struct layout {
    unsigned machine, jump_slot, irelative; /* the last two are relocation types */
    uint64_t header_size, entry_size;
} layouts[] = {
    {EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_IRELATIVE, 16, 16},
    {EM_386, R_386_JMP_SLOT, R_386_IRELATIVE, 16, 16},
    {EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_IRELATIVE, 32, 24}, /* with branch protection */
    {EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_IRELATIVE, 32, 16},
    {EM_ARM, R_ARM_JUMP_SLOT, R_ARM_IRELATIVE, 32, 16}, /* lld */
    {EM_ARM, R_ARM_JUMP_SLOT, R_ARM_IRELATIVE, 20, 12}, /* GNU ld */
    {EM_RISCV, R_RISCV_JUMP_SLOT, R_RISCV_IRELATIVE, 32, 16},
};

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *out)
{
    GElf_Rel plain;
    if (data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, out) != NULL;
    if (!gelf_getrel(data, index, &plain))
        return false;
    *out = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
    return true;
}

/* Gives each entry the address of its slot in the GOT, whose order is that of the stubs. */
static void read_slots(Elf *elf, const struct layout *layout, struct td_symbol_file *out)
{
    GElf_Shdr header, table_header;
    Elf_Scn *section = td_elf_section(elf, ".rela.plt", &header);
    if (!section)
        section = td_elf_section(elf, ".rel.plt", &header);
    Elf_Scn *table = section ? elf_getscn(elf, header.sh_link) : NULL;
    Elf_Data *data = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
    if (!data || !symbols || !gelf_getshdr(table, &table_header))
        return;

    GElf_Rela relocation;
    for (int i = 0; read_relocation(data, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        if (type != layout->jump_slot && type != layout->irelative)
            continue;
        GElf_Sym symbol;
        const char *name = gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol)
                               ? elf_strptr(elf, table_header.sh_link, symbol.st_name)
                               : NULL;
        struct td_bytes stub =
            td_arena_printf(&out->arena, "%s@plt", td_demangle(&out->arena, name ? name : ""));
        TD_VEC_PUSH(out->heap, &out->plt) = (struct td_symbol){
            .vaddr = (int64_t)relocation.r_offset, .size = 1, .name = (const char *)stub.data};
    }
    td_symbols_settle(&out->plt);
}

static bool place_stubs(Elf *elf, const struct layout *layout, td_symbols *stubs)
{
    /* With branch tracking, x86 code calls the stubs of a second section, which has no header. */
    GElf_Shdr section;
    bool second = td_elf_section(elf, ".plt.sec", &section) != NULL;
    if (!second && !td_elf_section(elf, ".plt", &section))
        return false;
    uint64_t header_size = second ? 0 : layout->header_size;
    uint64_t size = header_size + stubs->count * layout->entry_size;
    if (size > section.sh_size || section.sh_size - size > MAX_TRAILER)
        return false;
    for (size_t i = 0; i < stubs->count; i++) {
        stubs->items[i].vaddr = (int64_t)(section.sh_addr + header_size + i * layout->entry_size);
        stubs->items[i].size = layout->entry_size;
    }
    return true;
}

void td_plt_read(Elf *elf, unsigned machine, struct td_symbol_file *out)
{
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        if (layouts[i].machine != machine)
            continue;
        if (!out->plt.count)
            read_slots(elf, &layouts[i], out);
        if (place_stubs(elf, &layouts[i], &out->plt))
            return;
    }
    out->plt.count = 0;
}
