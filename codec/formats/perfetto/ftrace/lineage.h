/* Which process a thread is in. Perfetto's events do not say; its process trees do, which are
 * readings of /proc at the start and whenever new threads were seen.
 *
 * The trees are evidence for owners.h, at their times. That can be handed in only after the events,
 * which tell who had a tid when. So that rows need no survey meanwhile, a tid's lives are told
 * apart beforehand by the births among the events. The decoding thread only. */
#ifndef TD_PERFETTO_LINEAGE_H
#define TD_PERFETTO_LINEAGE_H

#include "codec/formats/perfetto/packets/packets.h"
#include "codec/model/kernel/event.h"

struct td_lineage *td_lineage_new(struct td_trace *trace);

/* Takes TD_EV_NEW_TASK and TD_EV_FORK, in any order, on the events' own clock. */
void td_lineage_add_birth(struct td_lineage *lineage, const struct td_event *event);

/* After the births. `offset` moves their times to the timeline. */
bool td_lineage_read_trees(struct td_lineage *lineage, struct td_packets *packets, int64_t offset,
                           struct td_error *err);

/* After that. 0 if nothing tells, or if the trees disagree. */
int32_t td_lineage_tgid(const struct td_lineage *lineage, int32_t tid, int64_t ts);

/* After the events: hands the trees to owners.h, and names their processes and threads. */
bool td_lineage_apply_trees(struct td_lineage *lineage, struct td_packets *packets,
                            struct td_error *err);

#endif
