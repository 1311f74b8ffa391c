/* Turns the rows of a query into plain structs, so that no other folder handles a PGresult.
 * One thread at a time per connection. */
#ifndef TD_ROWS_H
#define TD_ROWS_H

#include "store/db.h"

struct td_row {
    const PGresult *result;
    int index;
    GStringChunk *texts;
};

struct td_row_type {
    size_t size; /* of the struct */
    void (*read)(const struct td_row *row, void *item);
};

/* An array with a struct for each row, which the caller unrefs. Their text is kept in `texts`. */
GArray *td_db_select(PGconn *db, const char *sql, int count, const char *const *params,
                     const struct td_row_type *type, GStringChunk *texts, struct td_error *err);

/* The same of a result that is at hand. */
GArray *td_rows_of(const PGresult *result, const struct td_row_type *type, GStringChunk *texts);

/* The same for a query of one column of integers: an array of int64_t. */
GArray *td_db_select_ints(PGconn *db, const char *sql, int count, const char *const *params,
                          struct td_error *err);

/* The same for one of text: an array of const char *. */
GArray *td_db_select_texts(PGconn *db, const char *sql, int count, const char *const *params,
                           GStringChunk *texts, struct td_error *err);

/* Passes on what td_db_select() gave, unless that is empty: then it unrefs it, and fails with
 * TD_E_NOT_FOUND and the message "subject: complaint". */
GArray *td_require_rows(GArray *items, const char *subject, const char *complaint,
                        struct td_error *err);

/* SQL's NULL gives NULL, 0 and false. */
const char *td_row_text(const struct td_row *row, int column);
int64_t td_row_int(const struct td_row *row, int column);
double td_row_double(const struct td_row *row, int column);
bool td_row_bool(const struct td_row *row, int column);

/* A timestamptz, in the connection's time zone. */
struct td_timestamp {
    const char *iso;     /* ISO 8601, for programs */
    const char *rounded; /* to the second, for people */
};

/* The two columns of a struct td_timestamp, for a select list. */
#define TD_TIMESTAMP_SQL(column) "to_json(" column ") #>> '{}', " column "::timestamptz(0)"

/* A timestamptz as seconds since 1970, for a select list. */
#define TD_SECONDS_SQL(column) "floor(date_part('epoch', " column "))::bigint"

/* For store.run_fault(), where no policy is at hand: the default one's. */
#define TD_MAX_LOST_SHARE_SQL "0.01"

#endif
