#include "codec/symbols/lines/debug_info.h"

#include "base/reader.h"
#include "codec/core/table.h"
#include "codec/symbols/lines/function_name.h"
#include "codec/symbols/section.h"

#include <dwarf.h>
#include <glib.h>

/* libdw allocates outside any budget, so its line tables are estimated. It keeps this much for a
 * row, and twice as much more while it sorts. A row can take a single byte in the file. */
enum {
    ROW_SIZE = 64,
    PEAK_ROW_SIZE = 3 * ROW_SIZE,
    ENOUGH_UNITS_SIZE = 128 << 20,
};

struct debug_file {
    Elf *elf;
    Dwarf *dwarf;
};

struct td_debug_info {
    struct td_heap *heap;   /* its own, so that running out does not fail the job */
    uint64_t elsewhere;     /* bytes in libdw and on the arena, which count against that heap */
    uint64_t room_at_first; /* before any unit was read */
    struct td_arena *arena;
    struct debug_file file, alternate;
    struct td_reader line_programs;
    struct td_units units;
    struct td_map has_table; /* unit -> uint64_t, 1 if its line table was read */
    struct td_map texts;     /* where a function's entry or a file's name is -> struct td_bytes */
};

/* libdw would unpack a compressed section whatever its size, and follow a link to a file on this
 * machine. */
static bool is_readable(Elf *elf)
{
    GElf_Shdr section;
    size_t names = 0;
    if (elf_getshdrstrndx(elf, &names))
        return false;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at));) {
        const char *name =
            gelf_getshdr(at, &section) ? elf_strptr(elf, names, section.sh_name) : NULL;
        if (!name || (section.sh_flags & SHF_COMPRESSED) || g_str_has_prefix(name, ".zdebug") ||
            g_str_equal(name, ".gnu_debugaltlink") || g_str_equal(name, ".debug_sup"))
            return false;
    }
    return true;
}

static bool open_file(struct debug_file *file, struct td_bytes bytes)
{
    elf_version(EV_CURRENT);
    file->elf = elf_memory((char *)bytes.data, bytes.size);
    if (is_readable(file->elf))
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file->dwarf != NULL;
}

/* A kernel module's addresses mean nothing until it is loaded. */
static bool is_linked(Elf *elf)
{
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_type != ET_REL;
}

static void close_file(const struct debug_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
}

static struct td_reader line_programs(Elf *elf)
{
    GElf_Shdr header;
    const Elf_Data *data = elf_getdata(td_elf_section(elf, ".debug_line", &header), NULL);
    struct td_reader in =
        td_reader(data && data->d_buf ? td_bytes(data->d_buf, data->d_size) : TD_NO_BYTES);
    in.big_endian = elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB;
    return in;
}

struct td_debug_info *td_debug_info_open(struct td_bytes elf, struct td_bytes alternate,
                                         struct td_arena *arena)
{
    struct td_heap *heap = td_heap_new(td_heap_left(arena->heap) / 2);
    struct td_debug_info *info = td_heap_zeroed(heap, sizeof *info);
    *info = (struct td_debug_info){.heap = heap,
                                   .arena = arena,
                                   .has_table = td_map_make(heap, sizeof(uint64_t)),
                                   .texts = td_map_make(heap, sizeof(struct td_bytes))};
    if (!open_file(&info->file, elf) || !is_linked(info->file.elf) ||
        (alternate.data && !open_file(&info->alternate, alternate))) {
        td_debug_info_close(info);
        return NULL;
    }
    if (alternate.data)
        dwarf_setalt(info->file.dwarf, info->alternate.dwarf);
    info->line_programs = line_programs(info->file.elf);
    info->units = td_units_make(heap, info->file.dwarf, elf.size);
    info->room_at_first = td_heap_left(heap);
    return info;
}

void td_debug_info_close(struct td_debug_info *info)
{
    if (!info)
        return;
    close_file(&info->file);
    close_file(&info->alternate);
    td_heap_free(info->heap);
}

uint32_t td_debug_info_unit(const struct td_debug_info *info, uint64_t vaddr)
{
    return td_unit_number(&info->units, vaddr);
}

static bool has_room(const struct td_debug_info *info, uint64_t size)
{
    return !td_heap_exceeded(info->heap, info->elsewhere + size);
}

bool td_debug_info_is_full(const struct td_debug_info *info)
{
    uint64_t taken = info->room_at_first - td_heap_left(info->heap) + info->elsewhere;
    return info->room_at_first && taken > MIN(ENOUGH_UNITS_SIZE, info->room_at_first / 2);
}

static uint64_t line_program_size(const struct td_debug_info *info, struct td_unit *unit)
{
    struct td_reader in = info->line_programs;
    td_read_bytes(&in, td_die_number(&unit->die, DW_AT_stmt_list));
    uint64_t size = td_read_u32(&in);
    if (size == UINT32_MAX) /* 64-bit DWARF */
        size = td_read_u64(&in);
    return MIN(size, in.left);
}

static bool read_line_table(struct td_debug_info *info, struct td_unit *unit)
{
    uint64_t *is_read = td_map_put(&info->has_table, (uintptr_t)unit, 0);
    Dwarf_Lines *rows = NULL;
    size_t count = 0;
    if (!*is_read && has_room(info, line_program_size(info, unit) * PEAK_ROW_SIZE))
        *is_read = dwarf_getsrclines(&unit->die, &rows, &count) == 0;
    info->elsewhere += count * ROW_SIZE;
    return *is_read;
}

static struct td_bytes keep(struct td_debug_info *info, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, TD_MAX_TEXT));
    info->elsewhere += strlen(valid);
    return td_arena_copy(info->arena, td_str(valid));
}

/* libdw leaves a path relative if its folder is. */
static struct td_bytes full_path(struct td_debug_info *info, struct td_unit *unit, const char *path)
{
    if (!path || g_str_equal(path, "???"))
        return TD_NO_BYTES;
    struct td_bytes *known = td_map_put(&info->texts, (uintptr_t)path, (uintptr_t)unit);
    if (!known->data) {
        Dwarf_Attribute attribute;
        const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
        bool is_below = folder && *folder == '/' && *path != '/';
        g_autofree char *full = g_build_filename(is_below ? folder : "", path, NULL);
        *known = keep(info, full);
    }
    return *known;
}

/* The copies of an inlined function share the entry that they came from, and so its name. */
static struct td_bytes function_name(struct td_debug_info *info, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &attribute), &origin))
        origin = *function;
    struct td_bytes *known = td_map_put(&info->texts, (uintptr_t)origin.addr, 0);
    if (!known->data) {
        g_autofree char *name = td_function_name(&info->units, function);
        *known = keep(info, name);
    }
    return *known;
}

static struct td_line call_site(struct td_debug_info *info, struct td_unit *unit,
                                Dwarf_Die *inlined)
{
    Dwarf_Files *files = NULL;
    const char *path = NULL;
    if (dwarf_hasattr(inlined, DW_AT_call_file) && !dwarf_getsrcfiles(&unit->die, &files, NULL))
        path = dwarf_filesrc(files, td_die_number(inlined, DW_AT_call_file), NULL, NULL);
    Dwarf_Word line = td_die_number(inlined, DW_AT_call_line);
    return (struct td_line){.file = full_path(info, unit, path),
                            .line = line <= INT32_MAX ? (int64_t)line : 0};
}

static struct td_line line_at(struct td_debug_info *info, struct td_unit *unit, uint64_t vaddr)
{
    Dwarf_Line *row = vaddr < unit->dropped_end ? NULL : dwarf_getsrc_die(&unit->die, vaddr);
    int line = 0;
    if (dwarf_lineno(row, &line))
        return (struct td_line){0};
    return (struct td_line){.file = full_path(info, unit, dwarf_linesrc(row, NULL, NULL)),
                            .line = MAX(line, 0)};
}

size_t td_debug_info_lines(struct td_debug_info *info, uint64_t vaddr, struct td_bytes symbol,
                           const struct td_line **out)
{
    struct td_unit *unit = has_room(info, 0) ? td_unit_at(&info->units, vaddr) : NULL;
    if (!unit || !read_line_table(info, unit))
        return 0;
    Dwarf_Die *functions[TD_MAX_DIE_DEPTH];
    size_t count = td_unit_functions(unit, vaddr, functions);
    count = MAX(count, 1); /* assembly has lines but no functions */
    struct td_line *found = td_arena_alloc(info->arena, count * sizeof *found);
    info->elsewhere += count * sizeof *found;
    for (size_t i = 0; i < count; i++) {
        found[i] =
            i + 1 < count ? call_site(info, unit, functions[i + 1]) : line_at(info, unit, vaddr);
        found[i].function = i ? function_name(info, functions[i]) : symbol;
        if (!found[i].function.size || !has_room(info, 0))
            return 0;
    }
    *out = found;
    return count;
}
