-- How a block becomes rows. docs/schema.md describes the format, and store/pack.c writes it.

-- What the codes of `ts` or `dur` mean in one group of 128 rows. `field` is the column's row of
-- `fields`, and `own` the group's number in its array, or NULL if the column has no groups.
-- `start` is where row 0 would be. `top` is above all values; NULL if unknown, or if any is NULL.
CREATE OR REPLACE FUNCTION store.group_field(field bigint[], own bigint, group_number integer)
RETURNS TABLE (start integer, width integer, base bigint, null_code bigint, top bigint)
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT start::integer, width, base, null_code,
           CASE WHEN null_code IS NULL AND base BETWEEN -(1::bigint << 61) AND 1::bigint << 61
                THEN base + (1::bigint << width) END
    FROM (SELECT field[1][1] + coalesce((((own >> 6) & 1023) - group_number * (own & 63)) * 128, 0),
                 coalesce(own & 63, field[1][2])::integer,
                 field[1][3] + coalesce(own >> 17, 0),
                 CASE (own >> 16) & 1 WHEN 1 THEN (1::bigint << (own & 63)::integer) - 1
                                      ELSE field[1][4] END) AS parts (start, width, base, null_code)
$$;

-- A block's groups: their rows, the time that they lie within, and the meaning of their codes.
-- A block that has none is one group. ROWS keeps the planner's estimate of a block as it is.
CREATE OR REPLACE FUNCTION store.groups_of(
    row_count integer, min_ts bigint, max_end bigint,
    ts_field bigint[], ts_groups bigint[], dur_field bigint[], dur_groups bigint[])
RETURNS TABLE (first_at integer, last_at integer, group_min_ts bigint, group_max_end bigint,
               start_ts integer, width_ts integer, base_ts bigint, null_ts bigint,
               start_dur integer, width_dur integer, base_dur bigint, null_dur bigint)
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE ROWS 1 SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    last_group integer := coalesce(cardinality(ts_groups), cardinality(dur_groups), 1) - 1;
BEGIN
    RETURN QUERY
    SELECT g * 128, CASE g WHEN last_group THEN row_count ELSE (g + 1) * 128 END - 1,
           coalesce(ts.base, min_ts),
           least(max_end, ts.top + CASE WHEN dur.top < 0 THEN 0 ELSE dur.top END),
           ts.start, ts.width, ts.base, ts.null_code, dur.start, dur.width, dur.base, dur.null_code
    FROM generate_series(0, last_group) AS g,
         store.group_field(ts_field, ts_groups[g], g) AS ts,
         store.group_field(dur_field, dur_groups[g], g) AS dur;
END $$;

-- The remaining functions give SQL text, from which views and functions are made.

-- The declared columns that a block table stores. `place` is a column's row in `fields`. The terms
-- for reading it have `tag` in their names, which for the two with groups is their own name.
CREATE OR REPLACE FUNCTION store.block_columns(table_name text)
RETURNS TABLE (name text, type text, place bigint, tag text)
LANGUAGE sql STABLE AS $$
    SELECT attname, format_type(typelem, NULL), row_number() OVER (ORDER BY attnum),
           CASE WHEN attname IN ('ts', 'dur') AND typelem = 'bigint'::regtype
                THEN attname::text ELSE attnum::text END
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = format('store.%I', table_name)::regclass AND typcategory = 'A'
      AND attname <> 'fields'
    ORDER BY attnum
$$;

-- What is worked out once a block for a column. array_append decompresses the array and expands
-- it, so that any subscript takes constant time, even among texts and NULLs.
CREATE OR REPLACE FUNCTION store.block_terms(name text, place bigint, tag text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN format(
    'CASE WHEN %1$I IS NOT NULL THEN array_append(%1$I, NULL) END AS array_%3$s, ' ||
    CASE WHEN tag = name
         THEN 'fields[%2$s:%2$s] AS %3$s_field, '
              'CASE WHEN fields[%2$s][3] IS NOT NULL THEN %1$I END AS %3$s_groups'
         ELSE 'fields[%2$s][1]::integer AS start_%3$s, fields[%2$s][2]::integer AS width_%3$s, '
              'fields[%2$s][3] AS base_%3$s, fields[%2$s][4] AS null_%3$s' END,
    name, place, tag);

-- A column's value in the row `at`, from 0: by its offset, from the list, or from the wide array.
CREATE OR REPLACE FUNCTION store.cell_term(name text, type text, tag text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN format(
    'CASE ' || CASE WHEN type IN ('smallint', 'integer', 'bigint')
                    THEN 'WHEN base_%1$s IS NOT NULL '
                         'THEN (base_%1$s + nullif(%2$s::bigint, null_%1$s))::%3$s ' ELSE '' END
    || 'WHEN width_%1$s IS NOT NULL THEN array_%1$s[%2$s::integer] ELSE array_%1$s[at + 1] END '
       'AS %4$I',
    tag, format('substring(codes, start_%1$s + at * width_%1$s, width_%1$s)', tag), type, name);

-- The query for the rows in a table's own blocks.
--
-- WITH keeps the planner from merging a subquery into the query around it, and still lets filters
-- in. So a block is decompressed once, and no sort or join carries it along.
-- The planner expects 1,000 rows from generate_series: that is what makes it hash the joins.
-- pg_backend_pid() rules out a parallel scan, whose workers would pass on arrays unexpanded.
CREATE OR REPLACE FUNCTION store.own_rows(table_name text, blocks text) RETURNS text
LANGUAGE sql STABLE
RETURN (
    SELECT format(
        'WITH block AS (WITH chosen AS (SELECT * FROM %s) '
        'SELECT trace_id, first_row, row_count, min_ts, max_end, substring(codes, 1) AS codes, %s '
        'FROM chosen WHERE pg_backend_pid() > 0) '
        'SELECT trace_id, %s group_min_ts, group_max_end, %s '
        'FROM block, store.groups_of(row_count, min_ts, max_end, %s, %s), '
        'LATERAL (SELECT generate_series(first_at, last_at) AS at) AS place',
        blocks, string_agg(store.block_terms(name, place, tag), ', '),
        CASE WHEN NOT bool_or(tag = 'dur') THEN 'first_row + at AS row_number,' END,
        string_agg(store.cell_term(name, type, tag), ', '),
        CASE WHEN bool_or(tag = 'ts') THEN 'ts_field, ts_groups' ELSE 'NULL, NULL' END,
        -- Without a dur, rows last for a constant 0.
        CASE WHEN bool_or(tag = 'dur') THEN 'dur_field, dur_groups'
             ELSE '''{{1,0,0,NULL}}'', NULL' END)
    FROM store.block_columns(table_name));

-- The query for the rows that a table leaves out because another table has them; NULL if none.
-- See STANDS_FOR_STATE in codec/model/kernel/sched.c.
CREATE OR REPLACE FUNCTION store.repeated_rows(table_name text, blocks text) RETURNS text
LANGUAGE sql STABLE
RETURN (
    SELECT format('SELECT trace_id, group_min_ts, group_max_end, %s FROM (%s) AS source WHERE %s',
                  (SELECT string_agg(format('%s::%s', coalesce(cells ->> name, 'NULL'), type), ', ')
                   FROM store.block_columns(table_name)),
                  store.own_rows(source, replace(blocks, table_name, source)), condition)
    FROM (VALUES ('thread_state', 'sched_slice', 'end_state >= 32',
                  '{"ts": "ts", "dur": "dur", "itid": "itid", "state": 1, "cpu": "cpu"}'::jsonb))
         AS repeats (target, source, condition, cells)
    WHERE target = table_name);

-- The FROM item that gives one row per event: trace_id and the stored columns. Only those that a
-- query uses are worked out. `blocks` is what follows FROM in a query for the blocks, such as
-- 'store.slice WHERE trace_id = $1'.
--
-- A filter on group_min_ts and group_max_end skips rows 128 at a time. There is row_number too,
-- unless the table has a `dur`, by which rows are reordered.
CREATE OR REPLACE FUNCTION store.unpacked(table_name text, blocks text) RETURNS text
LANGUAGE sql STABLE
RETURN format('((%s)%s) AS event', store.own_rows(table_name, blocks),
              ' UNION ALL ' || store.repeated_rows(table_name, blocks));
