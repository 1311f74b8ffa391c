#include "codec/formats/perfetto/profiles/modules.h"

#include "base/map.h"
#include "codec/core/unpack.h"
#include "codec/symbols/demangle.h"
#include "codec/symbols/symbol_file.h"

#include <glib.h>
#include <perfetto_profiles.pb-c.h>

enum {
    SHORTEST_HEX_ID = 16, /* no raw id of this length is all hex digits by chance */
};

struct td_modules {
    struct td_trace *trace;
    struct td_stacks *stacks;
    struct td_scratch scratch;
    struct td_arena texts; /* for one at a time */
    struct td_map lines;   /* by mapping and address */
};

static bool is_hex_text(struct td_bytes id)
{
    for (size_t i = 0; i < id.size; i++)
        if (!g_ascii_isxdigit(id.data[i]))
            return false;
    return id.size >= SHORTEST_HEX_ID;
}

/* Android's profilers write the bytes, and Chrome writes text. */
static struct td_bytes build_id_text(struct td_arena *arena, struct td_bytes id)
{
    if (!id.size)
        return TD_NO_BYTES;
    if (!is_hex_text(id))
        return td_str(td_hex_id(arena, id));
    g_autofree char *lower = g_ascii_strdown((const char *)id.data, (gssize)id.size);
    return td_arena_copy(arena, td_str(lower));
}

/* Perfetto puts a slash before every path, also before "[vdso]" and its own word for the kernel. */
static struct td_bytes device_path(struct td_bytes path)
{
    if (td_bytes_is(path, "/kernel"))
        return td_str(TD_KERNEL_PATH);
    if (td_bytes_starts(path, "/["))
        return td_bytes_skip(path, 1);
    return path.size && !td_bytes_is(path, "/") ? path : TD_NO_BYTES;
}

const struct td_mapping *td_modules_mapping(struct td_modules *modules, struct td_bytes path,
                                            struct td_bytes build_id)
{
    td_arena_reset(&modules->texts);
    return td_stacks_mapping(
        modules->stacks, device_path(path),
        build_id_text(&modules->texts, td_bytes_head(build_id, TD_MAX_SUBJECT)));
}

struct td_bytes td_modules_function(struct td_modules *modules, struct td_bytes name)
{
    if (!name.size)
        return TD_NO_BYTES;
    td_arena_reset(&modules->texts);
    name = td_demangle_if_mangled(&modules->texts, td_bytes_head(name, TD_MAX_TEXT));
    return td_stacks_text(modules->stacks, name);
}

static void add_address(struct td_modules *modules, const struct td_mapping *mapping,
                        const Profiles__ModuleSymbols__Address *address)
{
    size_t count = address->n_lines;
    if (!count || !address->lines[count - 1]->function.len)
        return;
    struct td_line *lines = td_arena_alloc(&modules->trace->arena, count * sizeof *lines);
    for (size_t i = 0; i < count; i++) {
        const Profiles__ModuleSymbols__Line *line = address->lines[count - 1 - i];
        lines[i] = (struct td_line){td_modules_function(modules, td_pb(line->function)),
                                    td_stacks_text(modules->stacks, td_pb(line->file)),
                                    line->file.len ? line->line : 0};
    }
    *(struct td_module_lines *)td_map_put(&modules->lines, (uintptr_t)mapping, address->rel_pc) =
        (struct td_module_lines){lines, count};
}

static bool use_symbols(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct td_modules *modules = context;
    td_arena_reset(&modules->scratch.arena);
    const Profiles__ModuleSymbols *module = td_unpack_uncounted(
        &modules->scratch, &profiles__module_symbols__descriptor, packet->body, err);
    if (!module)
        return false;
    const struct td_mapping *mapping =
        td_modules_mapping(modules, td_pb(module->path), td_pb(module->build_id));
    for (size_t i = 0; i < module->n_addresses; i++) {
        if (!td_trace_check_depth(modules->trace, module->addresses[i]->n_lines, err) ||
            !td_trace_check_memory(modules->trace, 0, err))
            return false;
        add_address(modules, mapping, module->addresses[i]);
    }
    return true;
}

struct td_modules *td_modules_read(struct td_trace *trace, struct td_packets *packets,
                                   struct td_error *err)
{
    struct td_modules *modules = TD_ARENA_NEW(&trace->arena, struct td_modules);
    *modules = (struct td_modules){trace, td_stacks_of(trace), td_scratch_make(trace),
                                   td_arena_make(trace->heap),
                                   td_map_make(trace->heap, sizeof(struct td_module_lines))};
    bool ok =
        td_packets_each(packets, TD_KINDS(TD_PACKET_MODULE_SYMBOLS), use_symbols, modules, err);
    return ok ? modules : NULL;
}

struct td_module_lines td_modules_lines(struct td_modules *modules,
                                        const struct td_mapping *mapping, uint64_t rel_pc)
{
    const struct td_module_lines *found = td_map_find(&modules->lines, (uintptr_t)mapping, rel_pc);
    if (!found && modules->lines.count) { /* symbols without a build id go by the path alone */
        mapping = td_stacks_mapping(modules->stacks, mapping->path, TD_NO_BYTES);
        found = td_map_find(&modules->lines, (uintptr_t)mapping, rel_pc);
    }
    return found ? *found : (struct td_module_lines){0};
}
