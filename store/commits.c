#include "store/commits.h"

#include "store/array.h"

enum {
    ROWS_PER_STATEMENT = 20000,
};

bool td_lock_commits(PGconn *db, const char *project, struct td_error *err)
{
    return td_db_execute(db, "SELECT pg_advisory_xact_lock(hashtext('commits'), hashtext($1))",
                         TD_PARAMS(project), err);
}

/* td_row_text() looks for an equal text to share, which is time wasted on hashes. */
static const char *copy_text(const struct td_row *row, int column)
{
    return g_string_chunk_insert(row->texts, PQgetvalue(row->result, row->index, column));
}

static void read_commit(const struct td_row *row, void *item)
{
    *(struct td_stored_commit *)item =
        (struct td_stored_commit){copy_text(row, 0), copy_text(row, 1), td_row_int(row, 2)};
}

GArray *td_select_commits(PGconn *db, const char *project, GStringChunk *texts,
                          struct td_error *err)
{
    static const char sql[] =
        "SELECT hash, array_to_string(parents, ' '), place FROM store.commit WHERE project = $1";
    static const struct td_row_type commit_row = {sizeof(struct td_stored_commit), read_commit};
    return td_db_select(db, sql, TD_PARAMS(project), &commit_row, texts, err);
}

static void read_member(const struct td_row *row, void *item)
{
    *(struct td_stored_member *)item =
        (struct td_stored_member){copy_text(row, 0), td_row_int(row, 1), td_row_bool(row, 2)};
}

GArray *td_select_members(PGconn *db, const char *project, const char *branch, GStringChunk *texts,
                          struct td_error *err)
{
    static const char sql[] = "SELECT hash, arrival, is_dropped FROM store.branch_commit"
                              " WHERE project = $1 AND branch = $2";
    static const struct td_row_type member_row = {sizeof(struct td_stored_member), read_member};
    return td_db_select(db, sql, TD_PARAMS(project, branch), &member_row, texts, err);
}

GArray *td_select_branches(PGconn *db, const char *project, GStringChunk *texts,
                           struct td_error *err)
{
    static const char sql[] = "SELECT DISTINCT branch FROM store.branch_commit WHERE project = $1";
    return td_db_select_texts(db, sql, TD_PARAMS(project), texts, err);
}

bool td_write_commits(PGconn *db, const char *project, const GArray *commits, struct td_error *err)
{
    static const char sql[] =
        "INSERT INTO store.commit SELECT $1, hash, string_to_array(parents, ' '), place"
        " FROM unnest($2::text[], $3::text[], $4::integer[]) AS given (hash, parents, place)"
        " ON CONFLICT (project, hash)"
        " DO UPDATE SET parents = excluded.parents, place = excluded.place";
    for (guint start = 0; start < commits->len; start += ROWS_PER_STATEMENT) {
        g_autoptr(GString) hashes = td_array_new(), parents = td_array_new();
        g_autoptr(GString) places = td_array_new();
        for (guint i = start; i < MIN(commits->len, start + ROWS_PER_STATEMENT); i++) {
            const struct td_stored_commit *row =
                &g_array_index(commits, struct td_stored_commit, i);
            td_array_add_text(hashes, td_str(row->hash));
            td_array_add_text(parents, td_str(row->parents));
            td_array_add_int(places, row->place);
        }
        if (!td_db_execute(db, sql, TD_PARAMS(project, hashes->str, parents->str, places->str),
                           err))
            return false;
    }
    return true;
}

bool td_write_members(PGconn *db, const char *project, const char *branch, const GArray *members,
                      struct td_error *err)
{
    static const char sql[] =
        "INSERT INTO store.branch_commit"
        " SELECT $1, $2, * FROM unnest($3::text[], $4::integer[], $5::boolean[])"
        " ON CONFLICT (project, branch, hash) DO UPDATE SET is_dropped = excluded.is_dropped";
    for (guint start = 0; start < members->len; start += ROWS_PER_STATEMENT) {
        g_autoptr(GString) hashes = td_array_new(), arrivals = td_array_new();
        g_autoptr(GString) dropped = td_array_new();
        for (guint i = start; i < MIN(members->len, start + ROWS_PER_STATEMENT); i++) {
            const struct td_stored_member *row =
                &g_array_index(members, struct td_stored_member, i);
            td_array_add_text(hashes, td_str(row->hash));
            td_array_add_int(arrivals, row->arrival);
            td_array_add_int(dropped, row->is_dropped);
        }
        if (!td_db_execute(
                db, sql, TD_PARAMS(project, branch, hashes->str, arrivals->str, dropped->str), err))
            return false;
    }
    return true;
}
