/* Blocks in PostgreSQL's binary COPY format. No state, and no connection.
 *
 * A TD_ROWS block gives one tuple per row: trace_id, then the columns. A TD_BLOCKS block gives a
 * single tuple: trace_id, first_row, row_count, min_ts, max_end, one array per column, then the
 * fields and codes of store/pack.h.
 * So does a TD_BUNDLES block: trace_id, row_count, and one array per column. */
#ifndef TD_COPY_H
#define TD_COPY_H

#include "codec/core/table.h"

#include <glib.h>

enum {
    TD_BLOCK_KEY_COLUMNS = 5, /* from trace_id to max_end */
};

/* The name of the table in schema `store` that takes this table's tuples. The caller frees it. */
char *td_copy_target(const struct td_table *table);

/* Appends the COPY statement that takes this table's tuples, and a semicolon. */
void td_copy_statement(GString *sql, const struct td_table *table);

/* A stream is a header, any number of one table's blocks, and a trailer. */
void td_copy_header(GString *stream);
void td_copy_block(GString *stream, int64_t trace_id, const struct td_block *block);
void td_copy_trailer(GString *stream);

#endif
