/* The lists on a project's pages. Times are seconds since 1970, and text that is not known is NULL.
 */
#ifndef TD_STORE_OVERVIEW_H
#define TD_STORE_OVERVIEW_H

#include "store/listing.h"

/* When `detect` last searched the project; 0 if it is not known to have. */
bool td_select_detected_at(PGconn *db, const char *project, int64_t *at, struct td_error *err);

struct td_project_state {
    bool has_runs, has_runs_without_build;
    int64_t detected_at;
    int64_t ranked_devices; /* those of its devices that were compared with their peers */
};

bool td_select_project_state(PGconn *db, const char *project, struct td_project_state *state,
                             struct td_error *err);

/* The newest first. The search is in names, branches and commits. */
td_lister td_list_builds;
struct td_listed_build {
    const char *build, *branch, *commit;
    int64_t runs, active_at;
    int64_t verdict_id; /* the gravest of the latest on each run; 0 if it has none */
    const char *verdict;
    int64_t earlier_failures; /* its verdicts before that one that are no pass */
    bool has_later_verdict;
    int64_t unseen_runs; /* by any verdict */
};

/* A build's, the newest first. */
td_lister td_list_verdicts;
struct td_listed_verdict {
    int64_t id, decided_at;
    const char *verdict, *baseline;
};

/* Those that were neither replayed nor dismissed, the newest first. */
td_lister td_list_rejections;
struct td_listed_rejection {
    const char *upload_id, *code, *message, *source, *build, *device;
    int64_t finished_at;
};

/* Those with a run in the project that are slow or in quarantine. */
td_lister td_list_devices;
struct td_listed_device {
    const char *device, *model;
    bool is_quarantined;
    const char *reason;    /* of the quarantine */
    double slower_percent; /* NaN unless it is slow */
    int64_t ranked_at;
};

/* The metrics of each scenario and model's newest runs, or those of a build, by scenario. Only a
 * search finds those for which a trace had no room in its roll-ups. */
td_lister td_list_metrics;
struct td_listed_metric {
    const char *name, *unit, *scenario;
};

#endif
