#include "store/copy.h"

enum {
    LENGTH_SIZE = 4,
    ARRAY_HEADER_SIZE = LENGTH_SIZE + 20,
    LARGEST_NUMBER = LENGTH_SIZE + 8,
    BLOCK_KEY_COLUMNS = 5,
    JSONB_VERSION = 1,
};

/* PostgreSQL's ids of the types that an array can hold. */
static const uint32_t element_oids[] = {
    [TD_BOOL] = 16, [TD_I16] = 21, [TD_I32] = 23, [TD_I64] = 20, [TD_F64] = 701, [TD_TEXT] = 25};

/* Room for a whole block is reserved at once, so these check nothing. Each returns the new end. */
static inline char *put16(char *out, uint16_t value)
{
    value = GUINT16_TO_BE(value);
    return mempcpy(out, &value, sizeof value);
}

static inline char *put32(char *out, uint32_t value)
{
    value = GUINT32_TO_BE(value);
    return mempcpy(out, &value, sizeof value);
}

static inline char *put64(char *out, uint64_t value)
{
    value = GUINT64_TO_BE(value);
    return mempcpy(out, &value, sizeof value);
}

static inline char *put_null(char *out)
{
    return put32(out, UINT32_MAX);
}

/* Fills in the length of a field that begins at `start`, once its end is known. */
static char *close_field(char *start, char *end)
{
    put32(start, (uint32_t)(end - start - LENGTH_SIZE));
    return end;
}

static char *put_array_header(char *start, enum td_type element, size_t count, bool has_nulls)
{
    char *out = put32(start + LENGTH_SIZE, 1); /* dimensions */
    out = put32(out, has_nulls);
    out = put32(out, element_oids[element]);
    out = put32(out, (uint32_t)count);
    return put32(out, 1); /* the first index */
}

static char *put_list(char *start, struct td_bytes list)
{
    size_t count = list.size / sizeof(int32_t);
    char *out = put_array_header(start, TD_I32, count, false);
    for (size_t i = 0; i < count; i++) {
        uint32_t item;
        memcpy(&item, list.data + i * sizeof item, sizeof item);
        out = put32(put32(out, sizeof item), item);
    }
    return close_field(start, out);
}

static char *put_text(char *start, enum td_type type, struct td_bytes text)
{
    char *out = start + LENGTH_SIZE;
    if (type == TD_JSON)
        *out++ = JSONB_VERSION;
    return close_field(start, mempcpy(out, text.data, text.size));
}

static inline bool holds_bytes(enum td_type type)
{
    return type == TD_TEXT || type == TD_JSON || type == TD_I32_LIST;
}

static inline bool is_null(enum td_type type, const void *cell)
{
    if (holds_bytes(type))
        return !((const struct td_bytes *)cell)->data;
    return type == TD_F64 ? isnan(*(const double *)cell) : *(const int64_t *)cell == TD_NULL;
}

G_ALWAYS_INLINE static inline char *put_value(char *out, enum td_type type, const void *cell)
{
    uint64_t bits;
    memcpy(&bits, cell, sizeof bits);
    switch (type) {
    case TD_BOOL:
        out = put32(out, 1);
        *out = (char)(bits != 0);
        return out + 1;
    case TD_I16:
        return put16(put32(out, 2), (uint16_t)bits);
    case TD_I32:
        return put32(put32(out, 4), (uint32_t)bits);
    case TD_I64:
    case TD_F64:
        return put64(put32(out, 8), bits);
    case TD_I32_LIST:
        return put_list(out, *(const struct td_bytes *)cell);
    default:
        return put_text(out, type, *(const struct td_bytes *)cell);
    }
}

static char *put_cell(char *out, enum td_type type, const void *cell)
{
    return is_null(type, cell) ? put_null(out) : put_value(out, type, cell);
}

/* A column of nothing but NULLs is a NULL array, which unnest pads with NULLs. */
G_ALWAYS_INLINE static inline char *put_array_of(enum td_type type, char *start,
                                                 const struct td_block *block,
                                                 const struct td_column *column)
{
    const char *cell = td_block_cell(block, 0, column);
    size_t count = block->row_count, stride = block->table->row_size, nulls = 0;
    char *out = start + ARRAY_HEADER_SIZE;
    for (size_t row = 0; row < count; row++) {
        if (is_null(type, cell + row * stride)) {
            out = put_null(out);
            nulls++;
        } else {
            out = put_value(out, type, cell + row * stride);
        }
    }
    if (nulls == count)
        return put_null(start);
    put_array_header(start, type, count, nulls > 0);
    return close_field(start, out);
}

/* Nearly every cell of a trace passes here: each common type gets a loop of its own. */
static char *put_array(char *out, const struct td_block *block, const struct td_column *column)
{
    switch (column->type) {
    case TD_I64:
        return put_array_of(TD_I64, out, block, column);
    case TD_I32:
        return put_array_of(TD_I32, out, block, column);
    case TD_I16:
        return put_array_of(TD_I16, out, block, column);
    default:
        g_assert(column->type <= TD_TEXT);
        return put_array_of(column->type, out, block, column);
    }
}

static char *put_block(char *out, int64_t trace_id, const struct td_block *block)
{
    out = put16(out, (uint16_t)(BLOCK_KEY_COLUMNS + block->table->column_count));
    out = put_cell(out, TD_I64, &trace_id);
    out = put_cell(out, TD_I64, &(int64_t){(int64_t)block->first_row});
    out = put_cell(out, TD_I32, &(int64_t){(int64_t)block->row_count});
    out = put_cell(out, TD_I64, &block->min_ts);
    out = put_cell(out, TD_I64, &block->max_end);
    for (size_t i = 0; i < block->table->column_count; i++)
        out = put_array(out, block, &block->table->columns[i]);
    return out;
}

static char *put_rows(char *out, int64_t trace_id, const struct td_block *block)
{
    const struct td_table *table = block->table;
    for (size_t row = 0; row < block->row_count; row++) {
        out = put16(out, (uint16_t)(1 + table->column_count));
        out = put_cell(out, TD_I64, &trace_id);
        for (size_t i = 0; i < table->column_count; i++)
            out = put_cell(out, table->columns[i].type,
                           td_block_cell(block, row, &table->columns[i]));
    }
    return out;
}

/* At least what the block takes in either layout. */
static size_t room_for(const struct td_block *block)
{
    const struct td_table *table = block->table;
    size_t room =
        (block->row_count + BLOCK_KEY_COLUMNS) * (table->column_count + 2) * LARGEST_NUMBER;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct td_column *column = &table->columns[i];
        for (size_t row = 0; holds_bytes(column->type) && row < block->row_count; row++) {
            size_t size = ((const struct td_bytes *)td_block_cell(block, row, column))->size;
            room += column->type == TD_I32_LIST ? ARRAY_HEADER_SIZE + 2 * size : size;
        }
    }
    return room;
}

void td_copy_block(GString *stream, int64_t trace_id, const struct td_block *block)
{
    size_t used = stream->len;
    g_string_set_size(stream, used + room_for(block));
    char *end = (block->table->storage == TD_BLOCKS ? put_block : put_rows)(stream->str + used,
                                                                            trace_id, block);
    g_string_truncate(stream, (size_t)(end - stream->str));
}

void td_copy_header(GString *stream)
{
    /* The signature, no flags, and an empty extension. */
    static const char header[19] = "PGCOPY\n\377\r\n";
    g_string_append_len(stream, header, sizeof header);
}

void td_copy_trailer(GString *stream)
{
    g_string_append(stream, "\377\377");
}

void td_copy_statement(GString *sql, const struct td_table *table)
{
    g_string_append_printf(sql, "COPY store.\"%s\" (trace_id", table->name);
    if (table->storage == TD_BLOCKS)
        g_string_append(sql, ", first_row, row_count, min_ts, max_end");
    for (size_t i = 0; i < table->column_count; i++)
        g_string_append_printf(sql, ", \"%s\"", table->columns[i].name);
    g_string_append(sql, ") FROM STDIN (FORMAT binary);");
}
