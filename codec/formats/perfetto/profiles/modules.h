/* The files that code lies in, and the names and lines that a symbolizer appended for them.
 * Everything lives on the trace's heap. The decoding thread only. */
#ifndef TD_PERFETTO_MODULES_H
#define TD_PERFETTO_MODULES_H

#include "codec/formats/perfetto/packets/packets.h"
#include "codec/model/stacks/stacks.h"

/* Outermost first. */
struct td_module_lines {
    const struct td_line *lines;
    size_t count;
};

/* NULL on failure. */
struct td_modules *td_modules_read(struct td_trace *trace, struct td_packets *packets,
                                   struct td_error *err);

/* From a path and a build id as Perfetto writes them. */
const struct td_mapping *td_modules_mapping(struct td_modules *modules, struct td_bytes path,
                                            struct td_bytes build_id);

/* A lasting copy, demangled. No value if `name` is empty. */
struct td_bytes td_modules_function(struct td_modules *modules, struct td_bytes name);

/* None if no symbolizer has named that address. */
struct td_module_lines td_modules_lines(struct td_modules *modules,
                                        const struct td_mapping *mapping, uint64_t rel_pc);

#endif
