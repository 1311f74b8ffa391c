/* Binary search for a boundary, which bsearch cannot find. */
#ifndef TD_BISECT_H
#define TD_BISECT_H

#include <stddef.h>

/* How many of `count` items meet `condition`, given that those come first. The condition names an
 * item's index `index`: TD_BISECT(i, count, items[i].ts <= ts) */
#define TD_BISECT(index, count, condition)          \
    __extension__({                                 \
        size_t met_ = 0;                            \
        for (size_t end_ = (count); met_ < end_;) { \
            const size_t index = (met_ + end_) / 2; \
            if (condition)                          \
                met_ = (index) + 1;                 \
            else                                    \
                end_ = (index);                     \
        }                                           \
        met_;                                       \
    })

#endif
