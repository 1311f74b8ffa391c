/* nativehook's timed messages, of every release, as one struct. Safe on any thread. */
#ifndef TD_HOOK_EVENT_H
#define TD_HOOK_EVENT_H

#include "codec/core/unpack.h"
#include "codec/model/stacks/ledger.h"

#include <nativehook.pb-c.h>

enum td_hook_action {
    TD_HOOK_NOTHING,
    TD_HOOK_ALLOCATE,
    TD_HOOK_RELEASE,
    TD_HOOK_RELEASE_REGION, /* everything that starts in a range */
    TD_HOOK_MOVE,
    TD_HOOK_TAG,
    TD_HOOK_STATISTIC,
};

struct td_hook_event {
    int64_t time;
    enum td_hook_action action;
    enum td_allocation_kind kind;
    int32_t pid, tid; /* 0 if the message has none */
    uint32_t thread_name_id, stack_id;
    uint64_t address, size, new_address;
    struct td_bytes tag;
    Pb__Frame **frames; /* innermost first */
    size_t frame_count;
    const Pb__RecordStatisticsEvent *statistic;
};

/* Reads one NativeHookData into the scratch arena. */
bool td_hook_event_read(struct td_scratch *scratch, struct td_bytes message,
                        struct td_hook_event *event, struct td_error *err);

#endif
