/* Collects rows into blocks, makes their values storable, and passes full blocks to the sink.
 *
 * Adding a row cannot fail: the sink's first error is kept in `error`, and later rows are
 * dropped. One thread. */
#ifndef TD_WRITER_H
#define TD_WRITER_H

#include "codec/core/quality.h"
#include "codec/core/table.h"

struct td_table_buffer {
    const struct td_table *table;
    uint8_t *rows;
    size_t row_count, capacity;
    uint64_t written; /* rows passed to the sink */
    struct td_arena text;
    size_t text_size;
    bool has_bytes;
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

/* Copies the row and its text. */
void td_writer_add(struct td_writer *writer, const struct td_table *table, const void *row);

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
