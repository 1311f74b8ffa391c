#include "store/originals.h"

#include "store/array.h"
#include "store/rows.h"

/* Of $1 days, where 0 stands for no limit. */
#define FIRST_DAY_SQL "store.today() - nullif($1::integer, 0)"

char *td_originals_mark(PGconn *db, struct td_error *err)
{
    return td_db_ask(db, "SELECT store.archive_mark()", 0, NULL, err);
}

bool td_original_check_archived(PGconn *db, const struct td_sha256 *sha256, struct td_error *err)
{
    g_autoptr(PGresult) row =
        td_db_query(db, "SELECT store.iso_time(removed_at) FROM store.original WHERE sha256 = $1",
                    TD_PARAMS(sha256->hex), err);
    if (!row)
        return false;
    if (PQntuples(row) == 0)
        return td_fail(err, TD_E_NOT_ARCHIVED,
                       "it was loaded without --archive; uploading the file again archives it");
    return PQgetisnull(row, 0, 0) ||
           td_fail(err, TD_E_ORIGINAL_EXPIRED,
                   "maintain removed its original on %.10s (--archive-days); uploading the file "
                   "again archives it",
                   PQgetvalue(row, 0, 0));
}

bool td_original_record(PGconn *db, const struct td_sha256 *sha256, uint64_t stored_size,
                        struct td_error *err)
{
    return td_db_execute(db, "CALL store.record_original($1, $2)",
                         TD_PARAMS(sha256->hex, TD_INT_PARAM(stored_size)), err);
}

bool td_original_renew(PGconn *db, const struct td_sha256 *sha256, bool *is_on_record,
                       struct td_error *err)
{
    g_autoptr(PGresult) row =
        td_db_query(db, "SELECT store.renew_original($1)::integer", TD_PARAMS(sha256->hex), err);
    *is_on_record = row && td_db_int(row, 0, 0);
    return row != NULL;
}

/* Takes the result over. A row that is no digest names no object of ours. */
static GArray *read_digests(PGresult *result)
{
    if (!result)
        return NULL;
    GArray *digests = g_array_new(false, false, sizeof(struct td_sha256));
    struct td_sha256 sha256;
    for (int row = 0; row < PQntuples(result); row++)
        if (td_parse_sha256(td_db_bytes(result, row, 0), &sha256))
            g_array_append_val(digests, sha256);
    PQclear(result);
    return digests;
}

GArray *td_originals_due(PGconn *db, uint64_t days, struct td_error *err)
{
    return read_digests(td_db_query_untimed(db,
                                            "SELECT * FROM store.due_originals(" FIRST_DAY_SQL ")",
                                            TD_PARAMS(TD_INT_PARAM(days)), err));
}

GArray *td_originals_take(PGconn *db, const struct td_sha256 *candidates, size_t count,
                          uint64_t days, struct td_error *err)
{
    g_autoptr(GString) hashes = td_array_new();
    for (size_t i = 0; i < count; i++)
        td_array_add_text(hashes, td_str(candidates[i].hex));
    return read_digests(td_db_query(db, "SELECT store.take_due_originals($2, " FIRST_DAY_SQL ")",
                                    TD_PARAMS(TD_INT_PARAM(days), hashes->str), err));
}

bool td_originals_forget(PGconn *db, struct td_error *err)
{
    g_autoptr(PGresult) done =
        td_db_query_untimed(db, "CALL store.forget_originals()", 0, NULL, err);
    return done != NULL;
}

bool td_originals_adopt(PGconn *db, const GArray *archived, bool dry_run, int64_t *count,
                        struct td_error *err)
{
    g_autoptr(GString) hashes = td_array_new();
    g_autoptr(GString) sizes = td_array_new();
    g_autoptr(GString) times = td_array_new();
    for (guint i = 0; i < archived->len; i++) {
        const struct td_archived *object = &g_array_index(archived, struct td_archived, i);
        td_array_add_text(hashes, td_str(object->sha256.hex));
        td_array_add_int(sizes, (int64_t)object->stored_size);
        td_array_add_int(times, object->written_at);
    }
    g_autoptr(PGresult) strays = td_db_query_untimed(
        db, "SELECT store.adopt_originals($1, $2, $3, $4)",
        TD_PARAMS(hashes->str, sizes->str, times->str, TD_BOOL_PARAM(dry_run)), err);
    *count += strays ? td_db_int(strays, 0, 0) : 0;
    return strays != NULL;
}
