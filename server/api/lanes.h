/* Bounds how many files are worked on at once, and with that the memory. Files of different sizes
 * have lanes of their own, so that big ones do not hold up small ones. Safe on any thread. */
#ifndef TD_SERVER_LANES_H
#define TD_SERVER_LANES_H

#include "server/http/request.h"

enum {
    TD_LANE_COUNT = 8,
};

struct td_lanes;

struct td_lanes *td_lanes_new(void);
void td_lanes_free(struct td_lanes *lanes);

/* Waits, in the order of arrival, for a lane for a file of this size, and gives its number.
 * Gives -1 once the client has gone. */
int td_lanes_enter(struct td_lanes *lanes, const struct td_request *request, uint64_t size,
                   struct td_error *err);
void td_lanes_leave(struct td_lanes *lanes, int lane);

#endif
