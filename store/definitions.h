/* The metrics that a project defines. One thread at a time per connection. */
#ifndef TD_STORE_DEFINITIONS_H
#define TD_STORE_DEFINITIONS_H

#include "store/db.h"

struct td_definition {
    char *name;
    char *spec; /* JSON, with the defaults filled in; it alone decides the version */
    int timeout_ms;
};

/* The arrays below are the caller's to unref, and their text is kept in `texts`. */

struct td_added_definition {
    const char *change; /* added, changed, restored or unchanged */
    int64_t version;
};

/* Adds all of `definitions`, or none. Gives a struct td_added_definition for each. SQL that cannot
 * be a definition fails with TD_E_USAGE. */
GArray *td_definitions_add(PGconn *db, const char *project, const GArray *definitions,
                           GStringChunk *texts, struct td_error *err);

/* Fails with TD_E_NOT_FOUND if the project has none of that name. */
bool td_definition_remove(PGconn *db, const char *project, const char *name, struct td_error *err);

/* How a current definition has fared with its project's traces. */
struct td_definition_tally {
    const char *project, *name, *spec;
    int64_t version;
    int64_t measured, unmatched, failed, expired, pending;
    const char *last_error; /* of the newest trace that failed; NULL if none has */
    int64_t failed_trace_id;
};

/* With NULL for `project`, those of all. */
GArray *td_definitions_list(PGconn *db, const char *project, GStringChunk *texts,
                            struct td_error *err);

/* The traces, as int64_t, that lack a result or have a failed one: the latter last, and otherwise
 * the newest first. `project` as above. */
GArray *td_traces_to_backfill(PGconn *db, const char *project, bool with_expired,
                              struct td_error *err);

/* Those of `trace_ids` (int64_t) that still lack a result because their events are absent. */
GArray *td_traces_pending(PGconn *db, const GArray *trace_ids, const char *project,
                          struct td_error *err);

struct td_tried_value {
    const char *status; /* as in the view defined_metric */
    double value;
    const char *unit, *error; /* may be NULL */
};

/* Evaluates a definition that is not stored, and stores nothing. It needs a transaction, which
 * its time limit makes unfit for anything but further trials. */
bool td_definition_try(PGconn *db, const struct td_definition *definition, int64_t trace_id,
                       GStringChunk *texts, struct td_tried_value *tried, struct td_error *err);

/* What a run has of a current definition of its project. */
struct td_defined_state {
    int64_t run_id;
    const char *name, *unit, *direction; /* the unit is NULL if only a value would tell it */
    const char *status; /* as above: the one of its traces' that decides the run's */
    const char *error;
};

/* `run_ids` are int64_t. With NULL for `names`, it is of all definitions. */
GArray *td_select_defined_states(PGconn *db, const GArray *run_ids, const GPtrArray *names,
                                 GStringChunk *texts, struct td_error *err);

/* What a defined metric is about, for those who explain its changes. What the definition does not
 * say is NULL. Names are patterns with * and ?. */
struct td_metric_subject {
    /* elapsed (from one marker to another), slice, thread_time, counter, memory, profile or sql.
     * NULL if the metric is not a defined one. */
    const char *kind;
    const char *measure; /* as in docs/metrics.md, such as duration, p90, cpu_time or period */
    const char *process;
    const char *slice;              /* that is measured, or during which it is measured */
    const char *event;              /* as the user spelt it, such as cycles */
    const char *function, *library; /* as in profile_function */
};

/* Of the current definition of `metric` in the project of a run. The text is kept in `texts`. */
bool td_select_metric_subject(PGconn *db, int64_t run_id, const char *metric, GStringChunk *texts,
                              struct td_metric_subject *subject, struct td_error *err);

#endif
