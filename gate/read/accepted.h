/* Applies acceptances to the metrics that were read. One thread at a time per connection. */
#ifndef TD_GATE_READ_ACCEPTED_H
#define TD_GATE_READ_ACCEPTED_H

#include "gate/read/baselines.h"

/* Marks what was accepted of the candidate. For a metric that an earlier build had accepted, it
 * takes the builds from before that out of the baseline and of history. Where that leaves no
 * baseline, the accepted build's runs stand in. */
bool td_apply_acceptances(const struct td_reading *reading, struct td_error *err);

#endif
