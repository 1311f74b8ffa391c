/* The JSON message that stands for a blob kept elsewhere. docs/messages.md gives its form. */
#ifndef TD_KAFKA_MANIFEST_H
#define TD_KAFKA_MANIFEST_H

#include "base/error.h"
#include "base/sha256.h"
#include "transport/s3/config.h"

#define TD_MANIFEST_CONTENT_TYPE "application/vnd.tracedock.manifest+json"
#define TD_CHUNK_INDEX_HEADER "index"

enum {
    /* Before compression. With its headers it fits the default limits of clients and brokers. */
    TD_CHUNK_SIZE = 768 * 1024,
    TD_CHUNK_KEY_SIZE = 64 + 1,
    /* So many offsets fit in a manifest, whatever their digits. */
    TD_MAX_LISTED_CHUNKS = 4096,
};

struct td_chunk_range {
    char key[TD_CHUNK_KEY_SIZE]; /* the record key of this blob's chunks */
    int32_t partition;
    int64_t first_offset, last_offset;
    int64_t count;
    bool listed; /* whether `offsets` has each chunk's: ascending, from the first to the last */
    int32_t offsets[TD_MAX_LISTED_CHUNKS]; /* less `first_offset` */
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
