/* Reads roll-ups into what the search works on. One thread at a time per connection. */
#ifndef TD_EXPLAIN_PROFILES_H
#define TD_EXPLAIN_PROFILES_H

#include "gate/explain/question.h"
#include "gate/explain/scope.h"
#include "gate/search/profiles.h"
#include "store/profiles.h"

/* The latest that was read, since the metrics that fail together mostly have one process. It starts
 * out as zeros. */
typedef struct td_profile_cache {
    enum td_cost_source source;
    const char *measure, *process;
    struct td_profiles *profiles;
} td_profile_cache;

/* They are finished, with their renames merged, and last until the next call. TD_FUNCTION_COSTS
 * come with their call trees. NULL after a failure. */
const struct td_profiles *td_read_profiles(const struct td_inquiry *inquiry,
                                           struct td_profile_cache *cache,
                                           enum td_cost_source source,
                                           const struct td_scope *scope);

void td_profile_cache_clear(struct td_profile_cache *cache);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(td_profile_cache, td_profile_cache_clear)

#endif
