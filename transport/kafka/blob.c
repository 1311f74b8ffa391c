#include "transport/kafka/blob.h"

#include "transport/s3/transfer.h"

#include <inttypes.h>
#include <unistd.h>

static bool fetch_object(const struct td_kafka_config *config, const struct td_manifest *manifest,
                         int fd, struct td_error *err)
{
    if (!td_s3_fetch(&config->s3, &manifest->object, (uint64_t)manifest->size, config->cancel, fd,
                     err))
        return err->code == TD_E_TOO_LARGE &&
               td_fail(err, TD_E_BAD_MESSAGE,
                       "the object holds more than the manifest's %" PRId64 " bytes",
                       manifest->size);
    int64_t size = lseek(fd, 0, SEEK_CUR);
    return size == manifest->size ||
           td_fail(err, TD_E_BAD_MESSAGE,
                   "the object holds %" PRId64 " bytes, the manifest says %" PRId64, size,
                   manifest->size);
}

bool td_blob_fetch(struct td_cursor *chunks, const struct td_manifest *manifest, int fd,
                   struct td_error *err)
{
    return manifest->in_s3 ? fetch_object(td_cursor_client(chunks)->config, manifest, fd, err)
                           : td_chunks_fetch(chunks, manifest, fd, err);
}
