/* The runs that a result's values are from. Each is listed once, and metrics refer to it by its id.
 * One thread at a time. */
#ifndef TD_GATE_RESULT_RUNS_H
#define TD_GATE_RESULT_RUNS_H

#include "gate/result/result.h"
#include "store/runs.h"

struct td_listed_run {
    struct td_run run;
    GArray *trace_ids; /* of int64_t; NULL unless the run was found in the database */
};

void td_listed_run_free(void *item);

/* Its `trace_ids`, which are made if it has none yet. */
GArray *td_listed_run_traces(struct td_listed_run *listed);

struct td_run_list {
    GTree *by_id;            /* of struct td_listed_run */
    GHashTable *sequences;   /* GBytes of ids; most metrics of a scenario and model share theirs */
    GHashTable *gone_traces; /* of int64_t: those of a stored verdict that no page shows any more */
};

struct td_run_list *td_run_list_new(void);
void td_run_list_free(struct td_run_list *list);

/* Lists the runs of `points`, which are struct td_point. Returns their ids, in that order, in
 * memory that the result owns. */
const int64_t *td_result_list_runs(struct td_gate_result *result, const GArray *points);

/* The same for int64_t, whose runs are listed one by one. */
const int64_t *td_result_keep_run_ids(struct td_gate_result *result, const GArray *ids);

/* Add a copy to `runs`, unless it is there, and to `left_out`. */
struct td_listed_run *td_result_list_run(struct td_gate_result *result, const struct td_run *run);
struct td_listed_run *td_result_leave_out(struct td_gate_result *result, const struct td_run *run);

/* NULL if it is not listed. */
const struct td_listed_run *td_result_find_run(const struct td_gate_result *result, int64_t id);

/* All, in the order of their ids. The caller unrefs the array. */
GPtrArray *td_result_runs(const struct td_gate_result *result);

/* Gives the listed runs their labels and traces, and those left out their traces. */
bool td_result_read_traces(PGconn *db, struct td_gate_result *result, struct td_error *err);

#endif
