/* Between a process and its child: JSON messages, each with at most one descriptor, over a
 * SOCK_SEQPACKET socket. */
#ifndef TD_CHANNEL_H
#define TD_CHANNEL_H

#include "base/json.h"

/* `fd` is -1 for none. False if the other side is gone. */
bool td_channel_send(int channel, const cJSON *message, int fd);

/* Blocks. NULL if the other side is gone. The caller deletes the message, and closes `*fd` unless
 * it is -1; `fd` may be NULL where none is sent. */
cJSON *td_channel_receive(int channel, int *fd);

#endif
