/* Leaves out the runs that were recorded differently from the others of their scenario and model.
 */
#ifndef TD_GATE_CONFIGS_H
#define TD_GATE_CONFIGS_H

#include "gate/measurements/measurements.h"

/* `configs` has each run's store.run_config(), as a text of the measurements. For a run that does
 * not fit, the same place in `faults` gets the reason. Runs that already have one don't count. */
void td_find_odd_configs(struct td_measurements *measurements, const GPtrArray *configs,
                         GPtrArray *faults);

#endif
