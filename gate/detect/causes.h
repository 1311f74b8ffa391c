/* Explains change points as the gate explains a regression. One thread at a time per connection. */
#ifndef TD_DETECT_CAUSES_H
#define TD_DETECT_CAUSES_H

#include "gate/detect/detect.h"

/* Adds to `result` an explanation for each of the latest groups in `found` that have a regression.
 * `found` are one track's struct td_change_point, and `searched` is that track. What cannot be
 * explained gets a warning. */
void td_explain_changes(PGconn *db, struct td_measurements *searched, const GArray *found,
                        struct td_detection *result);

#endif
