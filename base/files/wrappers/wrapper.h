/* What a file can be packed or encoded in, and where its content goes. */
#ifndef TD_WRAPPER_H
#define TD_WRAPPER_H

#include "base/files/wrappers/unpack.h"

enum {
    TD_EXPANSION_STEP = 256 * 1024,
    TD_MAX_MEMBERS = 10000, /* above the number of CPUs, of which each can have a file */
};

struct td_expansion {
    const struct td_unpack_options *options;
    int fd;
    uint64_t size;
    uint64_t outer_size; /* of the file as given: layers must not multiply their allowances */
    uint8_t *buffer;     /* of TD_EXPANSION_STEP bytes */

    uint64_t packed_size;      /* of that file and the layer being read, which share the disk */
    struct td_error unwritten; /* why a write failed, or TD_OK */
};

/* Takes `size` bytes from the buffer; all so far came from `consumed` bytes of input. */
bool td_expansion_add(struct td_expansion *out, size_t size, uint64_t consumed,
                      struct td_error *err);

/* Call it where a stream has ended. True if `rest` is only padding, or text that a console added,
 * which it counts. Anything else has to be another stream, since it could be a damaged one. */
bool td_expansion_skip_tail(struct td_expansion *out, struct td_bytes rest);

struct td_wrapper {
    const char *name;
    const char *extension; /* "" where recorders add none */
    bool (*recognise)(struct td_bytes file);
    bool (*expand)(struct td_bytes file, struct td_expansion *out, struct td_error *err);
};

/* Takes off one layer that the caller has recognised, such as a format's own compression. Gives the
 * content, which the caller unrefs, or NULL. */
GMappedFile *td_wrapper_expand(const struct td_wrapper *wrapper, struct td_bytes file,
                               const struct td_unpack_options *options, struct td_error *err);

extern const struct td_wrapper td_gzip_wrapper, td_zlib_wrapper, td_console_zlib_wrapper,
    td_terminal_wrapper, td_zstd_wrapper, td_zip_wrapper, td_tar_wrapper, td_utf16_wrapper;

#endif
