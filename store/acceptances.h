/* Changes that were declared intended. One thread at a time per connection.
 *
 * Each function gives an array of struct td_acceptance, oldest first, which the caller unrefs.
 * Their text is kept in `texts`. */
#ifndef TD_STORE_ACCEPTANCES_H
#define TD_STORE_ACCEPTANCES_H

#include "store/rows.h"

struct td_acceptance {
    const char *build, *metric;
    const char *scenario; /* NULL for all */
    const char *accepted_by;
    struct td_timestamp accepted_at;
    const char *reason;             /* may be NULL */
    const char *commit, *merged_as; /* may be NULL; full hashes where ancestry has them */
    int64_t first_run_at;           /* of the build, in microseconds since 1970 */
    bool only_absence;              /* it was accepted as missing */
    double change_percent;          /* 0 if it is not known */
};

/* What is NULL or empty does not narrow. */
struct td_acceptance_choice {
    const char *project, *build, *scenario;
    const GPtrArray *metrics;
};

struct td_acceptance_note {
    const char *user, *reason, *merged_as; /* may be NULL */
};

/* Without metrics, those that failed in the build's last verdict, each in its scenario. It gives
 * all that the build has accepted. */
GArray *td_acceptance_add(PGconn *db, const struct td_acceptance_choice *choice,
                          const struct td_acceptance_note *note, GStringChunk *texts,
                          struct td_error *err);

GArray *td_acceptance_remove(PGconn *db, const struct td_acceptance_choice *choice,
                             GStringChunk *texts, struct td_error *err);

GArray *td_acceptance_list(PGconn *db, const struct td_acceptance_choice *choice,
                           GStringChunk *texts, struct td_error *err);

#endif
