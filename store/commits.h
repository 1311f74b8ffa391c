/* A project's commits, and the branches that they are on. One thread at a time per connection. */
#ifndef TD_STORE_COMMITS_H
#define TD_STORE_COMMITS_H

#include "store/rows.h"

struct td_stored_commit {
    const char *hash;
    const char *parents; /* their hashes, with spaces between */
    int64_t place;
};

struct td_stored_member {
    const char *hash;
    int64_t arrival;
    bool is_dropped;
};

/* Keeps other writers from the project's commits until the transaction ends. */
bool td_lock_commits(PGconn *db, const char *project, struct td_error *err);

/* These give arrays that the caller unrefs, with their text in `texts`. */

/* Of struct td_stored_commit, in no order. Their places count from 0 without a gap. */
GArray *td_select_commits(PGconn *db, const char *project, GStringChunk *texts,
                          struct td_error *err);

/* Of struct td_stored_member: the commits that have been on a branch. */
GArray *td_select_members(PGconn *db, const char *project, const char *branch, GStringChunk *texts,
                          struct td_error *err);

/* Of const char *: the branches that have commits. */
GArray *td_select_branches(PGconn *db, const char *project, GStringChunk *texts,
                           struct td_error *err);

/* These add the rows, or replace those of the same hashes. */
bool td_write_commits(PGconn *db, const char *project, const GArray *commits, struct td_error *err);
bool td_write_members(PGconn *db, const char *project, const char *branch, const GArray *members,
                      struct td_error *err);

#endif
