#include "store/listing.h"

void td_listing_clear(struct td_listing *listing)
{
    g_clear_pointer(&listing->rows, g_array_unref);
}

bool td_db_list(const struct td_listing_query *query, const char *sql,
                const struct td_row_type *type, struct td_listing *listing, struct td_error *err)
{
    /* Gives a type to the parameters that the list does not use. */
    g_autofree char *typed = g_strdup_printf(
        "WITH given AS (SELECT $1::text, $2::text, $3::text) SELECT * FROM (%s) AS listed", sql);
    g_autoptr(PGresult) result =
        td_db_query(query->db, typed,
                    TD_PARAMS(query->project, query->build, query->search,
                              TD_INT_PARAM(query->skipped), TD_INT_PARAM(query->most)),
                    err);
    if (!result)
        return false;
    listing->rows = td_rows_of(result, type, query->texts);
    listing->total = listing->rows->len ? td_db_int(result, 0, PQnfields(result) - 1) : 0;
    return true;
}
