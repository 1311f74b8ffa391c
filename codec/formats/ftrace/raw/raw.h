/* hitrace's raw binary (.sys): the kernel's pages as they were, with the formats to read them by.
 */
#ifndef TD_RAW_H
#define TD_RAW_H

#include "codec/core/trace.h"

bool td_raw_recognise(struct td_bytes file);
bool td_raw_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err);

#endif
