/* Finds the metrics that are one type of core's part of another, on a hybrid CPU. */
#ifndef TD_GATE_READ_HYBRID_H
#define TD_GATE_READ_HYBRID_H

#include "gate/measurements/measurements.h"
#include "store/runs.h"

/* Sets `all_cores` in the series of the compared runs, which must have been read. */
bool td_link_core_metrics(PGconn *db, struct td_measurements *measurements, struct td_error *err);

#endif
