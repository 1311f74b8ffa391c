/* The builds that drift is measured against. One thread at a time per connection. */
#ifndef TD_PINS_H
#define TD_PINS_H

#include "store/rows.h"

struct td_pin {
    const char *project, *build;
    struct td_timestamp pinned_at;
};

/* Each returns the pins that it changed or found, as an array of struct td_pin that the caller
 * unrefs, with their text in `texts`. A change that finds nothing fails with TD_E_NOT_FOUND.
 * A NULL `project` is the build's own, or for the list all. */

/* Pinning a build again makes it the latest pin. */
GArray *td_pin_add(PGconn *db, const char *project, const char *build, GStringChunk *texts,
                   struct td_error *err);
GArray *td_pin_remove(PGconn *db, const char *project, const char *build, GStringChunk *texts,
                      struct td_error *err);

/* The latest first. */
GArray *td_pin_list(PGconn *db, const char *project, GStringChunk *texts, struct td_error *err);

#endif
