/* Finds the functions that account for a change, as docs/causes.md describes it. No state. */
#ifndef TD_SEARCH_H
#define TD_SEARCH_H

#include "gate/search/profiles.h"

/* Of the change. What grew by less has often only felt another's change, as through the caches. */
#define TD_LEAST_LEAD_SHARE 0.2

struct td_search {
    double change; /* of the metric, in the profiles' unit; above 0 */
    bool is_time;  /* or any other cost that a slower device raises all over */
};

struct td_suspect {
    guint function;
    guint node;   /* of it, where most of the growth is; TD_TOP if unknown */
    guint callee; /* in which the growth is, since it calls that more; else TD_TOP */
    bool with_callees;
    bool is_only_callee; /* the amount is of its calls of that one alone */
    struct td_amount amount;
    double collector;        /* the growth of garbage collection that its allocations account for */
    bool is_alone;           /* too little else ran to tell it from a slower device */
    bool is_caller_in_doubt; /* frame pointers may have skipped the one that calls its leaf more */
};

/* Why there is no suspect. */
enum td_search_miss {
    TD_MISS_NO_GROWTH, /* the profiles grew by too little of the change */
    TD_MISS_ALL_OVER,
    TD_MISS_COLLECTOR,
    TD_MISS_NOISE,
};

/* An array of struct td_suspect to unref, the largest first. If it is empty,
 * `miss` is set. The profiles must be finished. */
GArray *td_find_suspects(const struct td_profiles *profiles, struct td_search search,
                         enum td_search_miss *miss);

#endif
