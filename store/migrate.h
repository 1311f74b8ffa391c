/* Brings a database's schema to the one compiled into this program, or checks that it is. */
#ifndef TD_MIGRATE_H
#define TD_MIGRATE_H

#include "store/db.h"

/* Applies the missing migrations in one transaction, and adds their names, which are constants,
 * to `applied`. Several processes may do so at once. */
bool td_migrate(const char *url, GPtrArray *applied, struct td_error *err);

/* Fails with TD_E_SCHEMA_MISMATCH if a migration is missing or unknown. */
bool td_check_schema(PGconn *db, struct td_error *err);

#endif
