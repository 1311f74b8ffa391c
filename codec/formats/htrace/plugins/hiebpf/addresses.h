/* Turns the addresses of a hiebpf file into stacks, with the maps and symbols in that file.
 *
 * The readers take an item's body, borrow from it, and fail it if it is broken. Everything lives
 * on the trace's heap. The decoding thread only. */
#ifndef TD_HIEBPF_ADDRESSES_H
#define TD_HIEBPF_ADDRESSES_H

#include "base/reader.h"
#include "codec/core/trace.h"

struct td_hiebpf_addresses *td_hiebpf_addresses_new(struct td_trace *trace);

/* A mapping replaces what it covers. */
void td_hiebpf_read_mapping(struct td_hiebpf_addresses *addresses, struct td_reader *in);

/* All symbols must be read before the first stack. */
void td_hiebpf_read_elf_symbols(struct td_hiebpf_addresses *addresses, struct td_reader *in);
void td_hiebpf_read_kernel_symbols(struct td_hiebpf_addresses *addresses, struct td_reader *in);

/* The callchain_id of 64-bit addresses, innermost first; TD_NULL if there are none. */
int64_t td_hiebpf_stack(struct td_hiebpf_addresses *addresses, int32_t pid, struct td_bytes ips);

#endif
