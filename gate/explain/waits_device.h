/* How the device differed between the sides. No state. */
#ifndef TD_GATE_WAITS_DEVICE_H
#define TD_GATE_WAITS_DEVICE_H

#include "gate/explain/waits_shift.h"

/* Fills `waits->cpus` from `rows`, of struct td_run_cpu. Returns the share of the candidate's time
 * on CPUs that it would have saved at the baseline's frequencies. */
double td_compare_cpus(struct td_waits *waits, const struct td_wait_runs *runs, const GArray *rows);

/* Fills `waits->loads` from `rows`, of struct td_run_load, without the metric's own processes:
 * one that it names, the split's, and those that match `own_processes`, which may be NULL. */
void td_compare_loads(struct td_waits *waits, const struct td_wait_runs *runs, const GArray *rows,
                      const char *metric, const char *own_processes);

#endif
