/* What a plugin's decoder is given. */
#ifndef TD_PLUGIN_H
#define TD_PLUGIN_H

#include "codec/core/trace.h"
#include "codec/formats/htrace/plugins/record.h"

/* All that a file holds from one plugin, borrowed from the file. */
struct td_recording {
    struct td_bytes config;          /* its configuration message; may be absent */
    TD_VEC(struct td_bytes) records; /* in file order; td_record_read accepts each */
};

typedef bool td_plugin_decoder(struct td_trace *trace, const struct td_recording *recording,
                               struct td_error *err);

#endif
