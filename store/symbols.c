#include "store/symbols.h"

#include "store/array.h"

enum {
    BLOCK_SYMBOLS = 64,
    BATCH_BYTES = 4 << 20, /* of names in one statement */
    POLL_US = 50 * 1000,
    LOAD_TIMEOUT_S = 120,
};

/* The columns of store.symbol_file that decide what a new copy may replace. */
enum {
    FILE_ID,
    VERSION,
    FUNCTION_COUNT,
    LAYOUT,
    MAY_REPLACE
};

static size_t add_batch(const td_symbols *symbols, size_t first, GString *vaddrs, GString *sizes,
                        GString *names)
{
    size_t i = first;
    for (; i < symbols->count; i++) {
        bool starts_block = i % BLOCK_SYMBOLS == 0;
        if (starts_block && names->len >= BATCH_BYTES)
            break;
        /* INT64_MIN would be sent as NULL. */
        td_array_add_int(vaddrs, MAX(symbols->items[i].vaddr, INT64_MIN + 1));
        td_array_add_int(sizes, (int64_t)MIN(symbols->items[i].size, INT64_MAX));
        td_array_add_text(names, td_str(symbols->items[i].name));
    }
    return i;
}

static bool replace_blocks(PGconn *db, const char *file_id, const char *is_plt,
                           const td_symbols *symbols, struct td_error *err)
{
    bool ok = td_db_execute(db, "DELETE FROM store.symbol_block WHERE file_id = $1 AND is_plt = $2",
                            TD_PARAMS(file_id, is_plt), err);
    for (size_t done = 0; ok && done < symbols->count;) {
        g_autoptr(GString) vaddrs = td_array_new(), sizes = td_array_new(), names = td_array_new();
        done = add_batch(symbols, done, vaddrs, sizes, names);
        ok = td_db_execute(
            db,
            "INSERT INTO store.symbol_block "
            "SELECT $1, $2, min(vaddr), array_agg(vaddr ORDER BY n), array_agg(size ORDER BY n), "
            "       array_agg(name ORDER BY n) "
            "FROM unnest($3::bigint[], $4::bigint[], $5::text[]) "
            "     WITH ORDINALITY AS symbol (vaddr, size, name, n) GROUP BY (n - 1) / $6",
            TD_PARAMS(file_id, is_plt, vaddrs->str, sizes->str, names->str,
                      TD_INT_PARAM(BLOCK_SYMBOLS)),
            err);
    }
    return ok;
}

static bool replace_functions(PGconn *db, const char *file_id, const char *path,
                              const struct td_symbol_file *file, struct td_error *err)
{
    g_autofree char *valid_path = g_utf8_make_valid(path, -1);
    return replace_blocks(db, file_id, "false", &file->functions, err) &&
           td_db_execute(
               db,
               "UPDATE store.symbol_file SET path = $2, source = $3, "
               "    function_count = $4, text_address = nullif($5::bigint, 0), "
               "    stext_address = nullif($6::bigint, 0) WHERE file_id = $1",
               TD_PARAMS(file_id, valid_path, file->source, TD_INT_PARAM(file->functions.count),
                         TD_INT_PARAM(file->text_address), TD_INT_PARAM(file->stext_address)),
               err);
}

static bool replace_layout(PGconn *db, const char *file_id, const struct td_symbol_file *file,
                           struct td_error *err)
{
    g_autoptr(GString) segments = td_array_new();
    TD_VEC_EACH(segment, &file->segments) {
        td_array_add_int(segments, (int64_t)segment->offset);
        td_array_add_int(segments, (int64_t)segment->size);
        td_array_add_int(segments, (int64_t)segment->vaddr);
    }
    return replace_blocks(db, file_id, "true", &file->plt, err) &&
           td_db_execute(db,
                         "UPDATE store.symbol_file SET layout = $2, segments = $3, plt_count = $4 "
                         "WHERE file_id = $1",
                         TD_PARAMS(file_id, TD_INT_PARAM(file->layout), segments->str,
                                   TD_INT_PARAM(file->plt.count)),
                         err);
}

static bool merge_file(PGconn *db, const char *project, const char *path,
                       const struct td_symbol_file *file, const struct td_decode_options *options,
                       enum td_addition *result, struct td_error *err)
{
    /* The update also locks a row that is there already, and returns it. */
    g_autoptr(PGresult) stored =
        td_db_query(db,
                    "INSERT INTO store.symbol_file AS file (build_id) VALUES (lower($1)) "
                    "ON CONFLICT (store.build_key(build_id)) DO UPDATE SET used_at = now() "
                    "RETURNING file_id, version, function_count, layout, "
                    "          (version = 0 OR $2::text IS NULL OR project = $2)::integer",
                    TD_PARAMS(file->build_id, project), err);
    if (!stored)
        return false;
    const char *file_id = PQgetvalue(stored, 0, FILE_ID);
    bool more_functions = (int64_t)file->functions.count > td_db_int(stored, 0, FUNCTION_COUNT);
    bool better_layout = file->layout > td_db_int(stored, 0, LAYOUT);
    bool richer_parts = false;
    *result = TD_SYMBOLS_UNCHANGED;
    if (!td_binaries_add(db, file_id, file, options, &richer_parts, err))
        return false;
    if (!more_functions && !better_layout && !richer_parts)
        return true;
    if (!td_db_int(stored, 0, MAY_REPLACE)) {
        *result = TD_SYMBOLS_KEPT;
        return true;
    }

    *result = td_db_int(stored, 0, VERSION) ? TD_SYMBOLS_IMPROVED : TD_SYMBOLS_ADDED;
    return (!more_functions || replace_functions(db, file_id, path, file, err)) &&
           (!better_layout || replace_layout(db, file_id, file, err)) &&
           td_db_execute(db,
                         "UPDATE store.symbol_file SET version = version + 1, changed_at = now(), "
                         "    project = $2 WHERE file_id = $1",
                         TD_PARAMS(file_id, project), err);
}

bool td_symbols_add(PGconn *db, const char *project, const char *path,
                    const struct td_symbol_file *file, const struct td_decode_options *options,
                    enum td_addition *result, struct td_error *err)
{
    bool ok = td_db_begin(db, err) && merge_file(db, project, path, file, options, result, err) &&
              (*result == TD_SYMBOLS_KEPT || td_db_commit(db, err));
    td_db_rollback(db);
    return ok;
}

bool td_symbols_await_loads(PGconn *db, struct td_error *err)
{
    g_autofree char *open_loads = NULL; /* at first all of them; later ones see the new symbols */
    int64_t deadline = g_get_monotonic_time() + (int64_t)LOAD_TIMEOUT_S * G_USEC_PER_SEC;
    for (; g_get_monotonic_time() < deadline; g_usleep(POLL_US)) {
        g_autoptr(PGresult) result = td_db_query(
            db,
            "SELECT array_agg(virtualtransaction) FROM pg_locks "
            "WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) "
            "  AND relation = 'store.symbol_use'::regclass AND mode = 'RowExclusiveLock' "
            "  AND granted AND ($1::text[] IS NULL OR virtualtransaction = ANY ($1))",
            TD_PARAMS(open_loads), err);
        if (!result || PQgetisnull(result, 0, 0))
            return result != NULL;
        g_free(open_loads);
        open_loads = g_strdup(PQgetvalue(result, 0, 0));
    }
    return td_fail(err, TD_E_DB_UNAVAILABLE,
                   "the symbols are stored, but a load that may lack them has not ended in %d s; "
                   "run this again to update its trace",
                   LOAD_TIMEOUT_S);
}

cJSON *td_symbols_list(PGconn *db, struct td_error *err)
{
    g_autofree char *list =
        td_db_ask(db,
                  "SELECT coalesce(json_agg(file ORDER BY path, build_id), '[]') "
                  "FROM tracedock.symbol_file AS file",
                  0, NULL, err);
    return list ? cJSON_Parse(list) : NULL;
}
