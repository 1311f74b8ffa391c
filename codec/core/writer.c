#include "codec/core/writer.h"

#include <glib.h>

enum {
    MAX_BLOCK_TEXT = 1 << 20, /* a block with this much text is passed on early */
};

struct td_writer td_writer_make(struct td_heap *heap, struct td_sink sink, struct td_tally *tally)
{
    return (struct td_writer){
        .heap = heap, .sink = sink, .tally = tally, .start_ts = TD_NULL, .end_ts = TD_NULL};
}

struct td_bytes td_clean_text(struct td_arena *arena, struct td_tally *tally, const char *subject,
                              struct td_bytes text)
{
    const char *chars = (const char *)text.data;
    if (!text.size || (text.size <= TD_MAX_TEXT && g_utf8_validate_len(chars, text.size, NULL)))
        return td_arena_copy(arena, text);

    td_tally_add(tally, TD_Q_CLEANED_TEXT, td_str(subject), 1);
    g_autofree char *valid = g_utf8_make_valid(chars, (gssize)MIN(text.size, TD_MAX_TEXT));
    const char *end = NULL;
    g_utf8_validate_len(valid, MIN(strlen(valid), TD_MAX_TEXT), &end);
    return td_arena_copy(arena, td_bytes(valid, (size_t)(end - valid)));
}

static bool holds_bytes(enum td_type type)
{
    return type == TD_TEXT || type == TD_JSON || type == TD_I32_LIST;
}

static struct td_table_buffer *buffer_of(struct td_writer *writer, const struct td_table *table)
{
    TD_VEC_EACH(buffer, &writer->buffers)
        if (buffer->table == table)
            return buffer;

    struct td_table_buffer *buffer = &TD_VEC_PUSH(writer->heap, &writer->buffers);
    *buffer = (struct td_table_buffer){.table = table, .text = td_arena_make(writer->heap)};
    for (size_t i = 0; i < table->column_count; i++)
        buffer->has_bytes |= holds_bytes(table->columns[i].type);
    return buffer;
}

static void *cell(const struct td_table_buffer *buffer, size_t row, const struct td_column *column)
{
    return buffer->rows + row * buffer->table->row_size + column->offset;
}

static const struct td_column *find_column(const struct td_table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return &table->columns[i];
    return NULL;
}

static void drop_misfits(struct td_writer *writer, struct td_table_buffer *buffer,
                         const struct td_column *column)
{
    if (column->type != TD_I16 && column->type != TD_I32)
        return;
    int64_t largest = column->type == TD_I16 ? INT16_MAX : INT32_MAX;
    uint64_t misfits = 0;
    for (size_t row = 0; row < buffer->row_count; row++) {
        int64_t *value = cell(buffer, row, column);
        if ((*value > largest || *value < -largest - 1) && *value != TD_NULL) {
            *value = TD_NULL;
            misfits++;
        }
    }
    td_tally_add(writer->tally, TD_Q_BAD_VALUES, td_str(buffer->table->name), misfits);
}

static void find_time_bounds(struct td_writer *writer, struct td_block *block)
{
    const struct td_column *ts_column = find_column(block->table, "ts");
    const struct td_column *dur_column = find_column(block->table, "dur");
    int64_t first = INT64_MAX, last = TD_NULL;
    bool open = false;
    for (size_t row = 0; ts_column && row < block->row_count; row++) {
        int64_t ts = *(const int64_t *)td_block_cell(block, row, ts_column);
        int64_t dur = dur_column ? *(const int64_t *)td_block_cell(block, row, dur_column) : 0;
        int64_t end = ts;
        if (ts == TD_NULL)
            continue;
        if (dur == TD_NULL || __builtin_add_overflow(ts, dur, &end)) {
            open = true;
            end = ts;
        }
        first = MIN(first, ts);
        last = MAX(last, end);
    }
    if (last == TD_NULL)
        return;
    block->min_ts = first;
    block->max_end = open ? INT64_MAX : last;
    td_writer_cover(writer, first, last);
}

static void pass_on(struct td_writer *writer, struct td_table_buffer *buffer)
{
    const struct td_table *table = buffer->table;
    struct td_block block = {table,           buffer->rows, buffer->row_count,
                             buffer->written, TD_NULL,      TD_NULL};
    for (size_t i = 0; i < table->column_count; i++)
        drop_misfits(writer, buffer, &table->columns[i]);
    find_time_bounds(writer, &block);
    if (writer->sink.write && writer->error.code == TD_OK)
        writer->sink.write(writer->sink.context, &block, &writer->error);

    buffer->written += buffer->row_count;
    buffer->row_count = 0;
    buffer->text_size = 0;
    td_arena_reset(&buffer->text);
}

static void keep_bytes(struct td_writer *writer, struct td_table_buffer *buffer, size_t row)
{
    const struct td_table *table = buffer->table;
    for (size_t i = 0; i < table->column_count; i++) {
        if (!holds_bytes(table->columns[i].type))
            continue;
        struct td_bytes *value = cell(buffer, row, &table->columns[i]);
        *value = table->columns[i].type == TD_TEXT
                     ? td_clean_text(&buffer->text, writer->tally, table->name, *value)
                     : td_arena_copy(&buffer->text, *value);
        buffer->text_size += value->size;
    }
}

void td_writer_add(struct td_writer *writer, const struct td_table *table, const void *row)
{
    if (writer->drops_rows)
        return;
    struct td_table_buffer *buffer = buffer_of(writer, table);
    size_t index = buffer->row_count++;
    if (index == buffer->capacity)
        buffer->rows =
            td_heap_grow(writer->heap, buffer->rows, &buffer->capacity, 64, table->row_size);
    memcpy(buffer->rows + index * table->row_size, row, table->row_size);
    if (buffer->has_bytes)
        keep_bytes(writer, buffer, index);
    if (buffer->row_count == TD_BLOCK_ROWS || buffer->text_size >= MAX_BLOCK_TEXT)
        pass_on(writer, buffer);
}

void td_writer_flush(struct td_writer *writer)
{
    TD_VEC_EACH(buffer, &writer->buffers)
        if (buffer->row_count)
            pass_on(writer, buffer);
}
