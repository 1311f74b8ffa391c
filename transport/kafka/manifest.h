/* The JSON message that stands for a blob kept elsewhere. docs/messages.md gives its form. */
#ifndef TD_KAFKA_MANIFEST_H
#define TD_KAFKA_MANIFEST_H

#include "base/error.h"
#include "base/sha256.h"
#include "transport/s3/config.h"

#define TD_MANIFEST_CONTENT_TYPE "application/vnd.tracedock.manifest+json"

enum {
    /* Before compression. With its headers it fits the default limits of clients and brokers. */
    TD_CHUNK_SIZE = 768 * 1024,
};

struct td_chunk_range {
    char key[65]; /* the record key of this blob's chunks */
    int32_t partition;
    int64_t first_offset, last_offset;
    int64_t count;
};

struct td_manifest {
    struct td_sha256 sha256; /* of the whole blob */
    int64_t size;
    bool in_s3; /* whether `object` or `chunks` holds the blob */
    struct td_s3_object object;
    struct td_chunk_range chunks;
};

/* The caller frees the text with cJSON_free. */
char *td_manifest_print(const struct td_manifest *manifest);

bool td_manifest_parse(struct td_bytes text, struct td_manifest *manifest, struct td_error *err);

#endif
