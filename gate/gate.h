/* A gate from start to end: it waits for runs, reads, judges, explains and stores.
 * Safe on any thread: each call has its own connection. */
#ifndef TD_GATE_H
#define TD_GATE_H

#include "gate/judge/calibrate.h"
#include "gate/result/result.h"
#include "store/runs.h"

struct td_gate {
    struct td_gate_query query;
    const struct td_policy *policy;
    struct td_measurements *table; /* from a file, and gets its roles set; NULL for the database */
    const char *database_url;
    uint64_t runs, baseline_runs; /* that were declared, or 0; in calibration, `runs` caps a side */
    uint64_t wait_ms;             /* for the declared runs */
    bool with_flame_graphs;       /* of all scenarios, and not only those that are stored */
    const char *public_url;       /* for the links of its reports, or NULL */
};

/* The caller frees the result. Once there is a verdict, what else fails is a warning in it. */
struct td_gate_result *td_gate_run(const struct td_gate *gate, struct td_error *err);

/* Whether its declared runs have all come, for a caller that waits by itself and names the project.
 * It needs no policy. */
bool td_gate_has_runs(PGconn *db, const struct td_gate *gate, bool *has_runs, struct td_error *err);

/* As td_calibrate, on the baseline. */
struct td_calibration *td_gate_calibrate(const struct td_gate *gate, struct td_error *err);

#endif
