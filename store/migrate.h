/* Brings a database's schema up to a program's. docs/schema.md describes how. */
#ifndef TD_MIGRATE_H
#define TD_MIGRATE_H

#include "store/version.h"

/* Upgrades an older schema in one transaction, leaves a newer one as it is, and then makes the
 * partitions that are missing. `found` is what the schema was before. The migrations that it lacked
 * are added to `applied`, as files of `schema`. Several processes may do this at once. */
bool td_migrate(PGconn *db, const struct td_schema *schema, enum td_schema_age *found,
                GPtrArray *applied, struct td_error *err);

#endif
