/* A thin layer over libpq: connecting, and turning failures into classified errors that hold no
 * password. One thread at a time per connection. */
#ifndef TD_DB_H
#define TD_DB_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/log.h"

#include <glib.h>
#include <libpq-fe.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGconn, PQfinish)

/* For td_db_query: TD_PARAMS(a, b). A NULL is SQL's NULL. */
#define TD_PARAMS(...) \
    (int)G_N_ELEMENTS(((const char *[]){__VA_ARGS__})), ((const char *[]){__VA_ARGS__})

/* Parameters of other types. The digits last until the end of the enclosing block. */
#define TD_INT_PARAM(number) td_db_digits((char[TD_DIGITS_SIZE]){0}, (int64_t)(number))
#define TD_BOOL_PARAM(value) ((value) ? "true" : "false")

enum {
    TD_DIGITS_SIZE = sizeof "-9223372036854775808",
};
const char *td_db_digits(char room[static TD_DIGITS_SIZE], int64_t number);

/* The same connection with this password in place of its own. The caller frees the text. */
char *td_db_url_with_password(const char *url, const char *password, struct td_error *err);

/* A URL, to free, whose connections give a silent host up after 5 s. Not for COPY: to TCP, a
 * server that waits for a lock and takes no more data is silent too. */
char *td_db_impatient_url(const char *url, struct td_error *err);

/* Of several hosts it takes one that accepts writes, and a read-only one only if there is no other.
 * The user's own target_session_attrs wins. */
PGconn *td_db_connect(const char *url, struct td_error *err);

/* Fails unless the answer to this query says that the server accepts writes. */
#define TD_READ_ONLY_SQL "SHOW transaction_read_only"
bool td_db_check_writable(const char *answer, struct td_error *err);

/* Where the server's warnings go, on every connection. Call it before any other thread exists. */
void td_db_log_warnings(struct td_logger logger);

/* Runs any number of statements that take no parameters. */
bool td_db_run(PGconn *db, const char *sql, struct td_error *err);

/* Runs one statement, unnamed. The caller clears the result. */
PGresult *td_db_query(PGconn *db, const char *sql, int count, const char *const *params,
                      struct td_error *err);

/* The same for one value, which the caller frees; it is empty for NULL. */
char *td_db_ask(PGconn *db, const char *sql, int count, const char *const *params,
                struct td_error *err);

/* The same for one integer, which is 0 for NULL. */
bool td_db_ask_int(PGconn *db, const char *sql, int count, const char *const *params,
                   int64_t *answer, struct td_error *err);

/* The same where no rows are wanted. */
bool td_db_execute(PGconn *db, const char *sql, int count, const char *const *params,
                   struct td_error *err);

/* td_db_query as a transaction of its own, free of the site's timeouts. */
PGresult *td_db_query_untimed(PGconn *db, const char *sql, int count, const char *const *params,
                              struct td_error *err);

/* td_db_query with one row in memory at a time: `use` gets each as a result of its own. */
bool td_db_each_row(PGconn *db, const char *sql, int count, const char *const *params,
                    void (*use)(void *context, const PGresult *row), void *context,
                    struct td_error *err);

/* The same with cells in PostgreSQL's binary form, which spares a bytea the hex. */
bool td_db_each_binary_row(PGconn *db, const char *sql, int count, const char *const *params,
                           void (*use)(void *context, const PGresult *row), void *context,
                           struct td_error *err);

/* A cell of a result. NULL gives 0, or no value. */
int64_t td_db_int(const PGresult *result, int row, int column);
struct td_bytes td_db_bytes(const PGresult *result, int row, int column);

/* Starts a transaction that sees what others commit meanwhile, and bounds its waits for locks.
 * It is free of the site's timeouts. */
bool td_db_begin(PGconn *db, struct td_error *err);
bool td_db_commit(PGconn *db, struct td_error *err);

/* Starts one that reads one snapshot. Its locks keep retention from dropping what it has read. */
bool td_db_begin_reading(PGconn *db, struct td_error *err);

/* Ends the transaction, if one is open. */
void td_db_rollback(PGconn *db);

/* Commits if all was `ok`, and otherwise rolls back. True if it has committed. */
bool td_db_end(PGconn *db, bool ok, struct td_error *err);

/* True for a command or query that succeeded, and otherwise as td_db_fail. */
bool td_db_check_result(PGconn *db, const PGresult *result, struct td_error *err);

/* Fills err from a failed result, or without one from the connection, and returns false. */
bool td_db_fail(PGconn *db, const PGresult *result, struct td_error *err);

/* Whether the SQLSTATE behind a TD_E_DB_UNAVAILABLE says that no statement is to blame. */
bool td_db_is_shared_trouble(const struct td_error *err);

/* True for a connection that has broken, and for NULL. */
bool td_db_is_lost(const PGconn *db);

#endif
