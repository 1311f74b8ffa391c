-- store.declare_table: from one list of columns, a table's storage, its view, its window function
-- and their comments. It is the SQL twin of TD_TABLE in codec/core/table.h.

CREATE TABLE store.relation (
    name text PRIMARY KEY,
    -- 'blocks' and 'rows' are detail, partitioned by day. 'rollup' rows outlive the detail.
    storage text NOT NULL CHECK (storage IN ('blocks', 'rows', 'rollup'))
);

-- An itid or ipid is the device's id in its low half, and in its high half how often that id had
-- been used before in the trace.
CREATE FUNCTION store.device_id(unique_id bigint) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ((unique_id << 32) >> 32)::integer;

-- A column is [name, definition, comment]. The definition is one of:
--   'bigint'                 stored, and shown as it is
--   'smallint = expression'  stored, and shown through the expression
--   '= expression'           not stored
--   'thread', 'process'      stored as itid or ipid, and shown as that and as tid or pid
CREATE FUNCTION store.parse_columns(columns text[][])
RETURNS TABLE (name text, stored_type text, shown text, comment text)
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    item text[];
BEGIN
    FOREACH item SLICE 1 IN ARRAY columns LOOP
        IF item[2] IN ('thread', 'process') THEN
            RETURN QUERY VALUES
                (regexp_replace(item[1], 'i([tp]id)$', '\1'), NULL,
                 format('store.device_id(%I)', item[1]), item[3]),
                (item[1], 'bigint', quote_ident(item[1]),
                 format('The same %1$s, unique in the trace even if its id was reused: joins to '
                        '%1$s.%2$s.', item[2], right(item[1], 4)));
        ELSE
            RETURN QUERY VALUES
                (item[1], nullif(trim(split_part(item[2], '=', 1)), ''),
                 coalesce(substring(item[2] FROM '=(.*)'), quote_ident(item[1])), item[3]);
        END IF;
    END LOOP;
END $$;

-- Comments on a view that is written by hand; columns are [name, comment].
CREATE PROCEDURE store.describe_view(view_name text, comment text, columns text[][])
LANGUAGE plpgsql AS $$
DECLARE
    item text[];
BEGIN
    EXECUTE format('COMMENT ON VIEW tracedock.%I IS %L', view_name, comment);
    IF EXISTS (SELECT FROM pg_attribute WHERE attname = 'trace_id'
               AND attrelid = format('tracedock.%I', view_name)::regclass) THEN
        columns := ARRAY[['trace_id', 'The trace; joins to trace.trace_id.']] || columns;
    END IF;
    FOREACH item SLICE 1 IN ARRAY columns LOOP
        EXECUTE format('COMMENT ON COLUMN tracedock.%I.%I IS %L', view_name, item[1], item[2]);
    END LOOP;
END $$;

CREATE PROCEDURE store.create_block_table(table_name text, columns text[][])
LANGUAGE plpgsql AS $$
DECLARE
    arrays text;
BEGIN
    SELECT string_agg(format('%I %s[] COMPRESSION lz4', name, stored_type), ', ')
    INTO arrays FROM store.parse_columns(columns) WHERE stored_type IS NOT NULL;
    EXECUTE format('CREATE TABLE store.%I (trace_id bigint NOT NULL, first_row bigint NOT NULL, '
                   'row_count integer NOT NULL, min_ts bigint, max_end bigint, %s) '
                   'PARTITION BY RANGE (trace_id)', table_name, arrays);
    EXECUTE format('CREATE INDEX ON store.%I (trace_id, min_ts, max_end)', table_name);
END $$;

CREATE PROCEDURE store.create_row_table(table_name text, storage text, columns text[][], key text)
LANGUAGE plpgsql AS $$
DECLARE
    stored text;
BEGIN
    SELECT string_agg(format('%I %s', name, stored_type), ', ')
    INTO stored FROM store.parse_columns(columns) WHERE stored_type IS NOT NULL;
    EXECUTE format('CREATE TABLE store.%I (trace_id bigint NOT NULL, %s) %s', table_name, stored,
                   CASE storage WHEN 'rows' THEN 'PARTITION BY RANGE (trace_id)' END);
    EXECUTE format('CREATE INDEX ON store.%I (%s)', table_name, concat_ws(', ', 'trace_id', key));
END $$;

-- The FROM item that gives one row per event from the blocks that pass `block_filter`.
-- unnest is faster in a select list than in FROM. The planner expects 10 rows from it and 1,000
-- from generate_series, and takes the larger: that is what makes it hash the joins.
-- A parallel scan loses that estimate and counts one row per block. pg_backend_pid() rules one out,
-- since it cannot run in a parallel worker.
CREATE FUNCTION store.unpacked(table_name text, columns text[][], block_filter text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN (SELECT format('(SELECT trace_id, generate_series(first_row, first_row + row_count - 1) '
                      'AS row_number, %s FROM store.%I '
                      'WHERE %s AND pg_backend_pid() > 0) AS event',
                      string_agg(format('unnest(%1$I) AS %1$I', name), ', '), table_name,
                      block_filter)
        FROM store.parse_columns(columns) WHERE stored_type IS NOT NULL);

CREATE PROCEDURE store.create_window_function(table_name text, columns text[][], shown text)
LANGUAGE plpgsql AS $$
DECLARE
    overlap text := CASE WHEN 'dur' = ANY (columns[:][1:1])
                         THEN 'ts < $3 AND (ts >= $2 OR dur IS NULL OR ts + dur > $2)'
                         ELSE 'ts < $3 AND ts >= $2' END;
BEGIN
    EXECUTE format('CREATE FUNCTION tracedock.%I(trace bigint, from_ts bigint, to_ts bigint) '
                   'RETURNS SETOF tracedock.%I LANGUAGE sql STABLE PARALLEL SAFE AS %L',
                   table_name || '_window', table_name,
                   format('SELECT %s FROM %s WHERE %s', shown,
                          store.unpacked(table_name, columns,
                                         'trace_id = $1 AND min_ts < $3 AND max_end >= $2'),
                          overlap));
    EXECUTE format('COMMENT ON FUNCTION tracedock.%I IS %L', table_name || '_window',
                   format('The rows of %s that overlap [from_ts, to_ts) in one trace. Unlike a '
                          'filter on the view, it reads only the blocks in that range.',
                          table_name));
END $$;

-- Creates store.NAME and, unless `comment` is NULL, the view tracedock.NAME. A block table with a
-- `ts` also gets tracedock.NAME_window(). In a block table, expressions can use `row_number`.
-- `key` lists the columns that follow trace_id in a row table's index.
CREATE PROCEDURE store.declare_table(table_name text, storage text, comment text, columns text[][],
                                     key text DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    select_list text;
    comments text[][];
BEGIN
    INSERT INTO store.relation VALUES (table_name, storage);
    IF storage = 'blocks' THEN
        CALL store.create_block_table(table_name, columns);
    ELSE
        CALL store.create_row_table(table_name, storage, columns, key);
    END IF;
    IF comment IS NULL THEN
        RETURN;
    END IF;

    SELECT 'trace_id, ' || string_agg(format('%s AS %I', c.shown, c.name), ', '),
           array_agg(ARRAY[c.name, c.comment])
    INTO select_list, comments FROM store.parse_columns(columns) AS c;
    EXECUTE format('CREATE VIEW tracedock.%I AS SELECT %s FROM %s', table_name, select_list,
                   CASE storage WHEN 'blocks' THEN store.unpacked(table_name, columns, 'true')
                                ELSE format('store.%I', table_name) END);
    CALL store.describe_view(table_name, comment, comments);
    IF storage = 'blocks' AND 'ts' = ANY (columns[:][1:1]) THEN
        CALL store.create_window_function(table_name, columns, select_list);
    END IF;
END $$;
