-- How a block's arrays become rows.

-- The FROM item that gives one row per event from the blocks that pass `block_filter`.
-- unnest is faster in a select list than in FROM. The planner expects 10 rows from it and 1,000
-- from generate_series, and takes the larger: that is what makes it hash the joins.
-- A parallel scan loses that estimate and counts one row per block. pg_backend_pid() rules one out,
-- since it cannot run in a parallel worker.
CREATE OR REPLACE FUNCTION store.unpacked(table_name text, columns text[][], block_filter text)
RETURNS text
LANGUAGE sql IMMUTABLE
RETURN (SELECT format('(SELECT trace_id, generate_series(first_row, first_row + row_count - 1) '
                      'AS row_number, %s FROM store.%I '
                      'WHERE %s AND pg_backend_pid() > 0) AS event',
                      string_agg(format('unnest(%1$I) AS %1$I', name), ', '), table_name,
                      block_filter)
        FROM store.parse_columns(columns) WHERE stored_type IS NOT NULL);
