#include "codec/symbols/binary.h"

#include "base/reader.h"
#include "codec/symbols/compressed.h"
#include "codec/symbols/section.h"
#include "codec/symbols/symbol_file.h"

#include <glib.h>
#include <inttypes.h>

enum {
    MAX_BUILD_ID_DIGITS = 128,
    FREE_EXPANSION = 64 << 20,
    ALIGNMENT = 8,
    OWN_SECTIONS = 3, /* the null one, the names and the note */
};

/* libdw opens whatever path a .gnu_debugaltlink gives, so a part has it under another name. */
static const char alt_link[] = ".tracedock.altlink";

static const struct kind {
    const char *name;
    enum td_binary_part part;
    uint32_t type;
    const char *original_name; /* if it differs */
} kinds[] = {
    {".eh_frame", TD_UNWIND_PART, SHT_PROGBITS, NULL},
    {".eh_frame_hdr", TD_UNWIND_PART, SHT_PROGBITS, NULL},
    {".debug_frame", TD_UNWIND_PART, SHT_PROGBITS, NULL},
    {".ARM.exidx", TD_UNWIND_PART, SHT_ARM_EXIDX, NULL},
    {".ARM.extab", TD_UNWIND_PART, SHT_PROGBITS, NULL},
    {".plt", TD_UNWIND_PART, SHT_PROGBITS, NULL}, /* most linkers give its stubs no rules */
    {".debug_info", TD_DEBUG_PART, SHT_PROGBITS, NULL},
    {".debug_abbrev", TD_DEBUG_PART, SHT_PROGBITS, NULL},
    {".debug_line", TD_DEBUG_PART, SHT_PROGBITS, NULL},
    {".debug_line_str", TD_DEBUG_PART, SHT_PROGBITS, NULL},
    {".debug_str", TD_DEBUG_PART, SHT_PROGBITS, NULL},
    {".debug_str_offsets", TD_DEBUG_PART, SHT_PROGBITS, NULL},
    {".debug_addr", TD_DEBUG_PART, SHT_PROGBITS, NULL},
    {".debug_ranges", TD_DEBUG_PART, SHT_PROGBITS, NULL},
    {".debug_rnglists", TD_DEBUG_PART, SHT_PROGBITS, NULL},
    {".debug_aranges", TD_DEBUG_PART, SHT_PROGBITS, NULL},
    {alt_link, TD_DEBUG_PART, SHT_PROGBITS, ".gnu_debugaltlink"},
};
G_STATIC_ASSERT(G_N_ELEMENTS(kinds) == TD_SECTION_KINDS);

static bool is_wide(const struct td_binary *binary)
{
    return binary->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static bool is_big_endian(const struct td_binary *binary)
{
    return binary->header.e_ident[EI_DATA] == ELFDATA2MSB;
}

/* Reading. */

/* An Elf32_Chdr or Elf64_Chdr. */
static void read_compression_header(const struct td_binary *binary, struct td_reader *in,
                                    struct td_section *section)
{
    in->big_endian = is_big_endian(binary);
    section->compression = td_read_u32(in);
    td_read_bytes(in, is_wide(binary) ? 4 : 0);
    section->size = is_wide(binary) ? td_read_u64(in) : td_read_u32(in);
    td_read_bytes(in, is_wide(binary) ? 8 : 4);
}

/* The older form, of sections named .zdebug_*. */
static void read_gnu_header(struct td_reader *in, struct td_section *section)
{
    in->big_endian = true;
    in->failed |= !td_bytes_is(td_read_bytes(in, 4), "ZLIB");
    section->compression = ELFCOMPRESS_ZLIB;
    section->size = td_read_u64(in);
}

static bool read_section(const struct td_binary *binary, Elf *elf, struct td_bytes file,
                         const struct kind *kind, struct td_section *section, struct td_error *err)
{
    GElf_Shdr header;
    g_autofree char *gnu_name = g_strconcat(".z", kind->name + 1, NULL);
    bool is_plain = td_elf_section(elf, kind->name, &header) ||
                    (kind->original_name && td_elf_section(elf, kind->original_name, &header));
    if ((!is_plain && !td_elf_section(elf, gnu_name, &header)) || header.sh_type == SHT_NOBITS ||
        !header.sh_size)
        return true;

    struct td_reader in =
        td_reader(td_bytes_head(td_bytes_skip(file, header.sh_offset), header.sh_size));
    if (in.left < header.sh_size)
        return td_fail(err, TD_E_TRUNCATED, "it ends at byte %zu, before its section %s does",
                       file.size, kind->name);
    *section = (struct td_section){.address = header.sh_addr, .size = header.sh_size};
    if (!is_plain)
        read_gnu_header(&in, section);
    else if (header.sh_flags & SHF_COMPRESSED)
        read_compression_header(binary, &in, section);
    section->bytes = td_read_bytes(&in, in.left);
    return (!in.failed && (section->compression || section->size == section->bytes.size)) ||
           td_fail(err, TD_E_MALFORMED, "its section %s has a broken compression header",
                   kind->name);
}

static struct td_section *section_named(struct td_binary *binary, const char *name)
{
    size_t kind = 0;
    while (!g_str_equal(kinds[kind].name, name))
        kind++;
    return &binary->sections[kind];
}

/* dwz's shared file may hold nothing but strings, and libdw then refuses to open it. */
static void stand_in_for_lines(struct td_binary *binary)
{
    static const uint8_t no_program[4];
    struct td_section *lines = section_named(binary, ".debug_line");
    if (section_named(binary, ".debug_str")->size && !section_named(binary, ".debug_info")->size &&
        !lines->size)
        *lines = (struct td_section){.bytes = td_bytes(no_program, sizeof no_program),
                                     .size = sizeof no_program};
}

/* The sections for unwinding are independent, while those of DWARF point into each other. */
static void drop_damaged(struct td_binary *binary, const bool is_damaged[TD_SECTION_KINDS])
{
    bool dwarf_is_damaged = false;
    for (size_t i = 0; i < TD_SECTION_KINDS; i++)
        dwarf_is_damaged |= is_damaged[i] && kinds[i].part == TD_DEBUG_PART;
    for (size_t i = 0; i < TD_SECTION_KINDS; i++)
        if (is_damaged[i] || (dwarf_is_damaged && kinds[i].part == TD_DEBUG_PART))
            binary->sections[i] = (struct td_section){0};
}

bool td_binary_read_sections(struct td_binary *binary, Elf *elf, struct td_bytes file,
                             const struct td_limits *limits, struct td_error *err)
{
    uint64_t room = 0;
    if (__builtin_mul_overflow(file.size, limits->max_expansion, &room) || room > INT64_MAX / 2)
        room = INT64_MAX / 2;
    room = MIN(room + FREE_EXPANSION, is_wide(binary) ? INT64_MAX : UINT32_MAX - FREE_EXPANSION);
    bool is_damaged[TD_SECTION_KINDS], ok = true;
    for (size_t i = 0; i < TD_SECTION_KINDS; i++) {
        struct td_section *section = &binary->sections[i];
        is_damaged[i] = !read_section(binary, elf, file, &kinds[i], section, err);
        if (!is_damaged[i] && section->size > room) {
            is_damaged[i] = true;
            td_fail(err, TD_E_TOO_LARGE,
                    "its section %s claims %" PRIu64 " bytes, in a file of %zu", kinds[i].name,
                    section->size, file.size);
        }
        room -= is_damaged[i] ? 0 : section->size;
        ok &= !is_damaged[i];
    }
    drop_damaged(binary, is_damaged);
    stand_in_for_lines(binary);
    return ok;
}

static bool discard(G_GNUC_UNUSED void *context, G_GNUC_UNUSED struct td_bytes bytes,
                    G_GNUC_UNUSED struct td_error *err)
{
    return true;
}

bool td_binary_check_compression(struct td_binary *binary, struct td_error *err)
{
    bool is_damaged[TD_SECTION_KINDS], ok = true;
    for (size_t i = 0; i < TD_SECTION_KINDS; i++) {
        is_damaged[i] =
            !td_section_expand(&binary->sections[i], (struct td_binary_sink){discard, NULL}, err);
        if (is_damaged[i])
            ok = td_fail_within(err, "section %s", kinds[i].name);
    }
    drop_damaged(binary, is_damaged);
    return ok;
}

uint64_t td_binary_size(const struct td_binary *binary, enum td_binary_part part)
{
    uint64_t size = 0;
    for (size_t i = 0; i < TD_SECTION_KINDS; i++)
        size += kinds[i].part == part ? binary->sections[i].size : 0;
    return size;
}

bool td_binary_has(const struct td_binary *binary, enum td_binary_part part)
{
    return td_binary_size(binary, part) ||
           (part == TD_UNWIND_PART && binary->has_exact_offsets && binary->segments.count);
}

bool td_binary_complete(struct td_binary *binary, const struct td_binary *other)
{
    bool gained = other->has_exact_offsets && other->segments.count && !binary->has_exact_offsets;
    if (gained) {
        binary->segments = other->segments;
        binary->has_exact_offsets = true;
    }
    for (size_t i = 0; i < TD_SECTION_KINDS; i++) {
        if (kinds[i].part == TD_UNWIND_PART && other->sections[i].size > binary->sections[i].size) {
            binary->sections[i] = other->sections[i];
            gained = true;
        }
    }
    return gained;
}

struct td_bytes td_binary_alt_id(struct td_bytes debug_part, struct td_arena *arena)
{
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_memory((char *)debug_part.data, debug_part.size);
    GElf_Shdr header;
    if (!elf || !td_elf_section(elf, alt_link, &header))
        return TD_NO_BYTES;
    struct td_bytes link =
        td_bytes_head(td_bytes_skip(debug_part, header.sh_offset), header.sh_size);
    struct td_bytes id = td_bytes_skip(link, td_bytes_until_nul(link).size + 1); /* after a path */
    return id.size && id.size <= MAX_BUILD_ID_DIGITS / 2 ? td_str(td_hex_id(arena, id))
                                                         : TD_NO_BYTES;
}

bool td_is_hex_id(struct td_bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!g_ascii_isxdigit(text.data[i]))
            return false;
    return text.size && text.size <= MAX_BUILD_ID_DIGITS;
}

/* Writing. libelf would need every section in memory, and a file to seek in. A part is its header,
 * the two tables, the sections' names, the note and then the sections. */

struct head {
    const struct td_binary *binary;
    GString *bytes;
    unsigned word; /* the size of an address */
};

static uint64_t aligned(uint64_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static void put(const struct head *head, unsigned width, uint64_t value)
{
    for (unsigned i = 0; i < width; i++)
        g_string_append_c(head->bytes,
                          (char)(value >> 8 * (is_big_endian(head->binary) ? width - 1 - i : i)));
}

static void pad(GString *bytes)
{
    while (bytes->len % ALIGNMENT)
        g_string_append_c(bytes, '\0');
}

static void put_segment(const struct head *head, const Elf64_Phdr *segment)
{
    put(head, 4, segment->p_type);
    put(head, is_wide(head->binary) ? 4 : 0, segment->p_flags);
    const uint64_t words[] = {segment->p_offset, segment->p_vaddr, segment->p_paddr,
                              segment->p_filesz, segment->p_memsz};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        put(head, head->word, words[i]);
    put(head, is_wide(head->binary) ? 0 : 4, segment->p_flags);
    put(head, head->word, segment->p_align);
}

static void put_section(const struct head *head, const Elf64_Shdr *section)
{
    put(head, 4, section->sh_name);
    put(head, 4, section->sh_type);
    const uint64_t words[] = {section->sh_flags, section->sh_addr, section->sh_offset,
                              section->sh_size};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        put(head, head->word, words[i]);
    put(head, 8, 0); /* link and info */
    put(head, head->word, section->sh_addralign);
    put(head, head->word, 0);
}

/* Returns where the tables end. */
static uint64_t put_header(const struct head *head, size_t segments, size_t sections)
{
    const Elf64_Ehdr *header = &head->binary->header;
    bool wide = is_wide(head->binary);
    size_t own_size = wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    size_t segment_size = wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    size_t section_size = wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    g_string_append_len(head->bytes, (const char *)header->e_ident, EI_NIDENT);
    put(head, 2, header->e_type);
    put(head, 2, header->e_machine);
    put(head, 4, EV_CURRENT);
    put(head, head->word, header->e_entry);
    put(head, head->word, segments ? own_size : 0);
    put(head, head->word, own_size + segments * segment_size);
    put(head, 4, header->e_flags);
    const size_t halves[] = {own_size, segment_size, segments, section_size, sections, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(halves); i++)
        put(head, 2, halves[i]);
    return own_size + segments * segment_size + sections * section_size;
}

static void put_note(const struct head *head, const char *build_id)
{
    put(head, 4, sizeof ELF_NOTE_GNU);
    put(head, 4, strlen(build_id) / 2);
    put(head, 4, NT_GNU_BUILD_ID);
    g_string_append_len(head->bytes, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU);
    for (const char *at = build_id; at[0] && at[1]; at += 2)
        put(head, 1, (unsigned)(g_ascii_xdigit_value(at[0]) * 16 + g_ascii_xdigit_value(at[1])));
}

static Elf64_Shdr name_section(GString *names, const char *name, uint32_t type, uint64_t size)
{
    Elf64_Shdr section = {
        .sh_name = (uint32_t)names->len, .sh_type = type, .sh_size = size, .sh_addralign = 1};
    g_string_append_len(names, name, (gssize)strlen(name) + 1);
    return section;
}

static bool is_in(const struct td_binary *binary, size_t kind, enum td_binary_part part)
{
    return kinds[kind].part == part && binary->sections[kind].size;
}

static void put_head(const struct head *head, const char *build_id, enum td_binary_part part)
{
    const struct td_binary *binary = head->binary;
    g_autoptr(GString) names = g_string_new_len("", 1);
    size_t note_size =
        sizeof(Elf32_Nhdr) + sizeof ELF_NOTE_GNU + (strlen(build_id) / 2 + 3) / 4 * 4;
    Elf64_Shdr sections[OWN_SECTIONS + TD_SECTION_KINDS] = {0};
    sections[1] = name_section(names, ".shstrtab", SHT_STRTAB, 0);
    sections[2] = name_section(names, ".note.gnu.build-id", SHT_NOTE, note_size);
    size_t count = OWN_SECTIONS;
    for (size_t i = 0; i < TD_SECTION_KINDS; i++) {
        if (!is_in(binary, i, part))
            continue;
        sections[count] =
            name_section(names, kinds[i].name, kinds[i].type, binary->sections[i].size);
        sections[count].sh_addr = binary->sections[i].address;
        sections[count++].sh_flags = binary->sections[i].address ? SHF_ALLOC : 0;
    }
    sections[1].sh_size = names->len;

    size_t segments = MIN(binary->segments.count, PN_XNUM - 1);
    uint64_t offset = put_header(head, segments, count);
    for (size_t i = 0; i < segments; i++)
        put_segment(head, &binary->segments.items[i]);
    for (size_t i = 0; i < count; i++) {
        sections[i].sh_offset = i ? aligned(offset) : 0;
        offset = aligned(offset) + sections[i].sh_size;
        put_section(head, &sections[i]);
    }
    pad(head->bytes);
    g_string_append_len(head->bytes, names->str, (gssize)names->len);
    pad(head->bytes);
    put_note(head, build_id);
    pad(head->bytes);
}

bool td_binary_write(const struct td_binary *binary, const char *build_id, enum td_binary_part part,
                     struct td_binary_sink sink, struct td_error *err)
{
    static const uint8_t zeros[ALIGNMENT];
    g_autoptr(GString) bytes = g_string_new(NULL);
    put_head(&(struct head){binary, bytes, is_wide(binary) ? 8 : 4}, build_id, part);
    if (!sink.write(sink.context, td_bytes(bytes->str, bytes->len), err))
        return false;
    for (size_t i = 0; i < TD_SECTION_KINDS; i++) {
        const struct td_section *section = &binary->sections[i];
        if (is_in(binary, i, part) &&
            !(td_section_expand(section, sink, err) &&
              sink.write(sink.context, td_bytes(zeros, aligned(section->size) - section->size),
                         err)))
            return td_fail_within(err, "section %s", kinds[i].name);
    }
    return true;
}
