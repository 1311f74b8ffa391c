/* A short cut past protobuf-c for the kinds of event that we read.
 * It decides nothing: whatever is unusual, unknown or broken is left to
 * td_ftrace_event_unpack, and tests/unit/test_ftrace_direct.c holds the two to the same result.
 *
 * Safe on any thread once made. */
#ifndef TD_FTRACE_DIRECT_H
#define TD_FTRACE_DIRECT_H

#include "base/arena.h"
#include "codec/model/kernel/event.h"

struct td_ftrace_direct *td_ftrace_direct_new(struct td_arena *arena);

/* Fills all of a zeroed event but its CPU, with text that is borrowed from `message`.
 * False if it leaves the message alone; the event is then half filled. */
bool td_ftrace_direct_read(const struct td_ftrace_direct *direct, struct td_bytes message,
                           struct td_event *event);

#endif
