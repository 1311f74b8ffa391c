/* What `detect` reads and stores. One thread at a time per connection. */
#ifndef TD_STORE_DETECTION_H
#define TD_STORE_DETECTION_H

#include "store/rows.h"

/* What is NULL does not narrow. */
struct td_track_query {
    const char *project, *branch, *scenario, *model;
    const char *baseline; /* NULL for the latest pinned build */
};

/* The runs that make one history. A label that was not given is "". */
struct td_track {
    const char *project, *branch, *scenario, *model;
    const char *pinned; /* a build, or NULL */
};

/* The tracks that are still in use: an array of struct td_track that the caller unrefs, with their
 * text in `texts`. */
GArray *td_select_tracks(PGconn *db, const struct td_track_query *query, GStringChunk *texts,
                         struct td_error *err);

struct td_track_run {
    int64_t id;
    const char *build;
    const char *device; /* may be NULL */
    bool is_history;    /* false if it was read only because its build is pinned */
    bool is_trusted;
};

/* The runs of its latest builds and of its pinned one, in order of ancestry: likewise an array of
 * struct td_track_run. */
GArray *td_select_track_runs(PGconn *db, const struct td_track *track, uint64_t builds,
                             double max_lost_share, GStringChunk *texts, struct td_error *err);

enum td_change_kind {
    TD_CHANGE_STEP,
    TD_CHANGE_DRIFT,
};

enum td_change_verdict {
    TD_CHANGE_REGRESSION,
    TD_CHANGE_IMPROVEMENT,
    TD_CHANGE_NEUTRAL, /* of a metric without a direction */
};

/* As in the view change_point. */
const char *td_change_kind_name(enum td_change_kind kind);
const char *td_change_verdict_name(enum td_change_verdict verdict);

struct td_change_point {
    const char *project, *branch, *scenario, *model, *metric, *unit;
    enum td_change_kind kind;
    enum td_change_verdict verdict;
    const char *build;          /* the first at the new level; for drift, the latest */
    const char *previous_build; /* the last at the old level; for drift, the pinned one */
    size_t index;               /* of `build` among those that were read; not stored */
    double before, after;
    double change_percent; /* NaN from zero */
    size_t group;          /* shared by the metrics that changed at one place; not stored */

    /* The store fills these in. Text is NULL where it is not known. */
    const char *commit, *previous_commit, *commit_range;
    bool decoder_changed, accepted;
    bool is_news; /* recent, and found by no earlier search */
};

/* What one search for change points covered, and found. */
struct td_change_search {
    const GArray *run_ids;    /* of int64_t, in order */
    const GPtrArray *metrics; /* their names */
    int margin;    /* a stored step within this many builds of the first was better seen before */
    GArray *found; /* of struct td_change_point */
};

/* Replaces the track's change points in the builds and metrics that the search covered, and fills
 * in the rest of those found, with its text in `texts`. It needs a transaction. */
bool td_replace_change_points(PGconn *db, const struct td_track *track,
                              const struct td_change_search *search, GStringChunk *texts,
                              struct td_error *err);

/* Forgets those of builds that were deleted or relabelled, in `project` or with NULL in all. */
bool td_drop_stale_change_points(PGconn *db, const char *project, struct td_error *err);

/* A row of the view device_rank. */
struct td_device_rank {
    const char *model, *device;
    size_t runs, peers;
    double slower_percent;
    bool is_outlier;
};

/* Replaces the ranks of `model`, or with NULL of all. `ranks` are struct td_device_rank. */
bool td_replace_device_ranks(PGconn *db, const char *model, const GArray *ranks,
                             struct td_error *err);

#endif
