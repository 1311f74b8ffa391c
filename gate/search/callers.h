/* Looks up from a function that grew: did it get slower, or is it called more? No state. */
#ifndef TD_SEARCH_CALLERS_H
#define TD_SEARCH_CALLERS_H

#include "gate/search/profiles.h"

/* A function's cost, with or without its callees'. */
struct td_cost {
    guint function;
    bool with_callees;
};

static inline struct td_amount td_amount_of(const struct td_profiles *profiles, struct td_cost cost)
{
    const struct td_function *function = td_function_at(profiles, cost.function);
    return cost.with_callees ? function->total : function->self;
}

struct td_blame {
    guint function;      /* that of the cost, or one of its callers */
    guint node;          /* of that function, where most of the growth is; TD_TOP if unknown */
    struct td_cost cost; /* in which the growth was found */
    double *values;      /* by run: the part of that cost that is blamed */
};

/* Appends to `blames` the caller under which alone the cost grew, or else its own function. System
 * code may give two callers, or none. The caller frees their values. */
void td_find_blame(const struct td_profiles *profiles, struct td_cost cost, GArray *blames);

#endif
