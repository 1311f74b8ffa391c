/* The build ids that Linux perf and simpleperf list in feature 2, and table perf_build_id.
 *
 * They live on the trace's heap. Read-only once they are filled. */
#ifndef TD_PERF_BUILD_IDS_H
#define TD_PERF_BUILD_IDS_H

#include "codec/formats/perf/header.h"

struct td_perf_build_ids {
    struct td_dict by_path;
};

bool td_perf_build_ids_read(struct td_trace *trace, const struct td_perf_header *header,
                            struct td_perf_build_ids *out, struct td_error *err);

/* Hex text; empty if the path has no id, or several. The kernel's path is TD_KERNEL_PATH. */
const char *td_perf_build_id_of(const struct td_perf_build_ids *ids, struct td_bytes path);

#endif
