/* A text file that a person wrote or saved: a policy, a recipe, a table. No state. */
#ifndef TD_USER_FILE_H
#define TD_USER_FILE_H

#include "base/bytes.h"
#include "base/error.h"

#include <cJSON.h>

enum {
    TD_LARGEST_JSON = 1 << 20,
};

/* Its text, unpacked if it is compressed and without a BOM; the caller frees it. Fails with
 * TD_E_USAGE if that is no text, or longer than `limit` bytes. */
char *td_user_file_text(struct td_bytes file, size_t limit, struct td_error *err);

/* The same, as JSON of at most TD_LARGEST_JSON, which the caller deletes. */
cJSON *td_user_file_json(struct td_bytes file, struct td_error *err);

#endif
