/* Programs, libraries, their separate debug files, kernels and modules, through libelf. */
#include "codec/symbols/compressed.h"
#include "codec/symbols/demangle.h"
#include "codec/symbols/plt.h"
#include "codec/symbols/section.h"

struct reading {
    Elf *elf;
    GElf_Ehdr header;
    size_t module_text; /* in a kernel module, the index of the section that its map starts with */
    struct td_symbol_file *out;
};

bool td_elf_recognise(struct td_bytes file)
{
    return td_bytes_starts(file, ELFMAG);
}

static void read_notes(const struct reading *reading, struct td_bytes file, uint64_t offset,
                       uint64_t size)
{
    struct td_symbol_file *out = reading->out;
    if (!out->build_id)
        out->build_id =
            td_notes_build_id(&out->arena, td_bytes_head(td_bytes_skip(file, offset), size),
                              reading->header.e_ident[EI_DATA] == ELFDATA2MSB);
}

/* Notes the build id, and returns whether the file holds its code, as a debug file does not. */
static bool survey_sections(struct reading *reading, struct td_bytes file)
{
    bool has_code = true;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(reading->elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_NOTE)
            read_notes(reading, file, header.sh_offset, header.sh_size);
        if (!(header.sh_flags & SHF_EXECINSTR) || !header.sh_size)
            continue;
        has_code &= header.sh_type != SHT_NOBITS;
        if (reading->header.e_type == ET_REL && !reading->module_text) {
            reading->module_text = elf_ndxscn(section);
            TD_VEC_PUSH(reading->out->heap, &reading->out->segments) =
                (struct td_code_segment){.size = header.sh_size};
        }
    }
    return has_code;
}

/* A debug file keeps the segments' addresses but not their offsets. Linkers put each at the first
 * free offset that matches its address within a page, which tells them up to the first writable
 * one: how much of that is in the file is lost. */
static void read_segments(const struct reading *reading, struct td_bytes file, bool has_code)
{
    struct td_symbol_file *out = reading->out;
    uint64_t free_offset = 0;
    GElf_Phdr segment;
    for (int i = 0; i < PN_XNUM && gelf_getphdr(reading->elf, i, &segment); i++) {
        if (segment.p_type == PT_NOTE && has_code)
            read_notes(reading, file, segment.p_offset, segment.p_filesz);
        if (segment.p_type != PT_LOAD)
            continue;
        uint64_t offset =
            has_code ? segment.p_offset
                     : free_offset + (segment.p_vaddr - free_offset) % MAX(segment.p_align, 1);
        if (segment.p_flags & PF_X)
            TD_VEC_PUSH(out->heap, &out->segments) = (struct td_code_segment){
                offset, has_code ? segment.p_filesz : segment.p_memsz, segment.p_vaddr};
        segment.p_offset = offset;
        segment.p_filesz = has_code ? segment.p_filesz : segment.p_memsz;
        TD_VEC_PUSH(out->heap, &out->binary.segments) = segment;
        if (!has_code && (segment.p_flags & PF_W))
            break;
        free_offset = offset + segment.p_memsz;
    }
    out->layout = has_code ? TD_LAYOUT_EXACT : TD_LAYOUT_INFERRED;
    out->binary.has_exact_offsets = has_code;
}

/* Labels count, since hand-written assembly often has nothing else. "$x" and the like are ARM's
 * and RISC-V's marks for code and data. */
static bool names_code(const GElf_Sym *symbol, const char *name)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if (type == STT_NOTYPE)
        return *name != '$' && !g_str_has_prefix(name, ".L") &&
               GELF_ST_VISIBILITY(symbol->st_other) != STV_HIDDEN;
    return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static void add_symbol(const struct reading *reading, const GElf_Sym *symbol, const char *name)
{
    struct td_symbol_file *out = reading->out;
    GElf_Shdr section;
    td_symbol_file_note_anchor(out, td_str(name), symbol->st_value);
    if (!names_code(symbol, name) || symbol->st_shndx >= SHN_LORESERVE ||
        (reading->module_text && symbol->st_shndx != reading->module_text) ||
        !gelf_getshdr(elf_getscn(reading->elf, symbol->st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR))
        return;

    /* An odd address marks Thumb code, which starts one byte lower. */
    uint64_t vaddr = symbol->st_value & (reading->header.e_machine == EM_ARM ? ~1ULL : ~0ULL);
    unsigned binding = GELF_ST_BIND(symbol->st_info);
    struct td_symbol function = {.vaddr = (int64_t)vaddr,
                                 .size = symbol->st_size,
                                 .room = section.sh_addr + section.sh_size - vaddr,
                                 .strength = (binding != STB_WEAK) + (binding == STB_GLOBAL),
                                 .position = out->functions.count};
    if (vaddr - section.sh_addr >= section.sh_size)
        return;
    function.name = td_demangle(&out->arena, name);
    TD_VEC_PUSH(out->heap, &out->functions) = function;
}

static void read_table(const struct reading *reading, const char *section_name)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(td_elf_section(reading->elf, section_name, &header), NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(reading->elf, header.sh_link, symbol.st_name);
        if (name && *name && !td_heap_exceeded(reading->out->heap, 0))
            add_symbol(reading, &symbol, name);
    }
    reading->out->source = section_name + 1;
}

/* MiniDebugInfo: a compressed ELF file with the functions that .dynsym lacks. */
static bool read_debugdata(const struct reading *reading, struct td_bytes file,
                           struct td_error *err)
{
    GElf_Shdr header;
    if (!td_elf_section(reading->elf, ".gnu_debugdata", &header) || header.sh_type == SHT_NOBITS)
        return true;
    struct td_bytes content;
    if (!td_xz_expand(td_bytes_head(td_bytes_skip(file, header.sh_offset), header.sh_size),
                      reading->out->heap, &content, err))
        return td_fail_within(err, "section .gnu_debugdata");
    g_autoptr(Elf) elf = elf_memory((char *)content.data, content.size);
    struct reading inner = {.elf = elf, .out = reading->out};
    if (!elf || !gelf_getehdr(elf, &inner.header))
        return td_fail(err, TD_E_MALFORMED, "its section .gnu_debugdata holds no ELF file");
    read_table(&inner, ".symtab");
    reading->out->source = "gnu_debugdata";
    return true;
}

static void read_functions(const struct reading *reading, struct td_bytes file)
{
    read_table(reading, ".symtab");
    if (reading->out->functions.count)
        return;
    read_table(reading, ".dynsym");
    read_debugdata(reading, file, &reading->out->damage);
}

static bool read_binary(struct reading *reading, struct td_bytes file,
                        const struct td_limits *limits, struct td_error *err)
{
    if (!reading->elf || !gelf_getehdr(reading->elf, &reading->header))
        return td_fail(err, TD_E_MALFORMED, "its ELF header is broken: %s", elf_errmsg(-1));
    uint64_t sections_size = (uint64_t)reading->header.e_shnum * reading->header.e_shentsize;
    if (td_bytes_skip(file, reading->header.e_shoff).size < sections_size)
        return td_fail(err, TD_E_TRUNCATED, "it ends at byte %zu, before its section table does",
                       file.size);

    read_segments(reading, file, survey_sections(reading, file));
    reading->out->binary.header = reading->header;
    /* A module's DWARF means nothing until it is relocated. */
    if (!reading->module_text)
        td_binary_read_sections(&reading->out->binary, reading->elf, file, limits,
                                &reading->out->damage);
    return true;
}

bool td_elf_read_binary(struct td_bytes file, const struct td_limits *limits,
                        struct td_symbol_file *out, struct td_error *err)
{
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_memory((char *)file.data, file.size);
    return read_binary(&(struct reading){.elf = elf, .out = out}, file, limits, err) &&
           (out->damage.code == TD_OK || td_fail(err, out->damage.code, "%s", out->damage.message));
}

bool td_elf_read(struct td_bytes file, const struct td_limits *limits, struct td_symbol_file *out,
                 struct td_error *err)
{
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_memory((char *)file.data, file.size);
    struct reading reading = {.elf = elf, .out = out};
    if (!read_binary(&reading, file, limits, err))
        return false;
    read_functions(&reading, file);
    td_symbols_settle(&out->functions);
    if (out->layout == TD_LAYOUT_EXACT)
        td_plt_read(elf, reading.header.e_machine, out);
    return td_symbol_file_fits(out, err);
}
