/* Collects rows into blocks, makes their values storable, and passes full blocks to the sink.
 *
 * Adding a row cannot fail: the sink's first error is kept in `error`, and later rows are
 * dropped. One thread. */
#ifndef TD_WRITER_H
#define TD_WRITER_H

#include "codec/core/quality.h"
#include "codec/core/table.h"

enum {
    TD_MAX_BLOCK_TEXT = 1 << 20, /* a block with this much text is passed on early */
};

struct td_table_buffer {
    const struct td_table *table;
    uint8_t *rows;
    size_t row_count, capacity;
    uint64_t written; /* rows passed to the sink, or only counted */
    struct td_arena text;
    size_t text_size;
};

struct td_writer {
    struct td_heap *heap;
    struct td_sink sink;
    struct td_tally *tally;
    TD_VEC(struct td_table_buffer) buffers;
    int64_t start_ts, end_ts; /* over all blocks; TD_NULL before the first `ts` */
    struct td_error error;
    bool drops_rows;
};

struct td_writer td_writer_make(struct td_heap *heap, struct td_sink sink, struct td_tally *tally);

/* The parts of td_writer_add that few rows need. */
struct td_table_buffer *td_writer_make_room(struct td_writer *writer, const struct td_table *table);
void td_writer_keep_bytes(struct td_writer *writer, struct td_table_buffer *buffer,
                          enum td_type type, struct td_bytes *cell);
void td_writer_pass_on(struct td_writer *writer, struct td_table_buffer *buffer);

static inline struct td_table_buffer *td_writer_find(const struct td_writer *writer,
                                                     const struct td_table *table)
{
    TD_VEC_EACH(buffer, &writer->buffers)
        if (buffer->table == table)
            return buffer;
    return NULL;
}

/* Copies the row and its text. Inlined and unrolled, since the caller's table is a constant:
 * what is left is a copy of fixed size and a test of each text. */
__attribute__((always_inline)) static inline void
td_writer_add(struct td_writer *writer, const struct td_table *table, const void *row)
{
    if (writer->drops_rows)
        return;
    struct td_table_buffer *buffer = td_writer_find(writer, table);
    if (!buffer || buffer->row_count == buffer->capacity)
        buffer = td_writer_make_room(writer, table);
    uint8_t *copy = buffer->rows + buffer->row_count++ * table->row_size;
    memcpy(copy, row, table->row_size);
#pragma GCC unroll 32
    for (size_t i = 0; i < table->column_count; i++) {
        enum td_type type = table->columns[i].type;
        struct td_bytes *cell = (struct td_bytes *)(copy + table->columns[i].offset);
        if ((type == TD_TEXT || type == TD_JSON || type == TD_I32_LIST) && cell->data)
            td_writer_keep_bytes(writer, buffer, type, cell);
    }
    if (buffer->row_count == TD_BLOCK_ROWS || buffer->text_size >= TD_MAX_BLOCK_TEXT)
        td_writer_pass_on(writer, buffer);
}

/* Counts a row that is not stored, since the table's view takes it from another table. */
static inline void td_writer_count(struct td_writer *writer, const struct td_table *table)
{
    if (writer->drops_rows)
        return;
    struct td_table_buffer *buffer = td_writer_find(writer, table);
    (buffer ? buffer : td_writer_make_room(writer, table))->written++;
}

/* Widens the trace's time range. Rows do so by themselves; this is for events that leave none. */
static inline void td_writer_cover(struct td_writer *writer, int64_t start_ts, int64_t end_ts)
{
    if (writer->start_ts == TD_NULL || start_ts < writer->start_ts)
        writer->start_ts = start_ts;
    if (end_ts > writer->end_ts)
        writer->end_ts = end_ts;
}

/* Passes on every block that is not full yet. */
void td_writer_flush(struct td_writer *writer);

/* `text` as it will be stored, copied to the arena. Counts it if it had to be changed. */
struct td_bytes td_clean_text(struct td_arena *arena, struct td_tally *tally, const char *subject,
                              struct td_bytes text);

#endif
