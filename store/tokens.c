#include "store/tokens.h"

#include "base/sha256.h"

#include <errno.h>
#include <sys/random.h>

#define PREFIX "tdk_" /* so that people and secret scanners can tell what it is */

#define SECRET_SIZE ((size_t)32) /* bytes */

/* In the order of their bits. */
static const char *const scope_names[] = {"upload", "read", "write"};

#define COLUMNS                                                                           \
    "token_id, project, name, array_to_string(scopes, ','), added_by, " TD_TIMESTAMP_SQL( \
        "added_at") ", removed_at IS NOT NULL"

static const char add_sql[] = "SELECT store.add_token($1, $2, string_to_array($3, ','), $4)";

static const char get_sql[] = "SELECT " COLUMNS " FROM store.token WHERE token_id = $1";

static const char remove_sql[] =
    "UPDATE store.token SET removed_at = now()"
    " WHERE project = $1 AND name = $2 AND removed_at IS NULL RETURNING " COLUMNS;

static const char list_sql[] =
    "SELECT " COLUMNS " FROM store.token WHERE removed_at IS NULL"
    " AND project = coalesce($1, project) AND name = coalesce($2, name) ORDER BY project, name";

static const char find_sql[] =
    "SELECT " COLUMNS " FROM store.token WHERE sha256 = $1 AND removed_at IS NULL";

static unsigned scope_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(scope_names); i++)
        if (g_str_equal(name, scope_names[i]))
            return 1U << i;
    return 0;
}

bool td_scopes_parse(const char *list, unsigned *scopes, struct td_error *err)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++) {
        unsigned scope = scope_named(g_strstrip(*name));
        if (!scope)
            return td_fail(err, TD_E_USAGE, "a scope is upload, read or write, not \"%s\"", *name);
        *scopes |= scope;
    }
    return true;
}

char *td_scopes_text(unsigned scopes, const char *separator)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(scope_names); i++)
        if (scopes & (1U << i))
            g_string_append_printf(text, "%s%s", text->len ? separator : "", scope_names[i]);
    return g_string_free(text, false);
}

char *td_token_generate(struct td_error *err)
{
    uint8_t bits[SECRET_SIZE];
    if (getentropy(bits, sizeof bits) == 0)
        return g_strconcat(PREFIX, td_sha256_from_raw(bits).hex, NULL);
    td_fail(err, TD_E_SYSTEM, "cannot get random bytes: %s", g_strerror(errno));
    return NULL;
}

bool td_holds_token(const char *text)
{
    for (const char *at = text; (at = strstr(at, PREFIX));) {
        at += strlen(PREFIX);
        if (strspn(at, "0123456789abcdef") >= 2 * SECRET_SIZE)
            return true;
    }
    return false;
}

static void read_token(const struct td_row *row, void *item)
{
    struct td_token *token = item;
    *token = (struct td_token){.id = td_row_int(row, 0),
                               .project = td_row_text(row, 1),
                               .name = td_row_text(row, 2),
                               .added_by = td_row_text(row, 4),
                               .added_at = {td_row_text(row, 5), td_row_text(row, 6)},
                               .is_removed = td_row_bool(row, 7)};
    /* A scope that only a newer program knows gives no right here. */
    td_scopes_parse(td_row_text(row, 3), &token->scopes, &(struct td_error){0});
}

static const struct td_row_type token_row = {sizeof(struct td_token), read_token};

GArray *td_token_add(PGconn *db, const struct td_token *wanted, const char *secret,
                     GStringChunk *texts, struct td_error *err)
{
    struct td_sha256 hash = td_sha256_of(td_str(secret));
    g_autofree char *scopes = td_scopes_text(wanted->scopes, ",");
    g_autoptr(PGresult) added =
        td_db_query(db, add_sql, TD_PARAMS(wanted->project, wanted->name, scopes, hash.hex), err);
    if (!added)
        return NULL;
    if (PQgetisnull(added, 0, 0)) {
        td_fail(err, TD_E_USAGE, "project %s has a token \"%s\" already; remove that first",
                wanted->project, wanted->name);
        return NULL;
    }
    return td_db_select(db, get_sql, TD_PARAMS(PQgetvalue(added, 0, 0)), &token_row, texts, err);
}

GArray *td_token_remove(PGconn *db, const char *project, const char *name, GStringChunk *texts,
                        struct td_error *err)
{
    g_autoptr(GArray) named = td_require_rows(
        td_db_select(db, list_sql, TD_PARAMS(project, name), &token_row, texts, err), name,
        "no token has this name", err);
    if (!named)
        return NULL;
    if (named->len > 1) {
        td_fail(err, TD_E_USAGE, "%u projects have a token \"%s\"; give --project", named->len,
                name);
        return NULL;
    }
    project = g_array_index(named, struct td_token, 0).project;
    return td_db_select(db, remove_sql, TD_PARAMS(project, name), &token_row, texts, err);
}

GArray *td_token_list(PGconn *db, const char *project, GStringChunk *texts, struct td_error *err)
{
    return td_db_select(db, list_sql, TD_PARAMS(project, NULL), &token_row, texts, err);
}

GArray *td_token_find(PGconn *db, const char *secret, GStringChunk *texts, struct td_error *err)
{
    struct td_sha256 hash = td_sha256_of(td_str(secret));
    return td_db_select(db, find_sql, TD_PARAMS(hash.hex), &token_row, texts, err);
}
