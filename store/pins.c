#include "store/pins.h"

#define COLUMNS "build, " TD_TIMESTAMP_SQL("pinned_at")

static const char add_sql[] =
    "INSERT INTO store.pin SELECT build FROM store.run WHERE build = $1 LIMIT 1"
    " ON CONFLICT (project, build) DO UPDATE SET pinned_at = now() RETURNING " COLUMNS;

static const char remove_sql[] = "DELETE FROM store.pin WHERE build = $1 RETURNING " COLUMNS;

static const char list_sql[] = "SELECT " COLUMNS " FROM store.pin ORDER BY pin.pinned_at DESC";

static void read_pin(const struct td_row *row, void *item)
{
    *(struct td_pin *)item = (struct td_pin){
        .build = td_row_text(row, 0), .pinned_at = {td_row_text(row, 1), td_row_text(row, 2)}};
}

static const struct td_row_type pin_row = {sizeof(struct td_pin), read_pin};

GArray *td_pin_add(PGconn *db, const char *build, GStringChunk *texts, struct td_error *err)
{
    GArray *pins = td_db_select(db, add_sql, TD_PARAMS(build), &pin_row, texts, err);
    return td_require_rows(pins, build, "no run has this build", err);
}

GArray *td_pin_remove(PGconn *db, const char *build, GStringChunk *texts, struct td_error *err)
{
    GArray *pins = td_db_select(db, remove_sql, TD_PARAMS(build), &pin_row, texts, err);
    return td_require_rows(pins, build, "it is not pinned", err);
}

GArray *td_pin_list(PGconn *db, GStringChunk *texts, struct td_error *err)
{
    return td_db_select(db, list_sql, 0, NULL, &pin_row, texts, err);
}
