/* The unwind tables of 32-bit Arm, .ARM.exidx and .ARM.extab, which libdw does not read. They are
 * defined by the "Exception Handling ABI for the Arm Architecture".
 *
 * Safe on any thread. */
#ifndef TD_UNWIND_EXIDX_H
#define TD_UNWIND_EXIDX_H

#include "codec/symbols/unwind/frame.h"

enum {
    TD_MAX_EXIDX_INSTRUCTIONS = 3 + 4 * UINT8_MAX,
};

struct td_exidx {
    struct td_reader index, table;
    uint32_t index_vaddr, table_vaddr;
};

struct td_exidx_entry {
    uint32_t function; /* where the code that it covers starts */
    size_t size;
    uint8_t instructions[TD_MAX_EXIDX_INSTRUCTIONS];
};

/* False if the code at `vaddr` has no entry, or one that says it cannot be unwound. */
bool td_exidx_find(const struct td_exidx *exidx, uint32_t vaddr, struct td_exidx_entry *out);

/* As td_rule_apply. */
enum td_step_outcome td_exidx_apply(struct td_bytes instructions, struct td_unwind_frame *frame);

#endif
