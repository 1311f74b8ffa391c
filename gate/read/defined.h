/* What the runs have, and lack, of the metrics that their project defines. */
#ifndef TD_GATE_DEFINED_H
#define TD_GATE_DEFINED_H

#include "gate/measurements/measurements.h"
#include "store/db.h"

/* For those runs in `run_ids` that are compared. Gives each defined metric, or only those in
 * `names` unless that is NULL, a series in their scenarios, with or without points. It says there
 * if the current version has yet to measure one of the runs, or could not. */
bool td_read_defined_metrics(PGconn *db, struct td_measurements *measurements,
                             GHashTable *runs_by_id, const GArray *run_ids, const GPtrArray *names,
                             struct td_error *err);

#endif
