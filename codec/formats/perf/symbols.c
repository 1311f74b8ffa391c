#include "codec/formats/perf/symbols.h"

#include "base/wire.h"
#include "codec/core/bisect.h"
#include "codec/symbols/demangle.h"

#include <glib.h>

#define FILES_COLUMNS(X) \
    X(I64, id)           \
    X(I32, file_id)      \
    X(I32, serial_id)    \
    X(TEXT, symbol)      \
    X(TEXT, path)
TD_TABLE(perf_files, TD_ROWS, FILES_COLUMNS);

enum {
    SMALLEST_SYMBOL = 13, /* vaddr, size, and an empty name */
};

/* What simpleperf says a file is. */
enum simpleperf_kind {
    KIND_KERNEL,
    KIND_MODULE,
    KIND_ELF,
    KIND_DEX,
    KIND_SYMBOL_MAP, /* a JIT compiler's perf-PID.map */
};

/* One file of a feature, while it is being read. */
struct entry {
    struct td_heap *heap;
    struct td_bytes path;
    struct td_perf_symbol_file file;
    TD_VEC(struct td_perf_symbol) symbols;
};

/* Symbols at one address keep their order in the file, which is that of their names. */
static int compare_symbols(const void *left, const void *right)
{
    const struct td_perf_symbol *a = left, *b = right;
    return a->vaddr != b->vaddr ? TD_COMPARE(a->vaddr, b->vaddr)
                                : TD_COMPARE(a->name.data, b->name.data);
}

static void read_symbols(struct td_reader *in, struct entry *entry,
                         struct td_bytes (*read_name)(struct td_reader *))
{
    size_t count = td_reader_count(in, td_read_u32(in), SMALLEST_SYMBOL);
    for (size_t i = 0; i < count && !in->failed && !td_heap_exceeded(entry->heap, 0); i++) {
        struct td_perf_symbol symbol = {.vaddr = td_read_u64(in)};
        symbol.size = td_read_u32(in);
        symbol.name = read_name(in);
        TD_VEC_PUSH(entry->heap, &entry->symbols) = symbol;
    }
}

static bool read_hiperf_file(struct td_reader *in, struct entry *entry)
{
    entry->path = td_perf_read_text(in);
    td_read_u32(in); /* its kind, which hiperf has renumbered over time */
    uint64_t exec_vaddr = td_read_u64(in);
    entry->file.offset_to_vaddr = exec_vaddr - td_read_u64(in);
    entry->file.build_id = td_perf_read_text(in);
    read_symbols(in, entry, td_perf_read_text);
    return !in->failed;
}

/* `offset` is that of the lowest vaddr: in an ELF file, or in a module's memory. Old recordings
 * do not give it, and UINT64_MAX stands for that. */
static void place_simpleperf_file(struct td_perf_symbol_file *file, uint64_t kind,
                                  uint64_t lowest_vaddr, uint64_t offset)
{
    bool has_offset = offset != UINT64_MAX;
    if (kind == KIND_KERNEL || kind == KIND_SYMBOL_MAP) {
        file->origin = TD_PERF_FROM_ZERO;
    } else if (kind == KIND_ELF || kind == KIND_MODULE) {
        file->origin = kind == KIND_ELF && has_offset ? TD_PERF_FROM_FILE : TD_PERF_FROM_MAP;
        file->offset_to_vaddr = lowest_vaddr - (has_offset ? offset : 0);
    }
}

static bool read_simpleperf_file(struct td_reader *files, struct entry *entry)
{
    struct td_reader in = td_read_part(files, td_read_u32(files));
    entry->path = td_read_string(&in);
    uint32_t kind = td_read_u32(&in);
    uint64_t lowest_vaddr = td_read_u64(&in);
    read_symbols(&in, entry, td_read_string);
    uint64_t offset = in.left >= sizeof offset ? td_read_u64(&in) : UINT64_MAX;
    place_simpleperf_file(&entry->file, kind, lowest_vaddr, offset);
    return !in.failed;
}

/* Reads a message that is a symbol, or that holds an offset in the place of the vaddr. */
static struct td_perf_symbol read_symbol_message(struct td_bytes message, struct td_reader *outer)
{
    struct td_reader in = td_reader(message);
    struct td_perf_symbol symbol = {.name = td_bytes_head(message, 0)};
    for (struct td_field field; td_next_field(&in, &field);) {
        if (field.tag == TD_TAG(1, VARINT))
            symbol.vaddr = field.value;
        else if (field.tag == TD_TAG(2, VARINT))
            symbol.size = (uint32_t)field.value;
        else if (field.tag == TD_TAG(3, BYTES))
            symbol.name = field.bytes;
    }
    if (in.failed)
        td_reader_fail(outer);
    return symbol;
}

static bool read_simpleperf_message(struct td_reader *files, struct entry *entry)
{
    struct td_reader in = td_read_part(files, td_read_u32(files));
    uint64_t kind = KIND_KERNEL, lowest_vaddr = 0, offset = UINT64_MAX;
    for (struct td_field field; !td_heap_exceeded(entry->heap, 0) && td_next_field(&in, &field);) {
        if (field.tag == TD_TAG(1, BYTES))
            entry->path = field.bytes;
        else if (field.tag == TD_TAG(2, VARINT))
            kind = field.value;
        else if (field.tag == TD_TAG(3, VARINT))
            lowest_vaddr = field.value;
        else if (field.tag == TD_TAG(4, BYTES))
            TD_VEC_PUSH(entry->heap, &entry->symbols) = read_symbol_message(field.bytes, &in);
        else if (field.tag == TD_TAG(6, BYTES) || field.tag == TD_TAG(7, BYTES)) /* ELF, module */
            offset = read_symbol_message(field.bytes, &in).vaddr;
    }
    place_simpleperf_file(&entry->file, kind, lowest_vaddr, offset);
    return !in.failed;
}

/* A recording has one of these. */
static const struct layout {
    enum td_perf_feature feature;
    bool counted; /* a count comes first; otherwise files follow to the end */
    bool (*read_file)(struct td_reader *in, struct entry *entry);
} layouts[] = {
    {TD_PERF_SYMBOL_FILES, true, read_hiperf_file},
    {TD_PERF_SIMPLEPERF_FILES2, false, read_simpleperf_message},
    {TD_PERF_SIMPLEPERF_FILES, false, read_simpleperf_file},
};

static void write_rows(struct td_trace *trace, struct td_bytes path,
                       const struct td_perf_symbol_file *file, int64_t *row)
{
    if (!file->symbol_count)
        TD_ADD_ROW(trace, perf_files, .id = (*row)++, .file_id = file->id, .serial_id = -1,
                   .path = path);
    for (size_t i = 0; i < file->symbol_count; i++)
        TD_ADD_ROW(trace, perf_files, .id = (*row)++, .file_id = file->id, .serial_id = (int64_t)i,
                   .symbol = file->symbols[i].name, .path = path);
}

static void add_file(struct td_trace *trace, struct entry *entry, struct td_perf_symbols *out,
                     int64_t *row)
{
    struct td_perf_symbol_file *file = &entry->file;
    TD_VEC_SORT(&entry->symbols, compare_symbols);
    TD_VEC_EACH(symbol, &entry->symbols) /* simpleperf stores names as the ELF file has them */
        if (!td_heap_exceeded(trace->heap, 0))
            symbol->name = td_demangle_if_mangled(&trace->arena, symbol->name);
    file->symbols = entry->symbols.items;
    file->symbol_count = entry->symbols.count;
    write_rows(trace, entry->path, file, row);

    /* Of several entries with one path, the first that has symbols counts. */
    bool added = false;
    struct td_perf_symbol_file *known = td_dict_put(&out->files, entry->path, &added);
    if (added || (file->symbol_count && !known->symbol_count))
        *known = *file;
}

static bool read_files(struct td_trace *trace, const struct td_perf_header *header,
                       const struct layout *layout, struct td_perf_symbols *out,
                       struct td_error *err)
{
    struct td_reader in = header->features[layout->feature];
    uint32_t count = layout->counted ? td_read_u32(&in) : 0;
    int64_t row = 0;
    for (uint32_t id = 0; layout->counted ? id < count : in.left > 0; id++) {
        size_t left_before = in.left;
        struct entry entry = {.heap = trace->heap, .file.id = id};
        if (!layout->read_file(&in, &entry))
            return td_perf_fail_feature(trace, header, layout->feature, err);
        add_file(trace, &entry, out, &row);
        if (!td_trace_check(trace, left_before - in.left, err))
            return false;
    }
    return !in.failed || td_perf_fail_feature(trace, header, layout->feature, err);
}

bool td_perf_symbols_read(struct td_trace *trace, const struct td_perf_header *header,
                          struct td_perf_symbols *out, struct td_error *err)
{
    out->files = td_dict_make(trace->heap, sizeof(struct td_perf_symbol_file));
    if (!td_perf_build_ids_read(trace, header, &out->build_ids, err))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
        if (header->features[layouts[i].feature].left)
            return read_files(trace, header, &layouts[i], out, err);
    return true;
}

const struct td_perf_symbol_file *td_perf_symbol_file(const struct td_perf_symbols *symbols,
                                                      struct td_bytes path,
                                                      struct td_bytes build_id)
{
    const struct td_perf_symbol_file *file = td_dict_find(&symbols->files, path);
    if (file && file->build_id.size && build_id.size && !td_bytes_equal(file->build_id, build_id))
        return NULL;
    return file;
}

const struct td_perf_symbol *td_perf_symbol_at(const struct td_perf_symbol_file *file,
                                               uint64_t vaddr, bool exact)
{
    size_t low = TD_BISECT(i, file->symbol_count, file->symbols[i].vaddr <= vaddr);
    if (!low)
        return NULL;
    const struct td_perf_symbol *symbol = &file->symbols[low - 1];
    uint64_t distance = vaddr - symbol->vaddr;
    bool matches = exact ? distance == 0 : !symbol->size || distance < symbol->size;
    return matches ? symbol : NULL;
}
