/* The SQL files of this folder, compiled into the program. docs/schema.md says how to change them.
 */
#ifndef TD_SCHEMA_H
#define TD_SCHEMA_H

struct td_sql_file {
    const char *name; /* without .sql */
    const char *sql;
    const char *sha256;
};

/* Each is in name order, ended by a NULL name. */
extern const struct td_sql_file td_definitions[], td_migrations[], td_upgrade_steps[];

struct td_schema {
    int version;
    int oldest_program; /* the lowest version whose programs can use this schema */
    const struct td_sql_file *definitions;
    const struct td_sql_file *migrations;
};

/* This program's. */
extern const struct td_schema td_own_schema;

#endif
