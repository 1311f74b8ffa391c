/* One metric along one branch, in one scenario and on one model: what its page shows. */
#ifndef TD_SERVER_SERIES_H
#define TD_SERVER_SERIES_H

#include "store/history.h"

enum {
    TD_SHOWN_BUILDS = 100,
};

struct td_shown_run {
    struct td_run_summary stored;
    double value; /* NaN if it has none */
};

struct td_shown_build {
    const char *name, *commit;
    GArray *runs;  /* of struct td_shown_run */
    guint counted; /* those with a value and without a fault */
    double level;  /* their median; NaN without any */
    struct td_decision decision;
    const struct td_listed_change *step; /* from the build before; or NULL */
};

typedef struct td_shown_series {
    struct td_history_query query;       /* with what was chosen for the labels that it lacked */
    GArray *branches, *settings;         /* of struct td_history_choice */
    GArray *builds;                      /* of struct td_shown_build, the oldest first */
    guint newer, older;                  /* how many builds are not among them */
    const struct td_shown_build *chosen; /* NULL if the one that was asked for is not there */
    const char *unit;                    /* NULL if no run has a value */
    const char *direction;
    GArray *changes; /* of struct td_listed_change; also those of other builds */
} td_shown_series;

/* Reads the builds before the `skipped` newest, or if they lack `build`, those around it. Without
 * a `build`, the last of them is chosen. The text is kept in the query's. */
struct td_shown_series *td_shown_series_read(const struct td_history_query *query,
                                             const char *build, guint skipped,
                                             struct td_error *err);
void td_shown_series_free(struct td_shown_series *series);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_shown_series, td_shown_series_free)

static inline struct td_shown_build *td_shown_build_at(const struct td_shown_series *series,
                                                       guint index)
{
    return &g_array_index(series->builds, struct td_shown_build, index);
}

#endif
