-- Tables whose loads write bundles: the SQL twin of TD_BUNDLES in codec/core/table.h.
--
-- A bundle is one stored row with up to 2,000 of a trace's items, one compressed array per column.
-- Unlike a block it is not packed: most of its bytes are distinct names, and a gate reads
-- thousands of bundles.
--
--   store.NAME_bundle   what loads write
--   store.NAME          plain rows: what format 1 stored, and the few that SQL adds
--   store.any_NAME      the items of both, for readers

CREATE OR REPLACE PROCEDURE store.declare_bundles(table_name text, storage text, columns text[][])
LANGUAGE plpgsql AS $$
DECLARE
    stored text := format('store.%I', table_name);
    arrays text[][] := ARRAY(SELECT ARRAY[name, stored_type || '[]']
                             FROM store.parse_columns(columns) WHERE stored_type IS NOT NULL);
    changes text;
BEGIN
    CALL store.declare_table(table_name, storage, NULL, ARRAY[['row_count', 'integer']] || arrays);
    -- Statistics on arrays are costly and useless here.
    -- MAIN spares a reader the look-up in the TOAST table, if the bundle fits a page once compressed.
    SELECT string_agg(format('ALTER %1$I SET COMPRESSION lz4, ALTER %1$I SET STORAGE MAIN, '
                             'ALTER %1$I SET STATISTICS 0', attname), ', ')
    INTO changes FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = stored::regclass AND typcategory = 'A' AND attcompression <> 'l';
    IF changes IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s %s', stored, changes);
    END IF;
END $$;

-- The items of the trace `chosen`, without its id. A view joins them laterally to store.trace, so
-- that a join which narrows the traces narrows the reading.
--
-- Only the columns that a query uses are decompressed, and OFFSET 0 has that done once a bundle.
-- array_append expands an array, whose subscripts then take constant time.
CREATE OR REPLACE FUNCTION store.rows_and_bundles(table_name text, columns text[][]) RETURNS text
LANGUAGE sql STABLE
RETURN (
    SELECT format($query$
        SELECT %s FROM store.%I WHERE trace_id = chosen.trace_id
        UNION ALL
        SELECT %s
        FROM (SELECT row_count, %s FROM store.%I WHERE trace_id = chosen.trace_id OFFSET 0) AS bundle,
        LATERAL (SELECT generate_series(1, row_count) AS at) AS place$query$,
        string_agg(quote_ident(name), ', '), table_name, string_agg(format('%I[at]', name), ', '),
        string_agg(format('array_append(%1$I, NULL) AS %1$I', name), ', '), table_name || '_bundle')
    FROM store.parse_columns(columns) WHERE stored_type IS NOT NULL);

-- As store.declare_table, for a roll-up. `key` is that of the plain rows.
CREATE OR REPLACE PROCEDURE store.declare_bundled_table(
    table_name text, storage text, comment text, columns text[][], key text DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    items text := format('store.%I', 'any_' || table_name);
    select_list text;
    comments text[][];
BEGIN
    CALL store.declare_table(table_name, storage, NULL, columns, key);
    CALL store.declare_bundles(table_name || '_bundle', storage, columns);
    CALL store.declare_view(items, format(
        'SELECT chosen.trace_id, item.* FROM store.trace AS chosen, LATERAL (%s) AS item',
        store.rows_and_bundles(table_name, columns)));
    IF comment IS NOT NULL THEN
        SELECT string_agg(format('%s AS %I', c.shown, c.name), ', '), array_agg(ARRAY[c.name, c.comment])
        INTO select_list, comments FROM store.parse_columns(columns) AS c;
        CALL store.declare_view(format('tracedock.%I', table_name),
                                format('SELECT trace_id, %s FROM %s', select_list, items));
        CALL store.describe_view(table_name, comment, comments);
    END IF;
END $$;

-- Deletes a trace's rows from these tables, with its bundles if they have any.
CREATE OR REPLACE PROCEDURE store.delete_from(trace bigint, table_names text[])
LANGUAGE plpgsql AS $$
DECLARE
    stored text;
BEGIN
    FOR stored IN SELECT name FROM store.relation
                  WHERE regexp_replace(name, '_bundle$', '') = ANY (table_names) ORDER BY name LOOP
        EXECUTE format('DELETE FROM store.%I WHERE trace_id = $1', stored) USING trace;
    END LOOP;
END $$;
