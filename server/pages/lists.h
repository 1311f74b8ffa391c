/* Long lists, and the tables that several pages have. No state. */
#ifndef TD_SERVER_LISTS_H
#define TD_SERVER_LISTS_H

#include "server/pages/frame.h"
#include "store/history.h"

/* A page in the making. */
typedef struct td_sheet {
    const struct td_request *request;
    struct td_outline *outline;
    GPtrArray *pool;     /* the outline's */
    GStringChunk *texts; /* of what was read */
    PGconn *db;
} td_sheet;

struct td_sheet td_sheet_make(const struct td_request *request);
void td_sheet_clear(struct td_sheet *sheet);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(td_sheet, td_sheet_clear)

/* A query for `most` rows, from the parameters `build`, `search` and `skip`. */
bool td_sheet_query(const struct td_sheet *sheet, int64_t most, struct td_listing_query *query,
                    struct td_error *err);

/* Says which rows are shown, unless all are, and links to the others. `list` is the parameter of
 * that name, or NULL. */
void td_sheet_add_pager(const struct td_sheet *sheet, const char *path, const char *list,
                        const struct td_listing_query *query, const struct td_listing *listing);

/* Phrases. The first links to a build's page, and is empty for NULL. */
const char *td_say_build(const struct td_sheet *sheet, const char *build);
const char *td_say_commit(GPtrArray *pool, const char *commit);
const char *td_say_run(GPtrArray *pool, const struct td_run_summary *run);

/* When `detect` last ran, or that it never did. */
const char *td_say_detection(GPtrArray *pool, int64_t detected_at);

/* A table of struct td_listed_change. */
void td_sheet_add_changes(const struct td_sheet *sheet, const GArray *changes);

#endif
