/* nativehook and hiebpf record no build ids, but other parts of the same upload can say which
 * build a file was. Nothing is taken from another trace. The decoding thread only. */
#ifndef TD_STACK_BUILD_IDS_H
#define TD_STACK_BUILD_IDS_H

#include "codec/model/stacks/stacks.h"

/* From the trace's companions that list them, in lines of "BUILD_ID PATH". After the plugins. */
bool td_build_ids_from_lists(struct td_trace *trace, struct td_error *err);

/* For those that are left: from the trace's CPU profile, where it sampled the same process in the
 * same file. */
void td_build_ids_from_profile(struct td_stacks *stacks);

#endif
