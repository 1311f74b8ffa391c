/* A connection to the PostgreSQL store.
 *
 * It is for one thread at a time; a forked child makes its own. It connects on first use and again
 * after an outage, so a failed call can simply be repeated. It keeps no session state, which suits
 * PgBouncer's transaction mode. */
#ifndef TD_STORE_STORE_H
#define TD_STORE_STORE_H

#include "store/db.h"

struct td_store;

/* `url` is a libpq URL or connection string, and is copied. */
struct td_store *td_store_new(const char *url);
void td_store_free(struct td_store *store);
typedef struct td_store td_store;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_store, td_store_free)

/* Connects, and checks that the schema is the one this program knows. Every operation on a store
 * begins so, since a migration may run at any time. */
bool td_store_check(struct td_store *store, struct td_error *err);

/* The same, and drops a connection that is read-only, so that the next call looks for another. */
bool td_store_check_writable(struct td_store *store, struct td_error *err);

/* For an operation that has just made its check, perhaps on another store of the same database. It
 * checks only if it has to connect. */
bool td_store_resume(struct td_store *store, struct td_error *err);

/* The connection that the last check left, which stays the store's. NULL after a failure. */
PGconn *td_store_db(const struct td_store *store);

/* For the files of this folder. */

/* The check of the schema alone, for within a transaction. */
bool td_store_check_schema(struct td_store *store, struct td_error *err);

/* Checks, and then runs a query for one value, which the caller frees; it is empty for NULL. */
char *td_store_ask(struct td_store *store, const char *sql, int count, const char *const *params,
                   struct td_error *err);

/* The same for the later queries of an operation, which must stay on one connection. Unlike
 * td_db_ask, it drops the connection if it fails. */
char *td_store_ask_unchecked(struct td_store *store, const char *sql, int count,
                             const char *const *params, struct td_error *err);

/* The same through td_db_query_untimed. */
char *td_store_ask_untimed(struct td_store *store, const char *sql, int count,
                           const char *const *params, struct td_error *err);

/* How often it has tried to connect. */
unsigned td_store_connections(const struct td_store *store);

#endif
