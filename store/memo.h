/* Spares the server a query that it has just answered. One thread at a time per connection. */
#ifndef TD_STORE_MEMO_H
#define TD_STORE_MEMO_H

#include "store/db.h"

typedef struct td_memo td_memo;

/* Until it is freed, td_db_select() on `db` repeats its answer to the same SQL and parameters. So
 * it is only for a short stretch of reading. A connection has one at a time. */
td_memo *td_memo_new(PGconn *db);
void td_memo_free(td_memo *memo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_memo, td_memo_free)

/* As td_db_query(), but through the connection's memo if it has one. */
PGresult *td_memo_query(PGconn *db, const char *sql, int count, const char *const *params,
                        struct td_error *err);

#endif
