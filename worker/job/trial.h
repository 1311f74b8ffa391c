/* Finds out whether an upload is what kills its workers.
 *
 * A dead worker cannot say why it died. So once a few have died with an upload in hand, the next
 * loads it with no other beside it, and a death then is a strike. After a strike, the next worker
 * first does nothing, for longer than the fatal try took, and longer each time. What kills workers
 * for other reasons soon kills one in such a pause, and that clears the strikes. */
#ifndef TD_JOB_TRIAL_H
#define TD_JOB_TRIAL_H

#include "worker/job/job.h"

bool td_trial_is_due(const struct td_attempt *attempt);

/* Fails with TD_E_WORKER_CRASHED once the upload has too many strikes. */
bool td_trial_check_strikes(const struct td_attempt *attempt, struct td_error *err);

/* Waits for the older loads, makes the others give way, and pauses. They go on after td_trial_end,
 * which is also due after a failure. */
bool td_trial_begin(struct td_job_tools *tools, const struct td_attempt *attempt,
                    const struct td_logger *log, struct td_error *err);
void td_trial_end(struct td_job_tools *tools);

#endif
