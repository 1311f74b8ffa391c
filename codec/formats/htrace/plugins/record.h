/* One record of an .htrace: a ProfilerPluginData (proto/envelope.proto) around a plugin's message.
 * It is read in place, since unpacking it would copy every payload. */
#ifndef TD_RECORD_H
#define TD_RECORD_H

#include "codec/core/clock.h"

struct td_record {
    struct td_bytes name, version, data; /* borrowed; `data` always points into the file */
    enum td_clock clock;
    uint64_t time;            /* when the plugin handed it over, on `clock` */
    uint32_t sample_interval; /* ms; only on configuration records, from release 4.1 */
};

/* False if the bytes are no such message. */
bool td_record_read(struct td_bytes bytes, struct td_record *record);

#endif
