#include "codec/formats/perf/maps.h"

#include "codec/formats/perf/jit.h"
#include "codec/metrics/jit_names.h"
#include "codec/model/stacks/stacks.h"

#include <fnmatch.h>
#include <glib.h>

enum {
    MISC_MMAP_DATA = 0x2000,
    MISC_MMAP_BUILD_ID = 0x4000,
    PROT_EXECUTABLE = 4,
    PROT_JIT = 0x4000, /* simpleperf's mark on code whose symbols have run-time addresses */
    MAX_BUILD_ID = 20,
};

/* The first match decides; any other path is an ELF file's. */
static const struct {
    const char *pattern;
    enum td_perf_addressing addressing;
} rules[] = {
    {"\\[kernel.kallsyms]", TD_PERF_BY_IP},
    /* HongMeng's kernel services, whose modules are named *.ko too */
    {"sysmgr.elf", TD_PERF_BY_IP},
    {"/lib/libdh-linux.so", TD_PERF_BY_IP},
    {"/liblinux/*", TD_PERF_BY_IP},
    /* Linux's modules */
    {"*.ko", TD_PERF_BY_MAP_START},
    /* ArkTS */
    {"*.hap", TD_PERF_BY_EXACT_IP},
    {"*.hsp", TD_PERF_BY_EXACT_IP},
    {"*.hqf", TD_PERF_BY_EXACT_IP},
    {"*.abc", TD_PERF_BY_EXACT_IP},
    {"\\[anon:ArkTS Code*", TD_PERF_BY_EXACT_IP},
    /* V8 */
    {"\\[anon:JSVM_JIT*", TD_PERF_BY_EXACT_IP},
    {"\\[anon:v8*", TD_PERF_BY_EXACT_IP},
    {"\\[anon:JS_V8*", TD_PERF_BY_EXACT_IP},
    /* Several libraries merged into one file */
    {"*libadlt*.so", TD_PERF_BY_LIBRARY_START},
};

struct mmap_record {
    int32_t pid;
    uint64_t start, size, offset;
    bool executable, is_jit;
    char build_id[2 * MAX_BUILD_ID + 1]; /* hex text, or empty */
    struct td_bytes path;
};

static enum td_perf_addressing addressing_of(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (fnmatch(rules[i].pattern, path, 0) == 0)
            return rules[i].addressing;
    return TD_PERF_BY_ELF_VADDR;
}

static const struct td_perf_binary *binary_of(struct td_perf_maps *maps, struct td_bytes path,
                                              const char *build_id)
{
    if (!*build_id)
        build_id = td_perf_build_id_of(&maps->symbols->build_ids, path);
    g_autofree char *key = g_strdup_printf("%s %.*s", build_id, TD_BYTES_ARG(path));
    bool added = false;
    struct td_perf_binary *binary = td_dict_put(&maps->binaries, td_str(key), &added);
    if (!added)
        return binary;

    struct td_bytes folder;
    td_bytes_split(td_dict_key(binary), " ", &binary->build_id, &binary->path);
    if (!td_bytes_split_last(binary->path, '/', &folder, &binary->basename))
        binary->basename = binary->path;
    binary->addressing = addressing_of(key + binary->build_id.size + 1);
    binary->symbols = td_perf_symbol_file(maps->symbols, path, binary->build_id);
    binary->is_anonymous =
        td_is_anonymous_memory(path) && !(binary->symbols && binary->symbols->symbol_count);
    if (!binary->build_id.size && binary->symbols)
        binary->build_id = binary->symbols->build_id;
    if (!binary->build_id.size)
        binary->build_id = TD_NO_BYTES;
    return binary;
}

void td_perf_maps_init(struct td_perf_maps *maps, struct td_heap *heap,
                       const struct td_perf_header *header, const struct td_perf_symbols *symbols)
{
    *maps = (struct td_perf_maps){
        .symbols = symbols,
        .dialect = header->dialect,
        .services = td_hiperf_services(header),
        .pool = {.arena = td_arena_make(heap)},
        .binaries = td_dict_make(heap, sizeof(struct td_perf_binary)),
        .processes = td_dict_make(heap, sizeof(struct td_space)),
        .library_starts = td_map_make(heap, sizeof(uint64_t)),
    };
    maps->kernel.binary = binary_of(maps, td_str(TD_KERNEL_PATH), "");
}

struct td_space *td_perf_maps_process(struct td_perf_maps *maps, int32_t pid)
{
    return td_dict_put(&maps->processes, td_bytes(&pid, sizeof pid), NULL);
}

static void read_build_id(struct td_reader in, char *hex)
{
    size_t size = td_read_u8(&in);
    td_read_bytes(&in, 3);
    for (size_t i = 0; i < MIN(size, MAX_BUILD_ID); i++)
        g_snprintf(hex + 2 * i, 3, "%02x", td_read_u8(&in));
}

static struct mmap_record read_mmap(struct td_perf_record *record)
{
    struct td_reader *in = &record->body;
    struct mmap_record map = {.executable = !(record->misc & MISC_MMAP_DATA)};
    map.pid = (int32_t)td_read_u32(in);
    td_read_u32(in); /* tid */
    map.start = td_read_u64(in);
    map.size = td_read_u64(in);
    map.offset = td_read_u64(in);
    if (record->type == TD_PERF_MMAP2) {
        struct td_reader identity = td_read_part(in, 24); /* or a device and an inode */
        if (record->misc & MISC_MMAP_BUILD_ID)
            read_build_id(identity, map.build_id);
        uint32_t protection = td_read_u32(in);
        map.executable = protection & PROT_EXECUTABLE;
        map.is_jit = protection & PROT_JIT;
        td_read_u32(in); /* flags */
    }
    map.path = td_bytes_until_nul(td_reader_rest(in));
    return map;
}

/* Where a merged library begins: at its first map of offset 0 that holds no code. */
static const uint64_t *library_start(struct td_perf_maps *maps, const struct mmap_record *map,
                                     const struct td_perf_binary *binary)
{
    uint64_t pid = (uint32_t)map->pid, id = td_dict_id(binary);
    uint64_t *start = td_map_find(&maps->library_starts, pid, id);
    if (!start && !map->executable && map->offset == 0) {
        start = td_map_put(&maps->library_starts, pid, id);
        *start = map->start;
    }
    return start;
}

static const struct td_perf_mapping *new_mapping(struct td_perf_maps *maps,
                                                 const struct mmap_record *map,
                                                 const struct td_perf_binary *binary)
{
    struct td_perf_mapping *mapping = TD_ARENA_NEW(&maps->pool.arena, struct td_perf_mapping);
    mapping->binary = binary;
    mapping->executable = map->executable || maps->dialect == TD_PERF_HIPERF;
    mapping->to_offset = map->offset - map->start;
    uint64_t to_elf = mapping->to_offset + (binary->symbols ? binary->symbols->offset_to_vaddr : 0);

    /* Some versions of hiperf leave stray bytes in a map's protection. */
    if (map->is_jit && maps->dialect != TD_PERF_HIPERF)
        return mapping;
    if (binary->symbols && binary->symbols->origin != TD_PERF_FROM_FILE) {
        if (binary->symbols->origin == TD_PERF_FROM_MAP)
            mapping->to_vaddr = binary->symbols->offset_to_vaddr - map->start;
        return mapping;
    }
    switch (binary->addressing) {
    case TD_PERF_BY_ELF_VADDR:
        mapping->to_vaddr = to_elf;
        break;
    case TD_PERF_BY_IP:
    case TD_PERF_BY_EXACT_IP:
        break;
    case TD_PERF_BY_MAP_START:
        mapping->to_vaddr = -map->start;
        break;
    case TD_PERF_BY_LIBRARY_START: {
        const uint64_t *start = library_start(maps, map, binary);
        mapping->to_vaddr = start ? -*start : to_elf;
        break;
    }
    }
    return mapping;
}

/* False for "[stack]", "[anon:libc_malloc]" and the like. Only hiperf needs its names judged: the
 * others say which maps are executable, and a path of theirs may hold a colon. */
static bool holds_code(const struct td_perf_maps *maps, const struct mmap_record *map,
                       const struct td_perf_binary *binary)
{
    struct td_bytes path = binary->path;
    if (maps->dialect != TD_PERF_HIPERF && map->executable && path.size)
        return true;
    if (binary->symbols || binary->addressing != TD_PERF_BY_ELF_VADDR ||
        td_bytes_is(path, "[vdso]") || td_bytes_is(path, "[shmm]"))
        return true;
    return path.size && !td_bytes_starts(path, "[") && !td_bytes_contains(path, ":");
}

/* The ranges that devices give for the kernel itself mean nothing. And a module that is named
 * without a path has its symbols among the kernel's, though hiperf may list it with none.
 * Linux perf writes "[ext4]" where it finds no file, and still gives that module's build id. */
static bool is_own_module(const struct td_perf_maps *maps, const struct td_perf_binary *binary)
{
    bool in_brackets = maps->dialect == TD_PERF_LINUX && td_bytes_starts(binary->path, "[");
    return !td_bytes_starts(binary->path, TD_KERNEL_PATH) &&
           (in_brackets || (binary->symbols && binary->symbols->symbol_count) ||
            td_bytes_contains(binary->path, "/"));
}

/* Linux names the kernel's map after a symbol, and gives that symbol's address as the offset. */
static void note_kernel(struct td_perf_maps *maps, const struct mmap_record *map)
{
    bool from_text = td_bytes_is(map->path, TD_KERNEL_PATH "_text");
    if (!from_text && !td_bytes_is(map->path, TD_KERNEL_PATH "_stext"))
        return;
    maps->kernel_anchor = from_text ? TD_FROM_TEXT : TD_FROM_STEXT;
    maps->kernel_anchor_address = map->offset;
    maps->kernel.binary = binary_of(maps, td_str(TD_KERNEL_PATH), map->build_id);
}

void td_perf_maps_mmap(struct td_perf_maps *maps, struct td_perf_record *record)
{
    struct mmap_record map = read_mmap(record);
    if (record->body.failed)
        return;
    const struct td_perf_binary *binary = binary_of(maps, map.path, map.build_id);
    if (!td_perf_in_kernel(record) || td_hiperf_is_service(maps->services, map.pid)) {
        struct td_space *space = td_perf_maps_process(maps, map.pid);
        td_space_map(&maps->pool, space, map.start, map.size,
                     holds_code(maps, &map, binary) ? new_mapping(maps, &map, binary) : NULL);
        td_perf_jit_mmap(maps->jit, space, map.pid, binary);
    } else if (is_own_module(maps, binary)) {
        td_space_map(&maps->pool, &maps->modules, map.start, map.size,
                     new_mapping(maps, &map, binary));
        maps->version++;
    } else {
        note_kernel(maps, &map);
    }
}

void td_perf_maps_follow(struct td_perf_maps *maps, struct td_perf_record record)
{
    int32_t pid = (int32_t)td_read_u32(&record.body);
    int32_t parent = (int32_t)td_read_u32(&record.body);
    /* Out of time order, a process's new maps can come first, from another CPU's buffer. */
    bool in_order = record.time;
    struct td_space *space = td_perf_maps_process(maps, pid);
    if (td_perf_is_exec(&record) && in_order) {
        *space = (struct td_space){0};
    } else if (record.type == TD_PERF_FORK && pid != parent && (in_order || !space->root)) {
        *space = td_space_copy(td_perf_maps_process(maps, parent));
        td_perf_jit_fork(maps->jit, space, pid);
    }
}

/* V8 also lists the functions that it has in its own file. As in perf, the file's symbols win. */
const struct td_perf_mapping *td_perf_maps_user(const struct td_space *process, uint64_t address)
{
    const struct td_perf_mapping *mapping = td_space_find(process, address);
    const struct td_perf_mapping *function =
        mapping && mapping->binary->is_anonymous ? td_perf_jit_find(process, address) : NULL;
    return function ? function : mapping;
}

const struct td_perf_mapping *td_perf_maps_kernel(const struct td_perf_maps *maps, uint64_t address)
{
    const struct td_perf_mapping *module = td_space_find(&maps->modules, address);
    return module ? module : &maps->kernel;
}

const struct td_perf_symbol *td_perf_mapping_symbol(const struct td_perf_mapping *mapping,
                                                    uint64_t address)
{
    const struct td_perf_binary *binary = mapping->binary;
    if (!binary->symbols)
        return mapping->jit_symbol;
    return td_perf_symbol_at(binary->symbols, address + mapping->to_vaddr,
                             binary->addressing == TD_PERF_BY_EXACT_IP);
}
