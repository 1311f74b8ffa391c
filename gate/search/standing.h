/* Whether a cost grew by more than noise, and by more than the rest of its process. No state. */
#ifndef TD_SEARCH_STANDING_H
#define TD_SEARCH_STANDING_H

#include "gate/search/growth.h"

/* Arrays of values are by run. */
struct td_field {
    const GArray *runs;
    const double *whole;
    GPtrArray *rivals; /* values of other costs that may have regressed too, the largest first */
    double chance;     /* that noise may have for each cost that was searched */
    bool is_time;      /* if not, the rest of the process is no measure */
};

struct td_standing {
    struct td_amount amount;
    double excess; /* its growth beyond the rest's pace; 0 unless it stands out */
    bool is_alone; /* there is next to no rest */
};

struct td_standing td_standing_of(const struct td_field *field, const double *values);

#endif
