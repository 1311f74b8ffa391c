/* Counts the parts of a poll that have no table. The decoding thread only. */
#ifndef TD_PERFETTO_UNREAD_H
#define TD_PERFETTO_UNREAD_H

#include "codec/core/unpack.h"

/* `names` is by field number, and may have gaps. Any other field is from a newer recorder. */
static inline void td_count_unread(struct td_trace *trace, const ProtobufCMessage *message,
                                   const char *const *names, size_t name_count)
{
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        uint32_t number = message->unknown_fields[i].tag;
        if (number < name_count && names[number])
            td_trace_count(trace, TD_Q_SKIPPED_EVENTS, names[number], 1);
        else
            td_count_unknown_field(&trace->tally, message->descriptor, number);
    }
}

#endif
