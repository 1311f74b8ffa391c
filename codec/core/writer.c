#include "codec/core/writer.h"

#include <glib.h>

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

struct td_table_buffer *td_writer_make_room(struct td_writer *writer, const struct td_table *table)
{
    struct td_table_buffer *buffer = td_writer_find(writer, table);
    if (!buffer) {
        buffer = &TD_VEC_PUSH(writer->heap, &writer->buffers);
        *buffer = (struct td_table_buffer){.table = table, .text = td_arena_make(writer->heap)};
    }
    buffer->rows = td_heap_grow(writer->heap, buffer->rows, &buffer->capacity, 64, table->row_size);
    return buffer;
}

void td_writer_keep_bytes(struct td_writer *writer, struct td_table_buffer *buffer,
                          enum td_type type, struct td_bytes *cell)
{
    *cell = type == TD_TEXT
                ? td_clean_text(&buffer->text, writer->tally, buffer->table->name, *cell)
                : td_arena_copy(&buffer->text, *cell);
    buffer->text_size += cell->size;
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
    uint64_t largest = column->type == TD_I16 ? INT16_MAX : INT32_MAX;
    uint64_t misfits = 0;
    size_t row_size = buffer->table->row_size;
    uint8_t *first = buffer->rows + column->offset, *end = first + buffer->row_count * row_size;
    for (uint8_t *cell = first; cell < end; cell += row_size) {
        int64_t *value = (int64_t *)cell;
        int64_t known = *value == TD_NULL ? 0 : *value; /* no branch: NULLs come in no pattern */
        if ((uint64_t)known + largest + 1 > 2 * largest + 1) {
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

void td_writer_pass_on(struct td_writer *writer, struct td_table_buffer *buffer)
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

void td_writer_flush(struct td_writer *writer)
{
    TD_VEC_EACH(buffer, &writer->buffers)
        if (buffer->row_count)
            td_writer_pass_on(writer, buffer);
}
