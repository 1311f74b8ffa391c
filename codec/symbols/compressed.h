/* The compressed sections of ELF files. Safe on any thread. */
#ifndef TD_COMPRESSED_H
#define TD_COMPRESSED_H

#include "codec/symbols/binary.h"

/* Gives the sink exactly the size that the section claims, a piece at a time, or fails. */
bool td_section_expand(const struct td_section *section, struct td_binary_sink sink,
                       struct td_error *err);

/* The content of an xz stream, on the heap and within its budget. */
bool td_xz_expand(struct td_bytes stream, struct td_heap *heap, struct td_bytes *content,
                  struct td_error *err);

#endif
