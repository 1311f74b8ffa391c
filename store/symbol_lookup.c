/* Answers the codec's lookups. Only the symbols that frames hit leave the server, however big the
 * file. */
#include "base/dict.h"
#include "codec/symbols/answer.h"
#include "codec/symbols/lines/lines.h"
#include "store/array.h"
#include "store/symbols.h"

enum {
    BATCH_LOOKUPS = 20000,
};

/* The columns of the two queries. */
enum {
    FILE_POSITION,
    FILE_ID,
    TEXT_ADDRESS,
    STEXT_ADDRESS,
    SEGMENTS,
    IS_UNSTRIPPED
};
enum {
    LOOKUP_INDEX,
    ADDRESS,
    VADDR,
    SIZE,
    NAME
};

struct stored_file {
    int64_t file_id; /* 0 if the build id has no symbols */
    bool is_unstripped;
    struct td_symbol_file layout; /* for td_symbol_file_vaddr */
};

static void read_file(const PGresult *result, int row, struct td_heap *heap,
                      struct stored_file *file)
{
    file->file_id = td_db_int(result, row, FILE_ID);
    file->is_unstripped = td_db_int(result, row, IS_UNSTRIPPED) != 0;
    file->layout.text_address = (uint64_t)td_db_int(result, row, TEXT_ADDRESS);
    file->layout.stext_address = (uint64_t)td_db_int(result, row, STEXT_ADDRESS);
    int64_t offset = 0, size = 0, vaddr = 0;
    for (const char *text = PQgetvalue(result, row, SEGMENTS); td_array_next_int(&text, &offset) &&
                                                               td_array_next_int(&text, &size) &&
                                                               td_array_next_int(&text, &vaddr);)
        TD_VEC_PUSH(heap, &file->layout.segments) =
            (struct td_code_segment){(uint64_t)offset, (uint64_t)size, (uint64_t)vaddr};
}

/* The delete takes the lock that td_symbols_await_loads looks for, before any symbol is read. */
static bool claim_files(PGconn *db, int64_t trace_id, const struct td_dict *files,
                        struct td_heap *heap, struct td_error *err)
{
    const char *trace = TD_INT_PARAM(trace_id);
    g_autoptr(GString) build_ids = td_array_new();
    for (size_t i = 0; i < td_dict_count(files); i++)
        td_array_add_text(build_ids, td_dict_key(td_dict_at(files, i)));
    if (!td_db_execute(db,
                       "DELETE FROM store.symbol_use WHERE trace_id = $1 AND version IS NOT NULL",
                       TD_PARAMS(trace), err))
        return false;

    g_autoptr(PGresult) result = td_db_query(
        db,
        "WITH file AS ("
        "    SELECT wanted.id, wanted.n, symbol_file.* "
        "    FROM unnest($2::text[]) WITH ORDINALITY AS wanted (id, n) "
        "    LEFT JOIN store.symbol_file ON store.build_key(build_id) = store.build_key(id)), "
        "used AS (INSERT INTO store.symbol_use SELECT $1::bigint, id, coalesce(version, 0) "
        "         FROM file WHERE $1::bigint <> 0) "
        "SELECT n - 1, file_id, text_address, stext_address, segments, "
        "       (source IN ('symtab', 'kallsyms'))::integer "
        "FROM file WHERE file_id IS NOT NULL",
        TD_PARAMS(trace, build_ids->str), err);
    for (int row = 0; row < PQntuples(result); row++)
        read_file(result, row, heap,
                  td_dict_at(files, (size_t)td_db_int(result, row, FILE_POSITION)));
    return result != NULL;
}

static void take_answer(const PGresult *result, int row, struct td_lookup *lookups,
                        struct td_arena *arena)
{
    uint64_t vaddr = (uint64_t)td_db_int(result, row, VADDR);
    uint64_t distance = (uint64_t)td_db_int(result, row, ADDRESS) - vaddr;
    if (distance >= (uint64_t)td_db_int(result, row, SIZE))
        return;
    struct td_lookup *lookup = &lookups[td_db_int(result, row, LOOKUP_INDEX)];
    lookup->name = td_arena_copy(arena, td_db_bytes(result, row, NAME));
    lookup->vaddr = vaddr;
    lookup->distance = distance + lookup->is_return_address;
}

static bool find_batch(PGconn *db, const struct td_dict *files, struct td_lookup *lookups,
                       size_t count, struct td_arena *arena, struct td_error *err)
{
    g_autoptr(GString) indexes = td_array_new(), ids = td_array_new(), vaddrs = td_array_new();
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        const struct stored_file *file = td_dict_find(files, lookups[i].build_id);
        uint64_t vaddr = 0;
        if (!file || !td_symbol_file_vaddr(&file->layout, &lookups[i], &vaddr))
            continue;
        td_array_add_int(indexes, (int64_t)i);
        td_array_add_int(ids, file->file_id);
        td_array_add_int(vaddrs, (int64_t)vaddr);
        any = true;
    }
    if (!any)
        return true;
    g_autoptr(PGresult) result = td_db_query(
        db,
        "SELECT n, address, symbol.* "
        "FROM unnest($1::integer[], $2::integer[], $3::bigint[]) AS wanted (n, file_id, address) "
        "CROSS JOIN LATERAL store.symbol_before(file_id, address) AS symbol",
        TD_PARAMS(indexes->str, ids->str, vaddrs->str), err);
    for (int row = 0; row < PQntuples(result); row++)
        take_answer(result, row, lookups, arena);
    return result != NULL;
}

/* For the build ids whose functions are not all stored. */
static bool find_elsewhere(struct td_symbol_source source, const struct td_dict *files,
                           struct td_lookup *lookups, size_t count, struct td_arena *arena,
                           struct td_error *err)
{
    if (!source.find)
        return true;
    TD_VEC(struct td_lookup) asked = {0};
    TD_VEC(size_t) places = {0};
    for (size_t i = 0; i < count; i++) {
        const struct stored_file *file = td_dict_find(files, lookups[i].build_id);
        if (file && !file->is_unstripped) {
            TD_VEC_PUSH(arena->heap, &asked) = lookups[i];
            TD_VEC_PUSH(arena->heap, &places) = i;
        }
    }
    bool ok = source.find(source.context, asked.items, asked.count, arena, err);
    for (size_t i = 0; i < asked.count; i++)
        lookups[places.items[i]] = asked.items[i];
    td_heap_release(arena->heap, asked.items);
    td_heap_release(arena->heap, places.items);
    return ok;
}

bool td_symbols_find(struct td_binaries *binaries, struct td_lookup *lookups, size_t count,
                     struct td_arena *arena, struct td_error *err)
{
    PGconn *db = binaries->db;
    struct td_dict files = td_dict_make(arena->heap, sizeof(struct stored_file));
    for (size_t i = 0; i < count; i++)
        if (td_is_hex_id(lookups[i].build_id))
            td_dict_put(&files, lookups[i].build_id, NULL);
    bool ok = td_db_run(db, "SET LOCAL jit = off", err) &&
              claim_files(db, binaries->trace_id, &files, arena->heap, err);
    for (size_t done = 0; ok && done < count; done += BATCH_LOOKUPS)
        ok = find_batch(db, &files, lookups + done, MIN(count - done, BATCH_LOOKUPS), arena, err);
    struct td_symbol_source parts = {.open = td_binaries_open, .context = binaries};
    return ok && find_elsewhere(binaries->options->symbols, &files, lookups, count, arena, err) &&
           td_lines_add(parts, lookups, count, arena, err);
}

static bool find_symbols(void *context, struct td_lookup *lookups, size_t count,
                         struct td_arena *arena, struct td_error *err)
{
    struct td_stored_symbols *symbols = context;
    return symbols->take_connection.run(symbols->take_connection.context, err) &&
           td_symbols_find(&symbols->binaries, lookups, count, arena, err);
}

static bool open_binary(void *context, struct td_bytes build_id, enum td_binary_part part,
                        struct td_bytes *elf, struct td_error *err)
{
    struct td_stored_symbols *symbols = context;
    return symbols->take_connection.run(symbols->take_connection.context, err) &&
           td_binaries_open(&symbols->binaries, build_id, part, elf, err);
}

static void close_binaries(void *context)
{
    td_binaries_close(&((struct td_stored_symbols *)context)->binaries);
}

struct td_symbol_source td_stored_symbol_source(struct td_stored_symbols *symbols)
{
    return (struct td_symbol_source){
        .find = find_symbols, .open = open_binary, .end = close_binaries, .context = symbols};
}
