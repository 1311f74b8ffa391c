-- Views and window functions: those of declared tables, and those written by hand.

-- Creates a view, or replaces it in place, which keeps the views and grants that depend on it.
-- CREATE OR REPLACE VIEW alone would wait for the view's readers even if nothing has changed.
CREATE OR REPLACE PROCEDURE store.declare_view(qualified_name text, query text)
LANGUAGE plpgsql AS $$
DECLARE
    is_unchanged boolean := false;
BEGIN
    IF to_regclass(qualified_name) IS NOT NULL THEN
        EXECUTE format('CREATE VIEW store.draft_view AS %s', query);
        is_unchanged := pg_get_viewdef(to_regclass('store.draft_view'))
                        = pg_get_viewdef(to_regclass(qualified_name));
        DROP VIEW store.draft_view;
    END IF;
    IF NOT is_unchanged THEN
        EXECUTE format('CREATE OR REPLACE VIEW %s AS %s', qualified_name, query);
    END IF;
EXCEPTION WHEN invalid_table_definition THEN
    RAISE invalid_table_definition USING MESSAGE = format(
        'view %s can only gain columns at its end: %s', qualified_name, SQLERRM);
END $$;

-- Comments on a view that is written by hand; columns are [name, comment].
CREATE OR REPLACE PROCEDURE store.describe_view(view_name text, comment text, columns text[][])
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

-- It is two functions because the planner reads a function's text before it locks the tables in
-- it. A query that waited there for `migrate` would give the old columns for the new view, and
-- fail. The outer function, whose text never changes, waits first at a view that changes with the
-- number of columns. The table's own view would do, but takes a millisecond to expand.
-- By repeating the filter on trace_id, it tells a join which trace to read of the other side.
CREATE OR REPLACE PROCEDURE store.create_window_function(
    table_name text, columns text[][], shown text)
LANGUAGE plpgsql AS $$
DECLARE
    overlap text := CASE WHEN 'dur' = ANY (columns[:][1:1])
                         THEN 'ts < $3 AND (ts >= $2 OR dur IS NULL OR ts + dur > $2)'
                         ELSE 'ts < $3 AND ts >= $2' END;
    template text := 'CREATE OR REPLACE FUNCTION %I.%I(trace bigint, from_ts bigint, to_ts bigint) '
                     'RETURNS SETOF tracedock.%I LANGUAGE sql STABLE PARALLEL SAFE AS %L';
    inner_name text := table_name || '_overlapping';
    lock_view text := format('store.%I', table_name || '_window_lock');
    blocks text := format('store.%I WHERE trace_id = $1 AND min_ts < $3 AND max_end >= $2', table_name);
    -- As an OFFSET, it is worked out even where the planner finds no partition to read.
    notice text := format('(SELECT store.tell_of_absence($1, %L, true))', table_name);
BEGIN
    CALL store.declare_view(lock_view, format('SELECT %s AS columns', array_length(columns, 1)));
    EXECUTE format(template, 'store', inner_name, table_name,
                   format('SELECT trace_id, %s FROM %s WHERE %s', shown,
                          store.unpacked(table_name, blocks, 'group_min_ts < $3 AND group_max_end >= $2', notice),
                          overlap));
    EXECUTE format(template, 'tracedock', table_name || '_window', table_name,
                   format('SELECT * FROM (WITH locked AS (SELECT FROM %s) '
                          'SELECT * FROM store.%I($1, $2, $3)) AS event WHERE trace_id = $1',
                          lock_view, inner_name));
    EXECUTE format('COMMENT ON FUNCTION tracedock.%I(bigint, bigint, bigint) IS %L',
                   table_name || '_window',
                   format('The rows of %s that overlap [from_ts, to_ts) in one trace. Unlike a '
                          'filter on the view, it reads only the blocks in that range.',
                          table_name));
END $$;

CREATE OR REPLACE PROCEDURE store.declare_table_view(
    table_name text, storage text, comment text, columns text[][])
LANGUAGE plpgsql AS $$
DECLARE
    select_list text;
    query text;
    comments text[][];
BEGIN
    SELECT string_agg(format('%s AS %I', c.shown, c.name), ', '),
           array_agg(ARRAY[c.name, c.comment])
    INTO select_list, comments FROM store.parse_columns(columns) AS c;
    IF storage <> 'rollup' THEN
        CALL store.declare_scan(table_name);
    END IF;
    query := CASE storage
        WHEN 'rollup' THEN format('SELECT trace_id, %s FROM store.%I', select_list, table_name)
        WHEN 'rows' THEN format(
            'SELECT chosen_id AS trace_id, %s FROM store.catalogue, LATERAL %s AS stored',
            select_list, store.chosen_rows(table_name))
        WHEN 'blocks' THEN format(
            'SELECT chosen_id AS trace_id, %s FROM store.catalogue, LATERAL %s',
            store.costly_columns(columns), store.chosen_events(table_name)) END;
    CALL store.declare_view(format('tracedock.%I', table_name), query);
    CALL store.describe_view(table_name, comment, comments);
    IF storage = 'blocks' AND 'ts' = ANY (columns[:][1:1]) THEN
        CALL store.create_window_function(table_name, columns, select_list);
    END IF;
END $$;
