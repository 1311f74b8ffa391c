#include "codec/core/options.h"

#include <inttypes.h>

bool td_check_blob_size(uint64_t size, const struct td_limits *limits, struct td_error *err)
{
    if (size <= limits->max_blob_size)
        return true;
    return td_fail(err, TD_E_TOO_LARGE,
                   "%" PRIu64 " bytes are over the size limit of %" PRIu64 " (--max-blob-size)",
                   size, limits->max_blob_size);
}
