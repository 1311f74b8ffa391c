/* Table profile_gap: the samples that lack a name or callers, and why. The decoding thread only. */
#ifndef TD_STACK_GAPS_H
#define TD_STACK_GAPS_H

#include "codec/model/stacks/stacks.h"

/* Subjects of cut_stacks from a recorder that unwinds on the device. */
#define TD_CUT_ON_DEVICE "(unwinding failed on the device)"
#define TD_NO_STACK_PREFIX "(no stack: "

/* Once the locations are named. The trace's count of cut_stacks must be complete: it tells which
 * files unwinding lacked. */
void td_stacks_write_gaps(const struct td_stacks *stacks);

#endif
