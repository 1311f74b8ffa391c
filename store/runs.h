/* The runs that a gate compares, and their metrics. One thread at a time per connection. */
#ifndef TD_STORE_RUNS_H
#define TD_STORE_RUNS_H

#include "store/rows.h"

/* What is NULL does not narrow. */
struct td_gate_query {
    const char *project;   /* as the user gave it, until td_resolve_project() has decided */
    const char *candidate; /* NULL to read only a baseline and its history */
    const char *baseline;  /* a build; or NULL, for the latest builds of a branch */
    const char *baseline_branch;
    uint64_t baseline_builds;
    const char *scenario, *model;
};

/* As store.largest_changes() numbers them. */
enum td_stored_role {
    TD_STORED_BASELINE,
    TD_STORED_CANDIDATE,
};

/* The arrays below are the caller's to unref, and their text is kept in `texts`. Times are in
 * microseconds since 1970. */

#define TD_MICROSECONDS_SQL(time) "(extract(epoch FROM " time ") * 1e6)::bigint"

/* A build's runs of one scenario on one model. A label that was not given is "". */
struct td_run_tally {
    const char *build, *scenario, *model;
    int64_t runs, last_at;
};

/* Those of these builds, under the query's scenario and model. */
GArray *td_select_run_tallies(PGconn *db, const struct td_gate_query *query,
                              const GPtrArray *builds, GStringChunk *texts, struct td_error *err);

struct td_stored_build {
    const char *name;
    const char *commit, *branch; /* may be NULL; the commit is a full hash if ancestry has it */
    int64_t first_at;
};

bool td_locate_build(PGconn *db, const char *project, const char *name, GStringChunk *texts,
                     struct td_stored_build *out, struct td_error *err);

/* Those of a branch, or with NULL of all, as store.builds_on() orders them: newest first. */
GArray *td_select_branch_builds(PGconn *db, const char *project, const char *branch,
                                GStringChunk *texts, struct td_error *err);

struct td_run_query {
    const char *project;
    const GPtrArray *builds;
    const char *scenario, *model; /* "" for runs without the label */
    double max_lost_share;        /* of a run's events; past it the run has a fault */
};

/* How much was loaded of a run. */
struct td_run_extent {
    int64_t traces;
    int64_t recordings;  /* fewer than traces, if some are the files of a split recording */
    double duration;     /* that its .htrace files cover, in ns */
    bool declares_parts; /* an upload said how many traces it has */
};

struct td_stored_run {
    int64_t id;
    const char *build, *scenario, *model, *device; /* NULL if not given */
    const char *fault;                             /* why its numbers cannot be trusted, or NULL */
    const char *config; /* how it was recorded: a line for each recorder and setting */
    int64_t contents;   /* a bit for each kind of data that several recorders give metrics of */
    int64_t run_at;
    struct td_run_extent extent;
};

/* Of struct td_stored_run, in no order. */
GArray *td_select_runs(PGconn *db, const struct td_run_query *query, GStringChunk *texts,
                       struct td_error *err);

struct td_metric_query {
    const GArray *run_ids;     /* of int64_t */
    const GPtrArray *names;    /* NULL for all */
    const GPtrArray *patterns; /* with * and ?: wanted even where a trace's limit cut them off */
};

/* Its text lasts only as long as the call that is given it. */
struct td_stored_metric {
    int64_t run_id;
    const char *name, *unit, *direction;
    double value;
};

typedef void td_metric_user(void *context, const struct td_stored_metric *metric);

/* Calls `use` for each metric of each run, with one in memory at a time. */
bool td_each_run_metric(PGconn *db, const struct td_metric_query *query, td_metric_user *use,
                        void *context, struct td_error *err);

/* An event of one type of core, and the event that sums it over all types. */
struct td_core_event {
    const char *name, *combined_name; /* as in metrics */
};

/* Those of these runs: an array that the caller unrefs, with its text in `texts`. */
GArray *td_select_core_events(PGconn *db, const GArray *run_ids, GStringChunk *texts,
                              struct td_error *err);

/* The decoder versions that loaded these runs, in order: an array of int64_t that the caller
 * unrefs. `run_ids` are int64_t too. */
GArray *td_select_decoder_versions(PGconn *db, const GArray *run_ids, struct td_error *err);

/* Those of these runs whose overflow metrics have not all outlived their detail. Likewise. */
GArray *td_select_cut_runs(PGconn *db, const GArray *run_ids, struct td_error *err);

/* The CPU time of these runs that lost switches left to no thread, in ns a run. */
bool td_select_uncounted_time(PGconn *db, const GArray *run_ids, int64_t *ns, struct td_error *err);

struct td_arrivals {
    int64_t runs;
    int64_t rejected; /* uploads */
};

/* How much of a build is there, under the query's scenario and model. */
bool td_count_arrivals(PGconn *db, const struct td_gate_query *query, const char *build,
                       struct td_arrivals *out, struct td_error *err);

/* How many of these runs have a file that was sent again under another model. */
bool td_count_disputed_runs(PGconn *db, const GArray *run_ids, int64_t *count,
                            struct td_error *err);

/* What lets a user find a run again. */
struct td_labelled_trace {
    int64_t run_id;
    const char *run_label; /* may be NULL */
    int64_t trace_id;      /* 0 for a run without a trace */
};

/* Those of these runs, whose ids are int64_t, in order of run and trace: an array that the caller
 * unrefs, with its text in `texts`. */
GArray *td_select_labelled_traces(PGconn *db, const GArray *run_ids, GStringChunk *texts,
                                  struct td_error *err);

/* All about a value that a test harness gave a run, but its number. */
struct td_result_kind {
    int64_t run_id;
    const char *name, *unit, *direction;
    bool is_estimate;
};

/* Of struct td_result_kind, with the text kept in `texts`; the caller unrefs it. `run_ids` are
 * int64_t. */
GArray *td_select_result_kinds(PGconn *db, const GArray *run_ids, GStringChunk *texts,
                               struct td_error *err);

#endif
