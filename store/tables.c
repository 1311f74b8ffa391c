#include "store/tables.h"

#include "codec/core/table.h"
#include "store/copy.h"

/* The linker marks the two ends of the section that TD_TABLE adds to. */
extern const td_table_getter td_tables_start[] __asm__("__start_td_tables");
extern const td_table_getter td_tables_end[] __asm__("__stop_td_tables");

static const char *const sql_types[] = {
    [TD_BOOL] = "boolean", [TD_I16] = "smallint",         [TD_I32] = "integer",
    [TD_I64] = "bigint",   [TD_F64] = "double precision", [TD_TEXT] = "text",
    [TD_JSON] = "jsonb",   [TD_I32_LIST] = "integer[]",
};

static const char columns_sql[] =
    "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute"
    " WHERE attrelid = to_regclass(format('store.%I', $1::text)) AND NOT attisdropped"
    " AND attnum > 0 AND attname NOT IN ('fields', 'codes') ORDER BY attnum";

static const char *stored_type(const PGresult *columns, const char *name)
{
    for (int row = 0; row < PQntuples(columns); row++)
        if (g_str_equal(PQgetvalue(columns, row, 0), name))
            return PQgetvalue(columns, row, 1);
    return "no such column";
}

/* A block's `fields` go by the places of its columns, and not by their names. */
static bool is_in_place(const PGresult *columns, const struct td_table *table, size_t index)
{
    int row = TD_BLOCK_KEY_COLUMNS + (int)index;
    return row < PQntuples(columns) &&
           g_str_equal(PQgetvalue(columns, row, 0), table->columns[index].name);
}

static bool check_table(PGconn *db, const struct td_table *table, struct td_error *err)
{
    g_autofree char *target = td_copy_target(table);
    g_autoptr(PGresult) columns = td_db_query(db, columns_sql, TD_PARAMS(target), err);
    for (size_t i = 0; columns && i < table->column_count; i++) {
        const struct td_column *column = &table->columns[i];
        const char *stored = stored_type(columns, column->name);
        g_autofree char *sent =
            g_strconcat(sql_types[column->type], table->storage == TD_ROWS ? "" : "[]", NULL);
        if (!g_str_equal(sent, stored))
            return td_fail(err, TD_E_SCHEMA_MISMATCH,
                           "the program writes store.%s.%s as %s, but the database has %s", target,
                           column->name, sent, stored);
        if (table->storage == TD_BLOCKS && !is_in_place(columns, table, i))
            return td_fail(err, TD_E_SCHEMA_MISMATCH,
                           "the program writes store.%s.%s as column %zu, but the database has it "
                           "in another place",
                           table->name, column->name, i + 1);
    }
    return columns != NULL;
}

bool td_check_tables(PGconn *db, struct td_error *err)
{
    for (const td_table_getter *table = td_tables_start; table != td_tables_end; table++)
        if (!check_table(db, (*table)(), err))
            return false;
    return true;
}
