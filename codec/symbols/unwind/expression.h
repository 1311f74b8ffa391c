/* Evaluates the DWARF expressions of call frame information, as libdw has parsed them.
 *
 * Safe on any thread. */
#ifndef TD_UNWIND_EXPRESSION_H
#define TD_UNWIND_EXPRESSION_H

#include "codec/symbols/unwind/frame.h"

#include <elfutils/libdw.h>

/* TD_STEPPED with the value, TD_END_OF_STACK, or TD_NO_RULE for what cannot be computed. */
enum td_step_outcome td_expression_evaluate(const Dwarf_Op *ops, size_t count,
                                            const struct td_unwind_frame *frame, uint64_t cfa,
                                            uint64_t *value);

#endif
