/* Gives each cell of a block's column a code of a few bits. docs/schema.md describes the format,
 * and schema/definitions/002_unpack.sql reads it. No state, and no connection. */
#ifndef TD_PACK_H
#define TD_PACK_H

#include "codec/core/table.h"

enum {
    TD_MAX_CODE_BITS = 56,
    TD_GROUP_ROWS = 128,
    TD_MAX_GROUPS = (TD_BLOCK_ROWS + TD_GROUP_ROWS - 1) / TD_GROUP_ROWS,
};

/* A block's rows in the order in which they are stored. */
struct td_ordered_rows {
    size_t count;
    const char *rows[TD_BLOCK_ROWS];
};

enum td_form {
    TD_FORM_ABSENT,  /* every cell is NULL */
    TD_FORM_WIDE,    /* no codes: the column's array has every cell */
    TD_FORM_LIST,    /* the array has each value once, and a code is a place in it */
    TD_FORM_OFFSETS, /* no array: a code is what a cell has above `base` */
    TD_FORM_GROUPS,  /* offsets, but the array gives each group of rows its own base and width */
};

struct td_packed_column {
    enum td_form form;
    unsigned width;                      /* of a code, in bits; groups have their own */
    int64_t base, null_code;             /* TD_NULL where there is none */
    size_t element_count;                /* of the array, for a list and for groups */
    uint16_t listed_rows[TD_BLOCK_ROWS]; /* for a list, the first row with each value */
    int64_t groups[TD_MAX_GROUPS];
    size_t codes_size; /* in bytes */
};

/* Puts rows of a like `dur` together, so that a few long ones do not widen the codes of all. Rows
 * without that column keep their order. */
void td_order_rows(const struct td_block *block, struct td_ordered_rows *ordered);

/* Chooses the form that takes the least room. Writes its codes, highest bit first, then zeros up to
 * a whole byte. `codes` must have room for TD_MAX_CODE_BITS a row, and 8 bytes more. */
void td_pack_column(const struct td_ordered_rows *rows, const struct td_column *column,
                    struct td_packed_column *packed, uint8_t *codes);

#endif
