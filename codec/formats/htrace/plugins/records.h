/* Goes through one plugin's records: they are read in parallel and used in file order. */
#ifndef TD_RECORDS_H
#define TD_RECORDS_H

#include "codec/core/unpack.h"
#include "codec/formats/htrace/plugins/plugin.h"

struct td_record_pass {
    /* Either the message type that each record is unpacked as... */
    const ProtobufCMessageDescriptor *type;
    /* ...or a function, run on any thread, that returns a result in the scratch arena, or NULL. */
    void *(*read)(const void *context, const struct td_record *record, struct td_scratch *scratch,
                  struct td_error *err);

    /* On the caller's thread. The message or result ends when this returns. */
    bool (*use)(void *context, const struct td_record *record, const void *result,
                struct td_error *err);
    void *context;

    bool preliminary; /* a later pass does the work, so this one is no progress */
};

bool td_records_pass(struct td_trace *trace, const struct td_recording *recording,
                     const struct td_record_pass *pass, struct td_error *err);

/* The plugin's configuration, which lives as long as the trace; all defaults if it has none. */
const void *td_recording_config(struct td_trace *trace, const struct td_recording *recording,
                                const ProtobufCMessageDescriptor *type, struct td_error *err);

/* The time at which the plugin handed the record over, on the trace's timeline. */
static inline int64_t td_record_ts(const struct td_trace *trace, const struct td_record *record)
{
    return td_clocks_convert(&trace->clocks, record->clock, record->time);
}

#endif
