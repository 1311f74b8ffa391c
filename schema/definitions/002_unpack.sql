-- How a block becomes rows. docs/schema.md describes the format, and store/pack.c writes it.

-- A block's groups of 128 rows: the rows, the time that they lie within, and the meaning of their
-- codes. A block that has none is one group. ROWS keeps the planner's estimate of a block as it is.
--
-- A `field` is the column's row of `fields`, and `groups` its array, or NULL if it has no groups.
-- A `start` is where the code of row 0 would be.
--
-- It runs no query, since starting one costs more than the loop. It names nothing in `store`, which
-- a reader with a grant on one view cannot use.
CREATE OR REPLACE FUNCTION store.groups_of(
    row_count integer, min_ts bigint, max_end bigint,
    ts_field bigint[], ts_groups bigint[], dur_field bigint[], dur_groups bigint[])
RETURNS TABLE (first_at integer, last_at integer, group_min_ts bigint, group_max_end bigint,
               start_ts integer, width_ts integer, base_ts bigint, null_ts bigint,
               start_dur integer, width_dur integer, base_dur bigint, null_dur bigint)
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE ROWS 1 AS $$
DECLARE
    last_group integer := coalesce(cardinality(ts_groups), cardinality(dur_groups), 1) - 1;
    own bigint; -- the group's number
BEGIN
    FOR g IN 0..last_group LOOP
        first_at := g * 128;
        last_at := CASE g WHEN last_group THEN row_count ELSE first_at + 128 END - 1;

        own := ts_groups[g];
        width_ts := coalesce(own & 63, ts_field[1][2]);
        start_ts := ts_field[1][1] + coalesce(((own >> 6) & 1023) * 128 - first_at * width_ts, 0);
        base_ts := ts_field[1][3] + coalesce(own >> 17, 0);
        null_ts := CASE (own >> 16) & 1 WHEN 1 THEN (1::bigint << width_ts) - 1 ELSE ts_field[1][4] END;

        own := dur_groups[g];
        width_dur := coalesce(own & 63, dur_field[1][2]);
        start_dur := dur_field[1][1] + coalesce(((own >> 6) & 1023) * 128 - first_at * width_dur, 0);
        base_dur := dur_field[1][3] + coalesce(own >> 17, 0);
        null_dur := CASE (own >> 16) & 1 WHEN 1 THEN (1::bigint << width_dur) - 1 ELSE dur_field[1][4] END;

        group_min_ts := coalesce(base_ts, min_ts);
        -- The codes bound a group's end, unless one stands for NULL or the sum could overflow.
        group_max_end := least(max_end, CASE
            WHEN null_ts IS NULL AND null_dur IS NULL
                 AND abs(base_ts) <= 1::bigint << 61 AND abs(base_dur) <= 1::bigint << 61
            THEN base_ts + (1::bigint << width_ts) + greatest(base_dur + (1::bigint << width_dur), 0) END);
        RETURN NEXT;
    END LOOP;
END $$;

-- The remaining functions give SQL text, from which views and functions are made. Planning a window
-- takes longer than running it, and grows with that text and with its levels of subqueries.

-- The declared columns that a block table stores. `place` is a column's row in `fields`. The terms
-- for reading it have `tag` in their names, which for the two with groups is their own name.
CREATE OR REPLACE FUNCTION store.block_columns(table_name text)
RETURNS TABLE (name text, type text, place bigint, tag text)
LANGUAGE sql STABLE AS $$
    SELECT attname, format_type(typelem, NULL), row_number() OVER (ORDER BY attnum) AS place,
           CASE WHEN attname IN ('ts', 'dur') AND typelem = 'bigint'::regtype
                THEN attname::text ELSE attnum::text END
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = format('store.%I', table_name)::regclass AND typcategory = 'A'
      AND attname <> 'fields'
    ORDER BY place
$$;

-- What is worked out once a block for a column. array_append decompresses the array and expands
-- it, so that any subscript takes constant time, even among texts and NULLs.
CREATE OR REPLACE FUNCTION store.block_terms(name text, type text, place bigint, tag text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN format(
    'CASE WHEN %1$I IS NOT NULL THEN array_append(%1$I, NULL) END AS array_%3$s, ' ||
    CASE WHEN tag = name
         THEN 'fields[%2$s:%2$s] AS %3$s_field, '
              'CASE WHEN fields[%2$s][3] IS NOT NULL THEN %1$I END AS %3$s_groups'
         ELSE 'fields[%2$s][1]::integer AS start_%3$s, fields[%2$s][2]::integer AS width_%3$s' ||
              CASE WHEN type IN ('smallint', 'integer', 'bigint')
                   THEN ', fields[%2$s][3] AS base_%3$s, fields[%2$s][4] AS null_%3$s' ELSE '' END END,
    name, place, tag);

-- A column's value in the row `at`, from 0. An absent column is the cheapest case: the subscript of
-- a NULL array is not worked out.
CREATE OR REPLACE FUNCTION store.cell_term(type text, tag text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    code text := format('substring(codes, start_%1$s + at * width_%1$s, width_%1$s)', tag);
    from_array text := format(
        'array_%1$s[CASE WHEN width_%1$s IS NULL THEN at + 1 ELSE %2$s::integer END]', tag, code);
    from_offset text := format('(base_%1$s + nullif(%2$s::bigint, null_%1$s))::%3$s', tag, code, type);
BEGIN
    IF type IN ('smallint', 'integer', 'bigint') THEN
        RETURN format('CASE WHEN base_%s IS NULL THEN %s ELSE %s END', tag, from_array, from_offset);
    END IF;
    RETURN from_array;
END $$;

-- A query with a row for each row in the blocks, which gives `cells`.
--
-- WITH keeps the planner from merging a subquery into the query around it, and still lets filters
-- in. So a block is decompressed once, and no sort or join carries it along.
-- The planner expects 1,000 rows from generate_series: that is what makes it hash the joins.
-- pg_backend_pid() rules out a parallel scan, whose workers would pass on arrays unexpanded.
CREATE OR REPLACE FUNCTION store.rows_of_blocks(table_name text, blocks text, cells text) RETURNS text
LANGUAGE sql STABLE
RETURN (
    SELECT format($query$
        WITH block AS (
            WITH chosen AS (SELECT * FROM %s)
            SELECT trace_id, first_row, row_count, min_ts, max_end, substring(codes, 1) AS codes, %s
            FROM chosen WHERE pg_backend_pid() > 0)
        SELECT trace_id, group_min_ts, group_max_end, %s
        FROM block, store.groups_of(row_count, min_ts, max_end, %s, %s),
             LATERAL (SELECT generate_series(first_at, last_at) AS at) AS place$query$,
        blocks, string_agg(store.block_terms(name, type, place, tag), ', ' ORDER BY place), cells,
        CASE WHEN bool_or(tag = 'ts') THEN 'ts_field, ts_groups' ELSE 'NULL, NULL' END,
        -- Without a dur, rows last for a constant 0.
        CASE WHEN bool_or(tag = 'dur') THEN 'dur_field, dur_groups'
             ELSE $$'{{1,0,0,NULL}}', NULL$$ END)
    FROM store.block_columns(table_name));

-- The query for the rows in a table's own blocks. Like the next, it ends in a WHERE clause.
CREATE OR REPLACE FUNCTION store.own_rows(table_name text, blocks text) RETURNS text
LANGUAGE sql STABLE
RETURN (
    SELECT store.rows_of_blocks(table_name, blocks, concat_ws(', ',
               CASE WHEN NOT bool_or(tag = 'dur') THEN 'first_row + at AS row_number' END,
               string_agg(format('%s AS %I', store.cell_term(type, tag), name), ', ' ORDER BY place)))
           || ' WHERE true'
    FROM store.block_columns(table_name));

-- The query for the rows that a table leaves out because another has them; NULL if none. They are
-- thread_state's Running rows: see STANDS_FOR_STATE in codec/model/kernel/sched.c.
CREATE OR REPLACE FUNCTION store.repeated_rows(table_name text, blocks text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    cells text;
BEGIN
    IF table_name <> 'thread_state' THEN
        RETURN NULL;
    END IF;
    SELECT string_agg(CASE WHEN name IN ('ts', 'dur', 'itid', 'cpu') THEN store.cell_term(type, turn.tag)
                           WHEN name = 'state' THEN '1::smallint'
                           ELSE 'NULL::' || type END, ', ' ORDER BY state.place)
    INTO cells
    FROM store.block_columns(table_name) AS state
    LEFT JOIN store.block_columns('sched_slice') AS turn USING (name, type);
    RETURN format('%s WHERE %s >= 32',
                  store.rows_of_blocks('sched_slice', replace(blocks, table_name, 'sched_slice'), cells),
                  (SELECT store.cell_term(type, tag) FROM store.block_columns('sched_slice')
                   WHERE name = 'end_state'));
END $$;

-- The FROM item that gives one row per event: trace_id and the stored columns. Only those that a
-- query uses are worked out. `blocks` is what follows FROM in a query for the blocks, such as
-- 'store.slice WHERE trace_id = $1'.
--
-- A filter on group_min_ts and group_max_end skips rows 128 at a time. There is row_number too,
-- unless the table has a `dur`, by which rows are reordered.
--
-- A filter on a column is applied before the others are unpacked, but unpacks it for each mention.
-- With `only_filter`, which is on the groups, an OFFSET keeps other filters out. `zero` is its value.
CREATE OR REPLACE FUNCTION store.unpacked(
    table_name text, blocks text, only_filter text DEFAULT NULL, zero text DEFAULT '0')
RETURNS text
LANGUAGE sql STABLE
RETURN '((' || store.own_rows(table_name, blocks)
       || coalesce(' AND ' || only_filter || ' OFFSET ' || zero, '')
       || coalesce(') UNION ALL (' || store.repeated_rows(table_name, blocks)
                   || coalesce(' AND ' || only_filter || ' OFFSET 0', ''), '')
       || ')) AS event';
