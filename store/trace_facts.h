/* What one project may know of one trace. One thread at a time per connection.
 *
 * Each list is an array that the caller unrefs, with its text in `texts`. */
#ifndef TD_STORE_TRACE_FACTS_H
#define TD_STORE_TRACE_FACTS_H

#include "store/rows.h"

struct td_trace_scope {
    PGconn *db;
    const char *trace_id, *project;
    GStringChunk *texts;
};

/* As in the view `trace`. */
struct td_trace_facts {
    const char *format, *sha256, *detail, *original;
    const char *perf_dialect; /* NULL without a CPU profile */
    int64_t size, events, decoder_version;
    int64_t start_ts, end_ts; /* 0 without events */
    bool is_unfinished;
    bool is_expired;      /* even if its events were restored */
    bool lacks_events;    /* in the database, now */
    int64_t successor_id; /* under which the project uploaded an expired one again; or 0 */

    /* What the file gave, whether or not it is here now. */
    int64_t frames, slices, switches, stacks, overflow_metrics;
};

/* Fails with TD_E_NOT_FOUND unless the project has uploaded it. The others rely on this check. */
bool td_select_trace_facts(const struct td_trace_scope *scope, struct td_trace_facts *facts,
                           struct td_error *err);

struct td_trace_upload {
    int64_t total;       /* of the project's, listed or not */
    int64_t uploaded_at; /* seconds since 1970 */
    const char *source;  /* may be NULL */
    const char *labels;  /* a JSON object of strings */
};

/* The latest first. */
GArray *td_select_trace_uploads(const struct td_trace_scope *scope, int most, struct td_error *err);

/* Its labels may be NULL. */
struct td_trace_run {
    int64_t total, run_id;
    const char *build, *scenario, *model, *device, *branch, *commit;
    const char *flaw;         /* why gates leave it out by default; or NULL */
    const char *other_traces; /* an array, for td_array_next_int */
};

/* The latest first. */
GArray *td_select_trace_runs(const struct td_trace_scope *scope, int most, struct td_error *err);

struct td_trace_verdict {
    int64_t total, verdict_id, decided_at;
    const char *verdict, *candidate, *baseline; /* the last may name several, or be empty */
    bool is_candidate;                          /* a build of the trace is */
    bool is_of_other_runs;                      /* of that build than the trace's */
};

/* Those with a build of the trace on either side: first its own, and the latest first. */
GArray *td_select_trace_verdicts(const struct td_trace_scope *scope, int most,
                                 struct td_error *err);

struct td_trace_defect {
    const char *kind; /* as in the view `quality` */
    double count;
    const char *subject; /* that has the most; may be NULL */
    int64_t subjects;
};

GArray *td_select_trace_defects(const struct td_trace_scope *scope, struct td_error *err);

#endif
