/* Gives each cell of a block's column a code of a few bits. docs/schema.md describes the format,
 * and schema/definitions/002_unpack.sql reads it. No state, and no connection. */
#ifndef TD_PACK_H
#define TD_PACK_H

#include "codec/core/table.h"

enum {
    TD_MAX_CODE_BITS = 56,
};

enum td_form {
    TD_FORM_ABSENT,  /* every cell is NULL */
    TD_FORM_WIDE,    /* no codes: the column's array has every cell */
    TD_FORM_LIST,    /* the array has each value once, and a code is a place in it */
    TD_FORM_OFFSETS, /* no array: a code is what a cell has above `base` */
};

struct td_packed_column {
    enum td_form form;
    unsigned width;          /* of a code, in bits */
    int64_t base, null_code; /* TD_NULL but for offsets; null_code also if no cell is NULL */
    size_t listed_count;
    uint16_t listed_rows[TD_BLOCK_ROWS]; /* for a list, the first row with each value */
    uint64_t codes[TD_BLOCK_ROWS];
};

/* Chooses the form that takes the least room. */
void td_pack_column(const struct td_block *block, const struct td_column *column,
                    struct td_packed_column *packed);

/* Writes the codes, highest bit first, and zeros up to a whole byte. Returns the end, past which
 * it needs 8 more bytes. */
uint8_t *td_put_codes(uint8_t *out, const struct td_packed_column *packed, size_t count);

#endif
