/* A part of a long list, for a page that says what it leaves out. One thread at a time per
 * connection. */
#ifndef TD_STORE_LISTING_H
#define TD_STORE_LISTING_H

#include "store/rows.h"

struct td_listing_query {
    PGconn *db;
    GStringChunk *texts; /* keeps the text of the rows */
    const char *project;
    const char *build;  /* NULL for all; "" for what names none */
    const char *search; /* a part of a name, in either letter case; or NULL */
    int64_t skipped, most;
};

typedef struct td_listing {
    GArray *rows;
    int64_t total; /* with those before and after them; 0 if there are no rows */
} td_listing;

void td_listing_clear(struct td_listing *listing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(td_listing, td_listing_clear)

typedef bool td_lister(const struct td_listing_query *query, struct td_listing *listing,
                       struct td_error *err);

/* For the files of this folder. `sql` gets the project, build, search, skipped and most as $1 to
 * $5, and has the total as its last column. */
bool td_db_list(const struct td_listing_query *query, const char *sql,
                const struct td_row_type *type, struct td_listing *listing, struct td_error *err);

#endif
