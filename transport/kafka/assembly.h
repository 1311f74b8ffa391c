/* Puts a blob together from its chunks, and fetches as little else as it can. */
#ifndef TD_KAFKA_ASSEMBLY_H
#define TD_KAFKA_ASSEMBLY_H

#include "transport/kafka/cursor.h"
#include "transport/kafka/manifest.h"

/* Writes the manifest's blob to the empty file `fd`. The chunks' partition holds their offsets,
 * and ended at `partition_end` just now. */
bool td_assemble(struct td_cursor *cursor, const struct td_manifest *manifest,
                 int64_t partition_end, int fd, struct td_error *err);

#endif
