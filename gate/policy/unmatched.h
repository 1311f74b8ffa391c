/* Defined metrics that seem to be judged, but match too little for that. No state. */
#ifndef TD_UNMATCHED_H
#define TD_UNMATCHED_H

#include "gate/policy/policy.h"

/* Appends text that the array must free. */
void td_warn_of_unmatched_definitions(const struct td_policy *policy,
                                      const struct td_measurements *measurements,
                                      GPtrArray *warnings);

#endif
