-- How a block becomes rows. docs/schema.md describes the format, and store/pack.c writes it.
-- These functions give SQL text, from which views and functions are made.

-- The declared columns that a block table stores. `place` is a column's row in `fields`.
CREATE OR REPLACE FUNCTION store.block_columns(table_name text)
RETURNS TABLE (name text, type text, place bigint)
LANGUAGE sql STABLE AS $$
    SELECT attname, format_type(typelem, NULL), row_number() OVER (ORDER BY attnum)
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = format('store.%I', table_name)::regclass AND typcategory = 'A'
      AND attname <> 'fields'
    ORDER BY attnum
$$;

-- A select list over blocks, with all that store.cell needs. substring and array_append decompress
-- a value once, and not for each row. The latter also expands the array, so that any subscript
-- takes constant time, even among texts and NULLs.
CREATE OR REPLACE FUNCTION store.opened_block(table_name text) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT 'substring(codes, 1) AS codes, ' || string_agg(format(
            'array_append(%1$I, NULL) AS array_%2$s, fields[%2$s][1]::integer AS start_%2$s, '
            'fields[%2$s][2]::integer AS width_%2$s, fields[%2$s][3] AS base_%2$s, '
            'fields[%2$s][4] AS null_%2$s', name, place), ', ')
        FROM store.block_columns(table_name));

-- A column's value in the row `at` of an opened block, counting from 0: by its offset, from the
-- list, or from the wide array.
CREATE OR REPLACE FUNCTION store.cell(type text, place bigint) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN format(
    'CASE ' || CASE WHEN type IN ('smallint', 'integer', 'bigint')
                    THEN 'WHEN base_%1$s IS NOT NULL '
                         'THEN (base_%1$s + nullif(%2$s::bigint, null_%1$s))::%3$s ' ELSE '' END
    || 'WHEN width_%1$s IS NOT NULL THEN array_%1$s[%2$s::integer] ELSE array_%1$s[at + 1] END',
    place, format('substring(codes, start_%1$s + at * width_%1$s, width_%1$s)', place), type);

-- A select list with every stored column of the row `at`.
CREATE OR REPLACE FUNCTION store.cells(table_name text) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT string_agg(format('%s AS %I', store.cell(type, place), name), ', ')
        FROM store.block_columns(table_name));

-- The FROM item that gives one row per event: trace_id, row_number and the stored columns. Only
-- those that a query uses are worked out. `blocks` is what follows FROM in a query for the blocks.
--
-- WITH keeps the planner from merging a subquery into the query around it, and still lets filters
-- in. So a block is opened once, and no sort or join carries it along.
-- The planner expects 1,000 rows from generate_series: that is what makes it hash the joins.
-- pg_backend_pid() rules out a parallel scan, whose workers would pass on arrays unexpanded.
CREATE OR REPLACE FUNCTION store.unpacked(table_name text, blocks text) RETURNS text
LANGUAGE sql STABLE
RETURN format(
    '(WITH block AS (WITH chosen AS (SELECT * FROM %s) '
    'SELECT trace_id, first_row, row_count, %s FROM chosen WHERE pg_backend_pid() > 0) '
    'SELECT trace_id, first_row + at AS row_number, %s '
    'FROM block, LATERAL (SELECT generate_series(0, row_count - 1) AS at) AS place) AS event',
    blocks, store.opened_block(table_name), store.cells(table_name));
