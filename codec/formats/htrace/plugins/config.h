/* The configuration message of every plugin, whether or not we decode its data, and its row in
 * table recording_config. On the trace's thread. */
#ifndef TD_PLUGIN_CONFIG_H
#define TD_PLUGIN_CONFIG_H

#include "codec/core/trace.h"
#include "codec/formats/htrace/plugins/record.h"

#include <protobuf-c/protobuf-c.h>

struct td_config_type {
    const char *plugin;
    const ProtobufCMessageDescriptor *message; /* flat: hiprofiler_cmd allows no nesting */
    bool polled; /* the sample interval sets how often it reports, not just a health check */
};

extern const struct td_config_type td_config_types[];
extern const size_t td_config_type_count;

/* The latest configuration record of each of td_config_types. Starts as zeros. */
struct td_configs {
    struct td_record *records;
};

/* Keeps the record named `plugin` + "_config". False if we don't know that plugin. */
bool td_configs_keep(struct td_trace *trace, struct td_configs *configs, struct td_bytes plugin,
                     const struct td_record *record);

bool td_configs_write(struct td_trace *trace, const struct td_configs *configs,
                      struct td_error *err);

#endif
