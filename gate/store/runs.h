/* Reads what a gate compares from PostgreSQL. One thread at a time per connection. */
#ifndef TD_GATE_RUNS_H
#define TD_GATE_RUNS_H

#include "gate/policy/policy.h"
#include "store/db.h"

/* What is NULL does not narrow. */
struct td_gate_query {
    const char *candidate; /* NULL to read only a baseline and its history */
    const char *baseline;  /* a build; or NULL, for the latest builds of a branch */
    const char *baseline_branch;
    uint64_t baseline_builds;
    const char *scenario, *model;
};

/* The runs of both sides and their history, with their metrics. Runs that cannot be trusted or
 * compared are unused; those of the two sides are appended to `left_out` with the reason. */
struct td_measurements *td_gate_read(PGconn *db, const struct td_gate_query *query,
                                     const struct td_policy *policy, cJSON *left_out,
                                     struct td_error *err);

/* Adds the metrics of both sides, or with TD_ROLE_HISTORY those of history. `names` is NULL for all
 * of them. */
bool td_read_metrics(PGconn *db, struct td_measurements *measurements,
                     const struct td_policy *policy, enum td_role role, const GPtrArray *names,
                     struct td_error *err);

/* Adds a warning to `result` unless one decoder version loaded all runs of the two sides. */
bool td_gate_check_decoders(PGconn *db, const struct td_measurements *measurements, cJSON *result,
                            struct td_error *err);

struct td_arrivals {
    int64_t runs, rejected;
};

/* How much of a build is there, under the query's scenario and model. */
bool td_gate_arrivals(PGconn *db, const struct td_gate_query *query, const char *build,
                      struct td_arrivals *out, struct td_error *err);

/* Stores a gate's result, and adds its `verdict_id`. */
bool td_gate_store(PGconn *db, const char *candidate, const struct td_policy *policy, cJSON *result,
                   struct td_error *err);

#endif
