#include "codec/symbols/unwind/tables.h"

#include "base/dict.h"
#include "base/map.h"
#include "codec/symbols/section.h"
#include "codec/symbols/symbol_file.h"
#include "codec/symbols/unwind/exidx.h"

#include <glib.h>
#include <stddef.h>

enum {
    ENTRY_CODE_SIZE = 64, /* the code at an entry point makes its calls within so many bytes */
    PLT_HEADER_SIZE = 32, /* at most; unlike the stubs, it pushes */
    X86_STUB_SIZE = 16,
};

struct td_unwind_tables {
    const struct td_machine *machine;
    Elf *elf;
    Dwarf *dwarf;
    Dwarf_CFI *eh_frame, *debug_frame; /* either may be NULL */
    struct td_exidx exidx;
    TD_VEC(struct td_code_segment) segments;
    uint64_t entry, plt_vaddr, plt_size;
    struct td_dict distinct; /* its keys are rules and their instructions, which repeat a lot */
    struct td_map rule_at;
};

static struct td_reader section_content(Elf *elf, const char *name, bool big_endian,
                                        uint32_t *vaddr)
{
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(td_elf_section(elf, name, &header), NULL);
    if (!data || !data->d_buf)
        return td_reader(TD_NO_BYTES);
    *vaddr = (uint32_t)header.sh_addr;
    return (struct td_reader){.at = data->d_buf, .left = data->d_size, .big_endian = big_endian};
}

static void open_sections(struct td_unwind_tables *tables, bool big_endian)
{
    Elf *elf = tables->elf;
    GElf_Shdr header;
    tables->eh_frame = dwarf_getcfi_elf(elf);
    if (td_elf_section(elf, ".debug_frame", &header)) {
        tables->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
        tables->debug_frame = dwarf_getcfi(tables->dwarf);
    }
    if (td_elf_section(elf, ".plt", &header)) {
        tables->plt_vaddr = header.sh_addr;
        tables->plt_size = header.sh_size;
    }
    if (tables->machine == &td_arm) {
        struct td_exidx *exidx = &tables->exidx;
        exidx->index = section_content(elf, ".ARM.exidx", big_endian, &exidx->index_vaddr);
        exidx->table = section_content(elf, ".ARM.extab", big_endian, &exidx->table_vaddr);
    }
}

struct td_unwind_tables *td_unwind_tables_open(struct td_heap *heap, struct td_bytes file,
                                               const struct td_machine *machine)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)file.data, file.size);
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_machine != machine->elf_machine) {
        elf_end(elf);
        return NULL;
    }
    struct td_unwind_tables *tables = td_heap_zeroed(heap, sizeof *tables);
    *tables = (struct td_unwind_tables){.machine = machine,
                                        .elf = elf,
                                        .entry = header.e_entry,
                                        .distinct = td_dict_make(heap, 0),
                                        .rule_at = td_map_make(heap, sizeof(void *))};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            TD_VEC_PUSH(heap, &tables->segments) =
                (struct td_code_segment){segment.p_offset, segment.p_filesz, segment.p_vaddr};
    open_sections(tables, header.e_ident[EI_DATA] == ELFDATA2MSB);
    return tables;
}

void td_unwind_tables_close(struct td_unwind_tables *tables)
{
    if (!tables)
        return;
    dwarf_cfi_end(tables->eh_frame);
    dwarf_end(tables->dwarf);
    elf_end(tables->elf);
}

static const void *intern(struct td_unwind_tables *tables, const void *data, size_t size)
{
    return td_dict_key(td_dict_put(&tables->distinct, td_bytes(data, size), NULL)).data;
}

static bool read_cfi(const struct td_unwind_tables *tables, Dwarf_CFI *cfi, uint64_t vaddr,
                     struct td_unwind_rule *out)
{
    Dwarf_Frame *row = NULL;
    if (dwarf_cfi_addrframe(cfi, vaddr, &row) != 0)
        return false;
    td_rule_from_cfi(row, tables->machine, out);
    free(row);
    return true;
}

/* Only GNU ld describes the PLT, and only on x86. There, a stub pushes on its first use. */
static bool is_in_stub(const struct td_unwind_tables *tables, uint64_t vaddr)
{
    uint64_t distance = vaddr - tables->plt_vaddr;
    if (distance >= tables->plt_size)
        return false;
    return tables->machine == &td_x86_64 ? distance && distance % X86_STUB_SIZE == 0
                                         : distance >= PLT_HEADER_SIZE;
}

static bool read_exidx(struct td_unwind_tables *tables, uint64_t vaddr, struct td_unwind_rule *out)
{
    struct td_exidx_entry entry;
    if (!td_exidx_find(&tables->exidx, (uint32_t)vaddr, &entry))
        return false;
    /* The instructions hold for a function's body. At its start, nothing has been pushed. */
    out->kind = vaddr == entry.function ? TD_RULE_NO_FRAME : TD_RULE_EXIDX;
    out->instructions = td_bytes(intern(tables, entry.instructions, entry.size), entry.size);
    return true;
}

static void read_rule(struct td_unwind_tables *tables, uint64_t vaddr, struct td_unwind_rule *out)
{
    if (read_cfi(tables, tables->eh_frame, vaddr, out) ||
        read_cfi(tables, tables->debug_frame, vaddr, out))
        return;
    if (is_in_stub(tables, vaddr))
        out->kind = TD_RULE_NO_FRAME;
    else if (!read_exidx(tables, vaddr, out) && tables->entry &&
             vaddr - tables->entry < ENTRY_CODE_SIZE)
        out->kind = TD_RULE_OUTERMOST; /* musl's _start and glibc's loader do not say so */
}

const struct td_unwind_rule *td_unwind_tables_cached(const struct td_unwind_tables *tables,
                                                     uint64_t offset)
{
    const struct td_unwind_rule *const *rule = td_map_find(&tables->rule_at, offset, 0);
    return rule ? *rule : NULL;
}

const struct td_unwind_rule *td_unwind_tables_read(struct td_unwind_tables *tables, uint64_t offset)
{
    const struct td_unwind_rule **cached = td_map_put(&tables->rule_at, offset, 0);
    if (*cached)
        return *cached;
    struct td_unwind_rule rule;
    memset(&rule, 0, sizeof rule);
    TD_VEC_EACH(segment, &tables->segments) {
        if (offset - segment->offset < segment->size) {
            read_rule(tables, offset - segment->offset + segment->vaddr, &rule);
            break;
        }
    }
    size_t size = offsetof(struct td_unwind_rule, registers) + rule.count * sizeof *rule.registers;
    return *cached = intern(tables, &rule, size);
}
