/* The plugins whose records we decode. A new one is a file in this folder and a row in plugin.c. */
#ifndef TD_PLUGIN_H
#define TD_PLUGIN_H

#include "codec/core/trace.h"
#include "codec/formats/htrace/record.h"

/* All that a file holds from one plugin, borrowed from the file. */
struct td_recording {
    struct td_bytes config;          /* its configuration message; may be absent */
    TD_VEC(struct td_bytes) records; /* in file order; td_record_read accepts each */
};

typedef bool td_plugin_decoder(struct td_trace *trace, const struct td_recording *recording,
                               struct td_error *err);

struct td_plugin {
    const char *name;
    const char *old_name; /* may be NULL */
    td_plugin_decoder *decode;
};

/* In the order in which they run. */
extern const struct td_plugin td_plugins[];
extern const size_t td_plugin_count;

bool td_plugin_find(struct td_bytes name, size_t *index);

#endif
