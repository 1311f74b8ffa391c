/* Leaves out the runs that were recorded differently from the others of their scenario and model.
 */
#ifndef TD_GATE_CONFIGS_H
#define TD_GATE_CONFIGS_H

#include "gate/measurements/measurements.h"

/* `stored` has each run's td_stored_run, with texts of the measurements. For a run that does
 * not fit, the same place in `faults` gets the reason. Runs that already have one don't count. */
void td_find_odd_configs(struct td_measurements *measurements, const GPtrArray *stored,
                         GPtrArray *faults);

#endif
