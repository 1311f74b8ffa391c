/* Writes the file that a user named for a command's output. No state. */
#ifndef TD_OUTPUT_FILE_H
#define TD_OUTPUT_FILE_H

#include "base/error.h"

#include <stdio.h>

/* Gives the content. It need not check its writes: a failed one shows in ferror(out). */
typedef bool td_content_writer(FILE *out, const void *context, struct td_error *err);

/* A regular file is replaced in one step, once the new one is whole, and keeps its permissions. A
 * symlink stays, and its target is written. What cannot be replaced is written in place: a FIFO, a
 * device, a descriptor such as /dev/stdout, a mounted file, or one in a read-only folder.
 *
 * Fails with TD_E_USAGE if `path` cannot be opened, and with TD_E_SYSTEM if a write fails. */
bool td_write_output_file(const char *path, td_content_writer *write_content, const void *context,
                          struct td_error *err);

#endif
