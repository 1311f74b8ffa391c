/* Chooses the runs of the baseline and of history, for each scenario and model.
 * One thread at a time per connection. */
#ifndef TD_GATE_READ_BASELINES_H
#define TD_GATE_READ_BASELINES_H

#include "gate/policy/policy.h"
#include "gate/read/lineage.h"

/* What the steps of reading one gate's runs share. */
struct td_reading {
    PGconn *db;
    const struct td_gate_query *query;
    const struct td_policy *policy;
    struct td_lineage *lineage;
    struct td_measurements *measurements;
};

struct td_chosen_run {
    struct td_stored_run stored;
    enum td_role role;
    bool has_run_on_branch; /* as in struct td_run */
};

/* An array of struct td_chosen_run, which the caller unrefs: the oldest build first, and the
 * candidate last. Each choice, with its reason, goes into the measurements' `baselines`. */
GArray *td_choose_runs(const struct td_reading *reading, struct td_error *err);

/* The same for one build's usable runs, if it has enough to be a baseline; otherwise empty. */
GArray *td_choose_runs_of(const struct td_reading *reading, const char *build, const char *scenario,
                          const char *model, struct td_error *err);

/* Copies it, without regard to its fault. */
struct td_run *td_add_chosen_run(struct td_measurements *measurements,
                                 const struct td_chosen_run *run);

#endif
