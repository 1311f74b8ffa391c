/* Table `block_request` and the disk_* metrics: a request may be inserted into a queue, is issued
 * to the driver, and completes. Calls come in time order. */
#ifndef TD_BLOCK_H
#define TD_BLOCK_H

#include "codec/core/tasks.h"
#include "codec/model/kernel/event.h"

enum {
    TD_MINOR_BITS = 20, /* of the kernel's device number; the major number is above them */
};

struct td_block_requests *td_block_requests_new(struct td_trace *trace);

/* Takes TD_EV_BLOCK_INSERT, TD_EV_BLOCK_ISSUE and TD_EV_BLOCK_COMPLETE. */
void td_block_requests_apply(struct td_block_requests *requests, const struct td_event *event,
                             const struct td_thread *emitter);

/* A request can complete on any CPU, so a loss anywhere leaves all open ones without a duration. */
void td_block_requests_note_loss(struct td_block_requests *requests);

/* Writes what is still open, and adds the metrics. */
void td_block_requests_finish(struct td_block_requests *requests);

#endif
