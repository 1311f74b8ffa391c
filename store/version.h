/* How the schema that a database has relates to the one that a program brings. */
#ifndef TD_STORE_VERSION_H
#define TD_STORE_VERSION_H

#include "schema/schema.h"
#include "store/db.h"

enum td_schema_age {
    TD_SCHEMA_OLDER,
    TD_SCHEMA_SAME,
    TD_SCHEMA_NEWER
};

/* Says what the database's schema is beside `schema`, and adds the migrations that it lacks to
 * `pending`, which only an older one may. Fails with TD_E_SCHEMA_MISMATCH if it needs a newer
 * program, or if a migration is changed or missing on either side. */
bool td_compare_schema(PGconn *db, const struct td_schema *schema, enum td_schema_age *age,
                       GPtrArray *pending, struct td_error *err);

/* Notes that the database has `schema` from here on, and has had the `pending` migrations. */
bool td_record_schema(PGconn *db, const struct td_schema *schema, const GPtrArray *pending,
                      struct td_error *err);

/* Fails with TD_E_SCHEMA_MISMATCH unless this program can use the database. */
bool td_check_schema(PGconn *db, struct td_error *err);

/* The same for a connection that is checked again and again. While `stamp` shows that no migration
 * has run since, the check is a short one. It starts as NULL, and the caller frees it. */
bool td_recheck_schema(PGconn *db, char **stamp, struct td_error *err);

/* Connects, and checks that. */
PGconn *td_db_open(const char *url, struct td_error *err);

#endif
