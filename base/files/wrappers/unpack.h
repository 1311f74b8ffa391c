/* Takes the wrappers off a file, going by its content: compression, an archive around one file,
 * and UTF-16. Traces and the files that people write both come through here. No state. */
#ifndef TD_UNPACK_WRAPPERS_H
#define TD_UNPACK_WRAPPERS_H

#include "base/bytes.h"
#include "base/error.h"

#include <glib.h>

/* A file of an archive, and where it lies in the content. */
struct td_member {
    char *name; /* without its folders */
    uint64_t offset, size;
};

/* An empty array of struct td_member. */
GArray *td_members_new(void);

struct td_unpack_options {
    const char *spool_dir; /* where the content goes; NULL keeps it in memory */

    /* Called before each piece is kept, so that a bomb is refused early: `packed` bytes of the
     * file have grown to `unpacked`. Returning false ends the unpacking. */
    bool (*check)(void *context, uint64_t packed, uint64_t unpacked, struct td_error *err);
    void *context;

    /* An archive holds one file, and any that `is_companion` accepts by name. With companions, the
     * content is all files end to end, and `members` gets each one. Both may be NULL. */
    bool (*is_companion)(struct td_bytes name);
    GArray *members;

    const char *if_several_files; /* what the user should do about an archive of several */

    /* Grows by the size of any console text after a compressed stream. NULL refuses such text. */
    uint64_t *skipped_bytes;
};

/* Sets `*content` to the innermost content, which the caller unrefs, or to NULL if the file has
 * no wrapper. */
bool td_unpack_wrappers(struct td_bytes file, const struct td_unpack_options *options,
                        GMappedFile **content, struct td_error *err);

/* What the name of a file that starts so should end in, such as ".gz"; "" if nothing. */
const char *td_wrapper_extension(struct td_bytes head);

#endif
