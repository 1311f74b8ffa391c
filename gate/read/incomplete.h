/* Finds the runs that lack some of their traces, which would make a build look faster. */
#ifndef TD_INCOMPLETE_H
#define TD_INCOMPLETE_H

#include "gate/measurements/measurements.h"
#include "store/db.h"

/* `faults` has a text or NULL for each run. A run that does not declare its parts gets one if it
 * has fewer traces than its peers, the compared runs of its scenario and model; or more, alone. */
bool td_find_incomplete_runs(PGconn *db, struct td_measurements *measurements, GPtrArray *faults,
                             struct td_error *err);

#endif
