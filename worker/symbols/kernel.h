/* Reads a kallsyms file, and finds out which kernel it is from. No state. */
#ifndef TD_WORKER_SYMBOLS_KERNEL_H
#define TD_WORKER_SYMBOLS_KERNEL_H

#include "codec/symbols/symbol_file.h"

/* True for 8 to 32 bytes in hex. */
bool td_is_build_id(const char *text);

/* `bytes` are those of the file at `path`. `build_id` may be NULL. */
bool td_kernel_symbols_import(const char *path, struct td_bytes bytes, const char *build_id,
                              struct td_symbol_file *file, struct td_error *err);

#endif
