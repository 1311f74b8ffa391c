/* Fills measurements from the store. One thread at a time per connection. */
#ifndef TD_GATE_READ_H
#define TD_GATE_READ_H

#include "gate/policy/policy.h"
#include "store/runs.h"

/* The runs of both sides and their history, with their metrics, from one snapshot. Runs that cannot
 * be trusted or compared are unused, and those of the two sides say why. */
struct td_measurements *td_read_gate_runs(PGconn *db, const struct td_gate_query *query,
                                          const struct td_policy *policy, struct td_error *err);

/* Adds every metric of the runs of the two sides. History is most of what there is to read, so it
 * gets only those of these metrics whose rule `needs_history`. */
bool td_read_metrics(PGconn *db, struct td_measurements *measurements,
                     const struct td_policy *policy,
                     bool (*needs_history)(const struct td_rule *rule), struct td_error *err);

/* Adds these metrics, or with NULL all, of these struct td_run. */
bool td_read_metrics_of(PGconn *db, struct td_measurements *measurements,
                        const struct td_policy *policy, const GPtrArray *runs,
                        const GPtrArray *names, struct td_error *err);

#endif
