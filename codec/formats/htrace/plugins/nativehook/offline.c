#include "codec/formats/htrace/plugins/nativehook/offline.h"

#include "base/map.h"
#include "codec/symbols/demangle.h"
#include "codec/symbols/symbol_table.h"

struct mapping {
    uint64_t to_offset; /* added to an address, modulo 2^64, it gives the offset in the file */
    uint32_t file_id;
};

struct symbols {
    uint64_t offset_to_vaddr;
    td_symbols functions;
    struct td_bytes strings; /* followed by a NUL */
};

struct td_offline {
    struct td_trace *trace;
    struct td_space_pool pool;
    struct td_map spaces;    /* pid -> struct td_space */
    struct td_map symbols;   /* pid, file id -> struct symbols */
    struct td_map demangled; /* where a name is -> const char * */
};

struct td_offline *td_offline_new(struct td_trace *trace)
{
    struct td_offline *offline = TD_ARENA_NEW(&trace->arena, struct td_offline);
    *offline = (struct td_offline){.trace = trace,
                                   .pool.arena = td_arena_make(trace->heap),
                                   .spaces = td_map_make(trace->heap, sizeof(struct td_space)),
                                   .symbols = td_map_make(trace->heap, sizeof(struct symbols)),
                                   .demangled = td_map_make(trace->heap, sizeof(const char *))};
    return offline;
}

void td_offline_add_mapping(struct td_offline *offline, const Pb__MapsInfo *info)
{
    if (info->end <= info->start) {
        td_trace_count(offline->trace, TD_Q_BAD_VALUES, "maps_info", 1);
        return;
    }
    struct mapping *mapping = TD_ARENA_NEW(&offline->trace->arena, struct mapping);
    *mapping = (struct mapping){info->offset - info->start, info->file_path_id};
    td_space_map(&offline->pool, td_map_put(&offline->spaces, info->pid, 0), info->start,
                 info->end - info->start, mapping);
}

void td_offline_add_symbols(struct td_offline *offline, const Pb__SymbolTable *table)
{
    struct td_trace *trace = offline->trace;
    const struct td_symbol_format *format = td_elf_symbol_format(table->sym_entry_size);
    if (!format) {
        td_trace_count(trace, TD_Q_BAD_VALUES, "symbol_tab", 1);
        return;
    }
    struct symbols *symbols =
        td_map_put(&offline->symbols, (uint32_t)table->pid, table->file_path_id);
    symbols->offset_to_vaddr = table->text_exec_vaddr - table->text_exec_vaddr_file_offset;

    /* A file's table is sent again each time that it is mapped. */
    struct td_bytes strings = td_bytes(table->str_table.data, table->str_table.len);
    if (!td_bytes_equal(strings, symbols->strings))
        symbols->strings = td_arena_copy(&trace->arena, strings);
    td_symbol_table_read(trace->heap, format, td_bytes(table->sym_table.data, table->sym_table.len),
                         symbols->strings, &symbols->functions);
}

struct td_space td_offline_snapshot(struct td_offline *offline, int32_t pid)
{
    return td_space_copy(td_map_put(&offline->spaces, (uint32_t)pid, 0));
}

static void name_frame(struct td_offline *offline, const struct symbols *symbols,
                       struct td_reported_frame *frame)
{
    uint64_t vaddr = frame->offset + symbols->offset_to_vaddr;
    const struct td_symbol *function = td_symbols_before(&symbols->functions, vaddr);
    /* A return address can lie just past the end of a function. */
    if (!function || vaddr - (uint64_t)function->vaddr > function->size)
        return;
    const char **name = td_map_put(&offline->demangled, (uintptr_t)function->name, 0);
    if (!*name)
        *name = td_demangle(&offline->trace->arena, function->name);
    frame->symbol = td_str(*name);
    frame->symbol_offset = vaddr - (uint64_t)function->vaddr;
}

bool td_offline_resolve(struct td_offline *offline, int32_t pid, const struct td_space *snapshot,
                        struct td_reported_frame *frame, uint32_t *file_id)
{
    const struct td_space *latest = td_map_find(&offline->spaces, (uint32_t)pid, 0);
    const struct mapping *found = snapshot ? td_space_find(snapshot, frame->ip) : NULL;
    if (!found && latest)
        found = td_space_find(latest, frame->ip);
    if (!found)
        return false;
    *file_id = found->file_id;
    frame->offset = frame->ip + found->to_offset;

    const struct symbols *symbols = td_map_find(&offline->symbols, (uint32_t)pid, *file_id);
    if (!symbols) /* before release 4.1 a table has no pid */
        symbols = td_map_find(&offline->symbols, 0, *file_id);
    if (symbols)
        name_frame(offline, symbols, frame);
    return true;
}
