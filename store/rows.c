#include "store/rows.h"

#include "store/memo.h"

GArray *td_rows_of(const PGresult *result, const struct td_row_type *type, GStringChunk *texts)
{
    GArray *items = g_array_new(false, true, (guint)type->size);
    g_array_set_size(items, (guint)PQntuples(result));
    for (int i = 0; i < PQntuples(result); i++)
        type->read(&(struct td_row){result, i, texts}, items->data + (size_t)i * type->size);
    return items;
}

GArray *td_db_select(PGconn *db, const char *sql, int count, const char *const *params,
                     const struct td_row_type *type, GStringChunk *texts, struct td_error *err)
{
    g_autoptr(PGresult) result = td_memo_query(db, sql, count, params, err);
    return result ? td_rows_of(result, type, texts) : NULL;
}

static void read_int(const struct td_row *row, void *item)
{
    *(int64_t *)item = td_row_int(row, 0);
}

GArray *td_db_select_ints(PGconn *db, const char *sql, int count, const char *const *params,
                          struct td_error *err)
{
    static const struct td_row_type int_row = {sizeof(int64_t), read_int};
    return td_db_select(db, sql, count, params, &int_row, NULL, err);
}

static void read_text(const struct td_row *row, void *item)
{
    *(const char **)item = td_row_text(row, 0);
}

GArray *td_db_select_texts(PGconn *db, const char *sql, int count, const char *const *params,
                           GStringChunk *texts, struct td_error *err)
{
    static const struct td_row_type text_row = {sizeof(const char *), read_text};
    return td_db_select(db, sql, count, params, &text_row, texts, err);
}

GArray *td_require_rows(GArray *items, const char *subject, const char *complaint,
                        struct td_error *err)
{
    if (!items || items->len > 0)
        return items;
    g_array_unref(items);
    td_fail(err, TD_E_NOT_FOUND, "%s: %s", subject, complaint);
    return NULL;
}

const char *td_row_text(const struct td_row *row, int column)
{
    if (PQgetisnull(row->result, row->index, column))
        return NULL;
    return g_string_chunk_insert_const(row->texts, PQgetvalue(row->result, row->index, column));
}

int64_t td_row_int(const struct td_row *row, int column)
{
    return td_db_int(row->result, row->index, column);
}

double td_row_double(const struct td_row *row, int column)
{
    return g_ascii_strtod(PQgetvalue(row->result, row->index, column), NULL);
}

bool td_row_bool(const struct td_row *row, int column)
{
    return *PQgetvalue(row->result, row->index, column) == 't';
}
