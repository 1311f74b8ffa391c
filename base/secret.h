/* Reads files of passwords and keys. An error names the flag, and quotes nothing of the file. */
#ifndef TD_SECRET_H
#define TD_SECRET_H

#include "base/error.h"

/* The file's text, without the white space around it. The caller frees it. */
char *td_secret_read_text(const char *flag, const char *path, struct td_error *err);

/* The same for a file that must have one line. */
char *td_secret_read(const char *flag, const char *path, struct td_error *err);

#endif
