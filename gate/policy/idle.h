/* Finds rules that look like a check but can never fail the gate. No state. */
#ifndef TD_POLICY_IDLE_H
#define TD_POLICY_IDLE_H

#include "gate/policy/policy.h"

/* Appends a sentence for each to `warnings`, which then owns it. */
void td_warn_of_idle_rules(const struct td_policy *policy,
                           const struct td_measurements *measurements, GPtrArray *warnings);

#endif
