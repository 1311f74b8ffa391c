/* Splits an .htrace into its sections: each a 1024-byte header and a payload, back to back. */
#ifndef TD_SECTION_H
#define TD_SECTION_H

#include "codec/core/trace.h"

enum td_section_type {
    TD_SECTION_RECORDS = 0,
    TD_SECTION_HIPERF = 1, /* this and every other type hold one whole file */
};

struct td_section {
    uint64_t offset; /* of the header, in the file */
    uint32_t type;
    uint32_t segments; /* the number of records, which most writers double */
    struct td_bytes digest, plugin;
    struct td_clocks clocks;
    bool short_header; /* nothing after the digest, as the first writers left it */

    struct td_bytes payload; /* as long as the header says */

    /* A killed recorder leaves a stale header. These are the whole records after the payload. */
    bool stale;
    struct td_bytes late_records;

    bool has_versions; /* set while its records are indexed */
};

typedef TD_VEC(struct td_section) td_sections;

/* Checks section lengths, and nothing inside them. Sections borrow from the file. */
bool td_sections_split(struct td_trace *trace, struct td_bytes file, td_sections *sections,
                       struct td_error *err);

/* What the header's SHA-256 is worth. Fails where a difference proves damage. */
bool td_section_verify(const struct td_section *section, enum td_header_digest *result,
                       struct td_error *err);

#endif
