/* Time of threads whose process the traces do not give. It may belong to any process, so a policy
 * that gates a process's time gates this as well. No state. */
#ifndef TD_UNOWNED_H
#define TD_UNOWNED_H

#include "gate/policy/policy.h"

#define TD_UNOWNED_CPU_TIME "cpu_time/[unknown]"

/* Whether the series is such time, of all those threads or of one, and the policy gates that kind
 * of time for some process in its scenario. */
bool td_policy_doubts_owner(const struct td_policy *policy, const struct td_series *series);

#endif
