/* Checks the tables that the codec declares against the database's. Binary COPY carries no types
 * for plain columns, so a bigint would go into a double precision without complaint. */
#ifndef TD_STORE_TABLES_H
#define TD_STORE_TABLES_H

#include "store/db.h"

/* Fails with TD_E_SCHEMA_MISMATCH, naming the column, unless the database can take every column
 * of every TD_TABLE in this program as it is sent. */
bool td_check_tables(PGconn *db, struct td_error *err);

#endif
