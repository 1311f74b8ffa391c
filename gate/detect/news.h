/* Notifications of new change points: one for each place, however many metrics changed there.
 * One thread at a time per connection. */
#ifndef TD_DETECT_NEWS_H
#define TD_DETECT_NEWS_H

#include "gate/detect/detect.h"

/* `found` are one track's struct td_change_point, which the open transaction has just stored. */
bool td_queue_news(PGconn *db, const struct td_detect *detect, const struct td_detection *result,
                   const GArray *found, struct td_error *err);

#endif
