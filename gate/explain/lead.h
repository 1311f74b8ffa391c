/* Finds the code, or else the slice, that accounts for one metric's change. One thread at a time
 * per connection. */
#ifndef TD_EXPLAIN_LEAD_H
#define TD_EXPLAIN_LEAD_H

#include "gate/explain/profiles.h"

/* Fills in the explanation's leads, renames and `no_function`. It has its waits already. */
bool td_find_leads(const struct td_inquiry *inquiry, const struct td_question *question,
                   struct td_profile_cache *cache, struct td_explanation *explanation);

#endif
