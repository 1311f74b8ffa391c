/* The batches of drawing commands that applications have sent and no render service has taken.
 *
 * A sender in a container numbers a batch with its pid there, which another container may use too.
 * The render service lists that pid or, from outside the container, the kernel's. */
#ifndef TD_TRANSACTIONS_H
#define TD_TRANSACTIONS_H

#include "base/map.h"
#include "codec/core/tasks.h"
#include "codec/model/app/frame_marker.h"

/* The writer of a marker. */
struct td_party {
    const struct td_thread *main; /* of its process; the writer itself if that is unknown */
    bool is_contained;
};

struct td_transactions {
    struct td_trace *trace;
    struct td_map waiting;   /* struct td_transaction -> its senders */
    struct td_map renderers; /* a sender's main thread -> that of the service which took its last */
};

struct td_transactions td_transactions_make(struct td_trace *trace);

/* `frame` is the caller's own. It must withdraw what a frame sent before freeing that frame. */
void td_transactions_send(struct td_transactions *transactions, struct td_transaction sent,
                          struct td_party party, void *frame);
void td_transactions_withdraw(struct td_transactions *transactions, struct td_transaction sent,
                              struct td_party party, const void *frame);

/* The frame that sent it. NULL if none did, or if several may have, which is counted. */
void *td_transactions_take(struct td_transactions *transactions, struct td_transaction listed,
                           struct td_party renderer);

#endif
