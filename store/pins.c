#include "store/pins.h"

#include "store/projects.h"

#define COLUMNS "build, " TD_TIMESTAMP_SQL("pinned_at") ", project"

static const char add_sql[] =
    "INSERT INTO store.pin (project, build)"
    " SELECT project, build FROM store.run WHERE build = $1 AND project = $2 LIMIT 1"
    " ON CONFLICT (project, build) DO UPDATE SET pinned_at = now() RETURNING " COLUMNS;

/* A pin outlasts its build's uploads, and then no project has the build. */
static const char remove_sql[] =
    "DELETE FROM store.pin WHERE build = $1 AND $2 IN ('', project) RETURNING " COLUMNS;

static const char list_sql[] =
    "SELECT " COLUMNS " FROM store.pin WHERE $1::text IS NULL OR project = $1"
    " ORDER BY pin.pinned_at DESC";

static void read_pin(const struct td_row *row, void *item)
{
    *(struct td_pin *)item =
        (struct td_pin){.build = td_row_text(row, 0),
                        .pinned_at = {td_row_text(row, 1), td_row_text(row, 2)},
                        .project = td_row_text(row, 3)};
}

static const struct td_row_type pin_row = {sizeof(struct td_pin), read_pin};

static GArray *change_pin(PGconn *db, const char *sql, const char *given_project, const char *build,
                          GStringChunk *texts, struct td_error *err)
{
    g_autofree char *project = td_project_of_build(db, given_project, build, err);
    return project ? td_db_select(db, sql, TD_PARAMS(build, project), &pin_row, texts, err) : NULL;
}

GArray *td_pin_add(PGconn *db, const char *project, const char *build, GStringChunk *texts,
                   struct td_error *err)
{
    GArray *pins = change_pin(db, add_sql, project, build, texts, err);
    return td_require_rows(pins, build, "no run has this build", err);
}

GArray *td_pin_remove(PGconn *db, const char *project, const char *build, GStringChunk *texts,
                      struct td_error *err)
{
    GArray *pins = change_pin(db, remove_sql, project, build, texts, err);
    return td_require_rows(pins, build, "it is not pinned", err);
}

GArray *td_pin_list(PGconn *db, const char *project, GStringChunk *texts, struct td_error *err)
{
    return td_db_select(db, list_sql, TD_PARAMS(project), &pin_row, texts, err);
}
