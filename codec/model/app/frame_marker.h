/* The markers that ArkUI and the render service write around a frame. */
#ifndef TD_FRAME_MARKER_H
#define TD_FRAME_MARKER_H

#include "base/bytes.h"

enum td_frame_marker {
    TD_NOT_A_FRAME_MARKER,
    TD_RECEIVE_VSYNC,    /* H:ReceiveVsync ... now:N expectedEnd:N vsyncId:N */
    TD_ON_VSYNC_EVENT,   /* H:OnVsyncEvent */
    TD_UI_VSYNC_TASK,    /* H:UIVsyncTask[timestamp:N][vsyncID:N] */
    TD_SEND_COMMANDS,    /* H:MarshRSTransactionData ... transactionFlag:[tid,sequence] */
    TD_PROCESS_COMMANDS, /* H:RSMainThread::ProcessCommandUni [tid,sequence]... */
    TD_COMPOSITION,      /* H:RSMainThread::DoComposition */
};

/* A batch of drawing commands, as both its sender and the render service name it. */
struct td_transaction {
    uint64_t tid, sequence;
};

enum td_frame_marker td_frame_marker_of(struct td_bytes name);

/* The number after `key`, which ends in its colon. 0, as on the device, means that there is none.
 */
int64_t td_marker_number(struct td_bytes name, const char *key);

/* Takes the next "[tid,sequence]" from `text`. Emulator builds of the render service also list
 * those that they put off until a later frame, as "cache [tid,sequence]"; these are passed over. */
bool td_take_transaction(struct td_bytes *text, struct td_transaction *transaction);

#endif
