/* Looks down from a function that grew: is the growth its own affair, or a callee's? No state. */
#ifndef TD_SEARCH_CALLEES_H
#define TD_SEARCH_CALLEES_H

#include "gate/search/profiles.h"

/* True if no function under it accounts for its growth: that is in its own code, or spread over its
 * callees as when it calls them all more. */
bool td_growth_ends_at(const struct td_profiles *profiles, guint function);

#endif
