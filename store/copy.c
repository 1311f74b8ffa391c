#include "store/copy.h"

#include "store/pack.h"

enum {
    LENGTH_SIZE = 4,
    ARRAY_HEADER_SIZE = LENGTH_SIZE + 20,
    LARGEST_NUMBER = LENGTH_SIZE + 8,
    BUNDLE_KEY_COLUMNS = 2,
    PACKING_COLUMNS = 2, /* fields and codes */
    FIELD_NUMBERS = 4,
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

struct dimension {
    size_t count;
    uint32_t first_index;
};

static char *put_dimension(char *out, struct dimension dimension)
{
    return put32(put32(out, (uint32_t)dimension.count), dimension.first_index);
}

/* With the first dimension. The server finds out by itself whether there are NULLs. */
static char *put_array_header(char *start, enum td_type element, uint32_t dimensions,
                              struct dimension first)
{
    char *out = put32(put32(start + LENGTH_SIZE, dimensions), 0);
    return put_dimension(put32(out, element_oids[element]), first);
}

static char *put_list(char *start, struct td_bytes list)
{
    size_t count = list.size / sizeof(int32_t);
    char *out = put_array_header(start, TD_I32, 1, (struct dimension){count, 1});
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

static char *put_value(char *out, enum td_type type, const void *cell)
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

static char *put_wide_array(char *start, const struct td_block *block,
                            const struct td_column *column)
{
    char *out = put_array_header(start, column->type, 1, (struct dimension){block->row_count, 1});
    for (size_t row = 0; row < block->row_count; row++)
        out = put_cell(out, column->type, td_block_cell(block, row, column));
    return close_field(start, out);
}

/* The wide form counts from 1. A list and groups count from 0, as codes do. */
static char *put_array(char *start, const struct td_ordered_rows *rows,
                       const struct td_column *column, const struct td_packed_column *packed)
{
    if (packed->form == TD_FORM_ABSENT || packed->form == TD_FORM_OFFSETS)
        return put_null(start);
    bool is_wide = packed->form == TD_FORM_WIDE;
    size_t count = is_wide ? rows->count : packed->element_count;
    char *out = put_array_header(start, column->type, 1, (struct dimension){count, is_wide});
    for (size_t i = 0; i < count; i++) {
        size_t row = packed->form == TD_FORM_LIST ? packed->listed_rows[i] : i;
        out = packed->form == TD_FORM_GROUPS
                  ? put_value(out, TD_I64, &packed->groups[i])
                  : put_cell(out, column->type, rows->rows[row] + column->offset);
    }
    return close_field(start, out);
}

/* Where a column's codes are and what they mean: the first bit, width, base and NULL's code. */
struct field {
    int64_t numbers[FIELD_NUMBERS];
};

static char *put_fields(char *start, const struct field *fields, size_t count)
{
    if (!count)
        return put_null(start);
    char *out = put_array_header(start, TD_I64, 2, (struct dimension){count, 1});
    out = put_dimension(out, (struct dimension){FIELD_NUMBERS, 1});
    for (size_t i = 0; i < count; i++)
        for (size_t n = 0; n < FIELD_NUMBERS; n++)
            out = put_cell(out, TD_I64, &fields[i].numbers[n]);
    return close_field(start, out);
}

static char *put_bit_string(char *start, const uint8_t *bytes, size_t size)
{
    char *out = put32(start + LENGTH_SIZE, (uint32_t)(8 * size));
    return close_field(start, mempcpy(out, bytes, size));
}

static size_t room_for_codes(const struct td_block *block)
{
    return block->table->column_count * block->row_count * (TD_MAX_CODE_BITS / 8) + 8;
}

/* An array for each column, then `fields` and `codes`. */
static char *put_columns(char *out, const struct td_block *block)
{
    const struct td_table *table = block->table;
    struct td_ordered_rows rows;
    td_order_rows(block, &rows);
    g_autofree struct field *fields = g_new(struct field, table->column_count);
    g_autofree uint8_t *codes = g_malloc(room_for_codes(block));
    size_t codes_size = 0, field_count = 0; /* up to the last column that has codes */
    for (size_t i = 0; i < table->column_count; i++) {
        struct td_packed_column packed;
        td_pack_column(&rows, &table->columns[i], &packed, codes + codes_size);
        out = put_array(out, &rows, &table->columns[i], &packed);
        fields[i] = (struct field){{TD_NULL, TD_NULL, TD_NULL, TD_NULL}};
        if (packed.form == TD_FORM_ABSENT || packed.form == TD_FORM_WIDE)
            continue;
        fields[i] = (struct field){
            {8 * (int64_t)codes_size + 1, packed.width, packed.base, packed.null_code}};
        field_count = i + 1;
        codes_size += packed.codes_size;
    }
    out = put_fields(out, fields, field_count);
    return field_count ? put_bit_string(out, codes, codes_size) : put_null(out);
}

static char *put_block(char *out, int64_t trace_id, const struct td_block *block)
{
    out =
        put16(out, (uint16_t)(TD_BLOCK_KEY_COLUMNS + block->table->column_count + PACKING_COLUMNS));
    out = put_cell(out, TD_I64, &trace_id);
    out = put_cell(out, TD_I64, &(int64_t){(int64_t)block->first_row});
    out = put_cell(out, TD_I32, &(int64_t){(int64_t)block->row_count});
    out = put_cell(out, TD_I64, &block->min_ts);
    out = put_cell(out, TD_I64, &block->max_end);
    return put_columns(out, block);
}

static char *put_bundle(char *out, int64_t trace_id, const struct td_block *block)
{
    out = put16(out, (uint16_t)(BUNDLE_KEY_COLUMNS + block->table->column_count));
    out = put_cell(out, TD_I64, &trace_id);
    out = put_cell(out, TD_I32, &(int64_t){(int64_t)block->row_count});
    for (size_t i = 0; i < block->table->column_count; i++)
        out = put_wide_array(out, block, &block->table->columns[i]);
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

/* The tuples of each storage: their table, and their columns around the declared ones. */
static const struct {
    const char *table_suffix, *before, *after;
    char *(*put)(char *out, int64_t trace_id, const struct td_block *block);
} layouts[] = {
    [TD_BLOCKS] = {"", ", first_row, row_count, min_ts, max_end", ", fields, codes", put_block},
    [TD_ROWS] = {"", "", "", put_rows},
    [TD_BUNDLES] = {"_bundle", ", row_count", "", put_bundle},
};

/* At least what the block takes in any layout. Codes take less than the cells they replace. */
static size_t room_for(const struct td_block *block)
{
    const struct td_table *table = block->table;
    size_t room = (block->row_count + TD_BLOCK_KEY_COLUMNS + FIELD_NUMBERS) *
                  (table->column_count + 2) * LARGEST_NUMBER;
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
    char *end = layouts[block->table->storage].put(stream->str + used, trace_id, block);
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

char *td_copy_target(const struct td_table *table)
{
    return g_strconcat(table->name, layouts[table->storage].table_suffix, NULL);
}

void td_copy_statement(GString *sql, const struct td_table *table)
{
    g_autofree char *target = td_copy_target(table);
    g_string_append_printf(sql, "COPY store.\"%s\" (trace_id%s", target,
                           layouts[table->storage].before);
    for (size_t i = 0; i < table->column_count; i++)
        g_string_append_printf(sql, ", \"%s\"", table->columns[i].name);
    g_string_append_printf(sql, "%s) FROM STDIN (FORMAT binary);", layouts[table->storage].after);
}
