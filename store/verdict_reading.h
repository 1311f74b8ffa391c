/* Reads back what gates decided, and what has happened since. One thread at a time per connection.
 *
 * Each function returns an array that the caller unrefs, with its text in `texts`. */
#ifndef TD_STORE_VERDICT_READING_H
#define TD_STORE_VERDICT_READING_H

#include "store/verdicts.h"

/* The JSON of its result, which the caller frees. Fails with TD_E_NOT_FOUND, also for another
 * project's. The others take the id of a verdict that this has found. */
char *td_select_verdict_json(PGconn *db, const char *project, int64_t verdict_id,
                             struct td_error *err);

/* Of struct td_brief_metric: gated ones first, and the largest change first. */
GArray *td_select_brief_metrics(PGconn *db, int64_t verdict_id, GStringChunk *texts,
                                struct td_error *err);

/* Of const char *, as in struct td_verdict_record. */
GArray *td_select_flame_graphs(PGconn *db, int64_t verdict_id, GStringChunk *texts,
                               struct td_error *err);

/* Times are in seconds since 1970. */
struct td_verdict_sequel {
    int64_t decided_at;
    const char *candidate, *branch; /* the second may be NULL */

    /* The latest verdict on the same build, of those after this one. */
    int64_t later_count, later_id, later_at;
    const char *later_verdict;

    /* The latest acceptance of that build, of those after this verdict. */
    int64_t accepted_count, accepted_at;
    const char *accepted_by, *accepted_reason;

    int64_t unseen_runs; /* that the build has now, and this verdict did not see */
};

bool td_select_verdict_sequel(PGconn *db, int64_t verdict_id, GStringChunk *texts,
                              struct td_verdict_sequel *sequel, struct td_error *err);

#endif
