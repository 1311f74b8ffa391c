/* Puts the times inside a plugin's messages on the timeline of its records.
 *
 * A clock snapshot does that exactly. Without one, the first record serves as the pair: it was
 * handed over just after its newest event. That one shift then holds for all of the plugin's
 * events, so their order and spacing stay as recorded. */
#ifndef TD_BRIDGE_H
#define TD_BRIDGE_H

#include "codec/formats/htrace/plugins/records.h"

struct td_bridge {
    enum td_clock clock; /* of the events */
    bool anchored;
    int64_t shift;
};

/* Call it for each record, before td_bridge_ts. `newest` is 0 if no event in it has a time. */
void td_bridge_anchor(struct td_bridge *bridge, const struct td_trace *trace,
                      const struct td_record *record, uint64_t newest);

/* An event without a time (0) gets its record's. */
int64_t td_bridge_ts(const struct td_bridge *bridge, const struct td_trace *trace,
                     const struct td_record *record, uint64_t time);

#endif
