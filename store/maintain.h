/* Retention and upkeep: runs the tasks that store.due lists, each in short transactions.
 *
 * It keeps no state, so it can be stopped anywhere, and several may run at once. */
#ifndef TD_MAINTAIN_H
#define TD_MAINTAIN_H

#include "store/db.h"

enum td_retention_period {
    TD_DETAIL_DAYS,
    TD_ROLLUP_DAYS,
    TD_VERDICT_DAYS,
    TD_SYMBOL_DAYS,
    TD_ARCHIVE_DAYS,
    TD_RETENTION_PERIODS,
};

struct td_retention {
    uint64_t days[TD_RETENTION_PERIODS];
    int64_t lock_wait_ms; /* for the whole run */
    bool dry_run;
};

struct td_maintenance_result {
    const char *name;  /* such as "traces_expired" */
    int64_t done;      /* in a dry run, due */
    int64_t postponed; /* in use, and left to the next run */
};

/* Appends a td_maintenance_result to `results` for each task. */
bool td_maintain(const char *url, const struct td_retention *retention, GArray *results,
                 struct td_error *err);

#endif
