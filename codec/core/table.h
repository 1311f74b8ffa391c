/* How a table is declared, and how its rows leave the codec.
 *
 * A decoder declares a table once, beside the code that fills it:
 *
 *     #define FPS_COLUMNS(X) X(I64, ts) X(I32, fps)
 *     TD_TABLE(fps, TD_BLOCKS, FPS_COLUMNS);
 *     ...
 *     TD_ADD_ROW(trace, fps, .ts = ts, .fps = 60);
 *
 * The row struct, the blocks and the COPY statement follow from that. The table of the same name
 * in schema/definitions has the same stored columns, which `migrate` checks. */
#ifndef TD_TABLE_H
#define TD_TABLE_H

#include "base/bytes.h"
#include "base/error.h"

#include <math.h>

/* NULL in an integer column. In F64 it is NAN, in the others TD_NO_BYTES. */
#define TD_NULL INT64_MIN

enum td_type {
    TD_BOOL,     /* boolean */
    TD_I16,      /* smallint; a value that does not fit is stored as NULL, and counted */
    TD_I32,      /* integer; the same */
    TD_I64,      /* bigint; addresses go in as two's complement */
    TD_F64,      /* double precision */
    TD_TEXT,     /* text; any bytes go in, and are made valid and cut to TD_MAX_TEXT */
    TD_JSON,     /* jsonb, in TD_ROWS only; the decoder vouches for it */
    TD_I32_LIST, /* integer[], in TD_ROWS only; the bytes of an int32_t array */
};

typedef int64_t td_cell_BOOL, td_cell_I16, td_cell_I32, td_cell_I64;
typedef double td_cell_F64;
typedef struct td_bytes td_cell_TEXT, td_cell_JSON, td_cell_I32_LIST;

enum td_storage {
    TD_BLOCKS,  /* events: a stored row holds a block of them, packed by column */
    TD_ROWS,    /* what is looked up by key, or has a few rows a trace: ordinary rows */
    TD_BUNDLES, /* many rows a trace, read together: plain arrays in the table NAME_bundle */
};

enum {
    TD_BLOCK_ROWS = 2000,
    TD_MAX_TEXT = 16384,
};

/* For a text that any number of events can refer to, and whose length would multiply their cost.
 * It keeps a byte too many, so that the writer cuts the text and counts that. */
static inline struct td_bytes td_text_head(struct td_bytes text)
{
    return td_bytes_head(text, TD_MAX_TEXT + 1);
}

struct td_column {
    const char *name;
    enum td_type type;
    size_t offset; /* in the row struct */
};

struct td_table {
    const char *name;
    enum td_storage storage;
    const struct td_column *columns;
    size_t column_count;
    size_t row_size;
};

/* Up to TD_BLOCK_ROWS rows of one table. Text is valid UTF-8 without NUL; integers fit. */
struct td_block {
    const struct td_table *table;
    const void *rows;
    size_t row_count;
    uint64_t first_row; /* how many rows of this table came before */

    /* From the columns `ts` and `dur`: the earliest start and the latest end, which is INT64_MAX
     * if a row never ended. Both are TD_NULL if there is no `ts`. */
    int64_t min_ts, max_end;
};

static inline const void *td_block_cell(const struct td_block *block, size_t row,
                                        const struct td_column *column)
{
    return (const char *)block->rows + row * block->table->row_size + column->offset;
}

/* Takes blocks, always on the thread that called td_decode. A block is only lent. */
struct td_sink {
    bool (*write)(void *context, const struct td_block *block, struct td_error *err);
    void *context;
};

#define TD_CELL(type, name) td_cell_##type name;
#define TD_COLUMN(type, name) {#name, TD_##type, offsetof(td_this_row, name)},

typedef const struct td_table *(*td_table_getter)(void);

/* Defines `struct NAME_row`, and `NAME_table()`, which returns the declaration. The linker gathers
 * these functions in the section td_tables, which is the program's list of its tables. */
#define TD_TABLE(name, storage, COLUMNS)                                                     \
    struct name##_row {                                                                      \
        COLUMNS(TD_CELL)                                                                     \
    };                                                                                       \
    static inline const struct td_table *name##_table(void)                                  \
    {                                                                                        \
        typedef struct name##_row td_this_row;                                               \
        static const struct td_column columns[] = {COLUMNS(TD_COLUMN)};                      \
        static const struct td_table table = {                                               \
            #name, storage, columns, sizeof columns / sizeof *columns, sizeof(td_this_row)}; \
        return &table;                                                                       \
    }                                                                                        \
    __attribute__((used, section("td_tables"))) static const td_table_getter name##_getter = \
        name##_table;                                                                        \
    struct name##_row

#endif
