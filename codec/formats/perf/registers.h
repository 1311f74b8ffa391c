/* Turns the registers and the stack that a sample holds into the frame that unwinding starts from.
 *
 * Safe on any thread. */
#ifndef TD_PERF_REGISTERS_H
#define TD_PERF_REGISTERS_H

#include "codec/formats/perf/sample.h"
#include "codec/symbols/unwind/frame.h"

/* False if it is from a machine that we cannot unwind, or lacks the program counter or the stack
 * pointer. */
bool td_perf_leaf_frame(const struct td_perf_header *header, const struct td_perf_sample *sample,
                        struct td_unwind_frame *out);

#endif
