/* Which commits are on a branch. One thread at a time per connection. */
#ifndef TD_ANCESTRY_BRANCH_H
#define TD_ANCESTRY_BRANCH_H

#include "gate/ancestry/graph.h"

/* Puts the first-parent chain of `head`, which may be NULL, on the branch; follows the chains that
 * it had as far as the sorted graph reaches; and marks what a force push has dropped. */
bool td_update_branch(PGconn *db, const char *project, const char *branch,
                      const struct td_commit_graph *graph, const struct td_commit *head,
                      struct td_error *err);

/* The set of its commits, without the dropped ones. `branch` may be NULL, and then has none. */
bool *td_read_branch(PGconn *db, const char *project, const char *branch,
                     const struct td_commit_graph *graph, struct td_error *err);

#endif
