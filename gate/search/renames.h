/* Pairs a function that only the baseline has with one that only the candidate has. No state. */
#ifndef TD_SEARCH_RENAMES_H
#define TD_SEARCH_RENAMES_H

#include "gate/search/profiles.h"

/* Merges each such pair under its new name. The profiles must be finished, and are so after. */
void td_merge_renames(struct td_profiles *profiles);

#endif
