#include "base/source.h"

#include "base/hasher.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 64 * 1024,
};

struct td_source td_source_part(struct td_source source, uint64_t offset, uint64_t size)
{
    offset = MIN(offset, source.size);
    source.start += offset;
    source.size = MIN(size, source.size - offset);
    return source;
}

bool td_source_read(struct td_source source, void *room, struct td_error *err)
{
    if (!source.is_file) {
        if (source.size)
            memcpy(room, source.memory + source.start, source.size);
        return true;
    }
    for (uint64_t done = 0; done < source.size;) {
        ssize_t size = TEMP_FAILURE_RETRY(pread(source.fd, (uint8_t *)room + done,
                                                source.size - done, (off_t)(source.start + done)));
        if (size <= 0)
            return td_fail(err, TD_E_SYSTEM, "cannot read the spool file (--spool-dir): %s",
                           size ? g_strerror(errno) : "it ends early");
        done += (uint64_t)size;
    }
    return true;
}

bool td_source_each_piece(struct td_source source,
                          void (*use)(void *context, struct td_bytes piece), void *context,
                          struct td_error *err)
{
    if (!source.is_file && source.size) {
        use(context, td_bytes(source.memory + source.start, source.size));
        return true;
    }
    g_autofree uint8_t *room = g_malloc(PIECE_SIZE);
    for (uint64_t done = 0; done < source.size; done += PIECE_SIZE) {
        struct td_source piece = td_source_part(source, done, PIECE_SIZE);
        if (!td_source_read(piece, room, err))
            return false;
        use(context, td_bytes(room, piece.size));
    }
    return true;
}

static void add_to_hasher(void *hasher, struct td_bytes piece)
{
    td_hasher_add(hasher, piece);
}

bool td_source_sha256(struct td_source source, struct td_sha256 *sha256, struct td_error *err)
{
    g_autoptr(td_hasher) hasher = td_hasher_new(err);
    if (!hasher || !td_source_each_piece(source, add_to_hasher, hasher, err))
        return false;
    *sha256 = td_hasher_finish(hasher);
    return true;
}
