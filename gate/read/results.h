/* The metrics that a test harness measured. Nothing ties such a name to one unit, or keeps traces
 * from giving it too, so each series is held to one kind of value. One thread. */
#ifndef TD_READ_RESULTS_H
#define TD_READ_RESULTS_H

#include "gate/measurements/measurements.h"
#include "store/db.h"

/* Call it after reading the metrics of the runs in `run_ids`. A series takes the
 * kind of the candidate's or the newest run, and loses its other values. It gets a doubt if one of
 * those was to be compared. */
bool td_settle_results(PGconn *db, struct td_measurements *measurements, GHashTable *runs_by_id,
                       const GArray *run_ids, struct td_error *err);

#endif
