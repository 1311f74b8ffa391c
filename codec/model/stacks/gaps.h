/* Table profile_gap: the samples that lack a name or callers, and why. The decoding thread only. */
#ifndef TD_STACK_GAPS_H
#define TD_STACK_GAPS_H

#include "codec/model/stacks/stacks.h"

/* Once the locations are named. The trace's count of cut_stacks must be complete: it tells which
 * files unwinding lacked. */
void td_stacks_write_gaps(const struct td_stacks *stacks);

#endif
