/* What a page shows of runs, of change points and of one metric's history. Arrays are the caller's
 * to unref, and have their text in `texts`. One thread at a time per connection. */
#ifndef TD_STORE_HISTORY_H
#define TD_STORE_HISTORY_H

#include "store/detection.h"
#include "store/listing.h"

struct td_run_summary {
    int64_t id, run_at;
    const char *build, *scenario, *model, *device, *label; /* each may be NULL */
    const char *traces; /* an array of their ids, for td_array_next_int */
    const char *fault;  /* why it does not count; NULL if it does */
};

/* A build's, by scenario and model. Their faults are those that show without their peers. */
td_lister td_list_runs;

struct td_listed_change {
    const char *branch, *scenario, *model, *metric, *unit, *kind, *verdict;
    const char *build, *previous_build, *commit_range; /* the last may be NULL */
    double before, after, percent;                     /* the last is NaN from zero */
    bool is_accepted, decoder_changed;
    bool is_undone;  /* later steps took back at least nine tenths of it */
    bool lacks_runs; /* its build has none of this scenario and model any more */
    int64_t other_metrics;
};

/* The newest first. Unless the query names a build, the metrics that changed alike at one place are
 * one row, that of the largest change. Open are those that are no improvement, accepted or undone.
 */
td_lister td_list_changes, td_list_open_changes;

/* Where a history is. A label that was not given is "". */
struct td_history_query {
    PGconn *db;
    GStringChunk *texts;
    struct td_track track; /* without a pinned build */
    const char *metric;
};

struct td_history_choice {
    const char *branch, *scenario, *model; /* those that the query is for */
};

/* The project's branches as struct td_history_choice, the likeliest first: those of `build`, which
 * may be NULL, then those with a known ancestry, then by their number of runs. */
GArray *td_select_branch_choices(const struct td_history_query *query, const char *build,
                                 struct td_error *err);

/* Its scenarios and models, likewise: those of `build`, then those with runs that name the track's
 * branch, then those whose newest run has the metric. */
GArray *td_select_setting_choices(const struct td_history_query *query, const char *build,
                                  struct td_error *err);

struct td_track_build {
    const char *build, *commit; /* the latter may be NULL */
};

/* All builds of the track as struct td_track_build, the newest first. */
GArray *td_select_track_builds(const struct td_history_query *query, struct td_error *err);

/* The runs of `count` builds before the `skipped` newest as struct td_run_summary, in their order
 * and with the faults for which `detect` leaves them out by default. Only those of the build
 * `chosen`, which may be NULL, have their traces. */
GArray *td_select_history_runs(const struct td_history_query *query, guint skipped, guint count,
                               const char *chosen, struct td_error *err);

/* What was decided about the metric in a build. */
struct td_decision {
    int64_t verdict_id;  /* the latest that covers this scenario and model; 0 if none does */
    const char *verdict; /* on the metric */
    bool is_gated;
    const char *accepted_by, *reason; /* NULL unless it was accepted */
    bool is_accepted_since;           /* after that verdict */
};

/* A struct td_decision for each of these names of builds. */
GArray *td_select_decisions(const struct td_history_query *query, const GPtrArray *builds,
                            struct td_error *err);

/* All that are stored, as struct td_listed_change, the newest first. */
GArray *td_select_history_changes(const struct td_history_query *query, struct td_error *err);

#endif
