/* Frame pointers skip the caller of a function that has set up no frame: a small leaf always, and
 * any function in its first and last instructions. The stack then has it under its caller's caller.
 * No state. */
#ifndef TD_SEARCH_SKIPPED_H
#define TD_SEARCH_SKIPPED_H

#include "gate/search/search.h"

/* Marks the suspects whose growth is in a leaf that may lack its caller. Where a function beside
 * the leaf grew as that caller would, it goes before the leaf or takes its place. */
void td_allow_for_skipped_callers(const struct td_profiles *profiles, GArray *suspects);

#endif
