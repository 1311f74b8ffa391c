/* Reads a kallsyms file, and finds out which kernel it is from. No state. */
#ifndef TD_WORKER_SYMBOLS_KERNEL_H
#define TD_WORKER_SYMBOLS_KERNEL_H

#include "codec/symbols/symbol_file.h"

/* Fails with TD_E_USAGE unless it is NULL, or 8 to 32 bytes in hex. */
bool td_check_kernel_build_id(const char *text, struct td_error *err);

/* `bytes` are those of the file at `path`. Without a path, no other file is looked at.
 * `build_id` may be NULL. */
bool td_kernel_symbols_import(const char *path, struct td_bytes bytes, const char *build_id,
                              struct td_symbol_file *file, struct td_error *err);

#endif
