/* Stores what `git rev-list --parents` printed. One thread at a time per connection. */
#ifndef TD_ANCESTRY_ADD_H
#define TD_ANCESTRY_ADD_H

#include "base/json.h"
#include "store/db.h"

enum {
    TD_LARGEST_COMMIT_LIST = 512 << 20, /* some five million commits */
};

struct td_commits_added {
    guint listed, added; /* `added` counts parents that have no line of their own, too */
};

/* All of `file` or nothing. With a `branch`, the first line's first-parent chain is on it. */
bool td_add_commits(PGconn *db, const char *project, const char *branch, struct td_bytes file,
                    struct td_commits_added *out, struct td_error *err);

cJSON *td_commits_added_json(const char *project, const struct td_commits_added *counts);

#endif
