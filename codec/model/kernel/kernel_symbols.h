/* The kernel's function names, where a recording carries them: for work items and blocked
 * threads, whose events hold only an address. */
#ifndef TD_KERNEL_SYMBOLS_H
#define TD_KERNEL_SYMBOLS_H

#include "base/dict.h"

struct td_kernel_symbols {
    struct td_dict names;
    TD_VEC(struct td_kernel_symbol) by_address;
    bool sorted;
};

struct td_kernel_symbols td_kernel_symbols_make(struct td_heap *heap);
void td_kernel_symbols_add(struct td_kernel_symbols *symbols, uint64_t address,
                           struct td_bytes name);

/* `known` if the event came with a name, else the function at `address`, else that in hex.
 * Nothing if the address is TD_NULL too. The result lasts as long as the heap. */
struct td_bytes td_kernel_function(struct td_kernel_symbols *symbols, uint64_t address,
                                   struct td_bytes known);

#endif
