-- store.declare_table: from one list of columns, a table's storage, its view, its window function
-- and their comments. It is the SQL twin of TD_TABLE in codec/core/table.h.
-- A declaration can be repeated, and then locks only what it changes.

CREATE TABLE IF NOT EXISTS store.relation (
    name text PRIMARY KEY,
    -- 'blocks' and 'rows' are detail, partitioned by day. 'rollup' rows outlive the detail.
    storage text NOT NULL CHECK (storage IN ('blocks', 'rows', 'rollup'))
);

-- An itid or ipid is the device's id in its low half, and in its high half how often that id had
-- been used before in the trace.
CREATE OR REPLACE FUNCTION store.device_id(unique_id bigint) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ((unique_id << 32) >> 32)::integer;

-- A column is [name, definition, comment]. The definition is one of:
--   'bigint'                 stored, and shown as it is
--   'smallint = expression'  stored, and shown through the expression
--   '= expression'           not stored
--   'thread', 'process'      stored as itid or ipid, and shown as that and as tid or pid
CREATE OR REPLACE FUNCTION store.parse_columns(columns text[][])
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

-- Makes a table with only the columns that every table of its storage has.
CREATE OR REPLACE PROCEDURE store.create_bare_table(table_name text, storage text)
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO store.relation VALUES (table_name, storage);
    EXECUTE format('CREATE TABLE store.%I (trace_id bigint NOT NULL %s) %s', table_name,
                   CASE WHEN storage = 'blocks' THEN ', first_row bigint NOT NULL, '
                        'row_count integer NOT NULL, min_ts bigint, max_end bigint' END,
                   CASE WHEN storage <> 'rollup' THEN 'PARTITION BY RANGE (trace_id)' END);
END $$;

-- How many columns a block table had before blocks were packed. `fields` and `codes` follow those,
-- so that an upgraded table has its columns in the order of a fresh one. This list never changes.
CREATE OR REPLACE FUNCTION store.columns_before_packing(table_name text) RETURNS integer
LANGUAGE sql IMMUTABLE
RETURN coalesce(('{
    "allocation_stack": 7, "animation": 9, "app_memory": 9, "app_startup": 7, "ashmem": 10,
    "block_io": 10, "block_request": 11, "counter": 8, "cpu_core_usage": 9, "cpu_thread_usage": 7,
    "cpu_usage": 13, "disk_cpu_share": 8, "disk_device_usage": 13, "disk_usage": 7,
    "dma_buffer": 9, "ffrt_event": 6, "ffrt_state": 7, "file_io": 11, "fps": 2, "frame": 14,
    "gpu_usage": 3, "graphics_memory": 10, "hilog": 8, "js_cpu_sample": 5, "library_load": 6,
    "metric_overflow": 6, "native_hook": 12, "native_hook_statistic": 10,
    "native_hook_unmatched": 5, "network_interface_usage": 13, "network_usage": 12,
    "page_fault": 8, "perf_branch": 7, "perf_counter": 8, "perf_napi_async": 10,
    "perf_off_cpu": 6, "perf_sample": 9, "perf_tracepoint_field": 5, "perf_weight": 7,
    "process_memory": 15, "process_usage": 17, "sched_slice": 6, "slice": 21, "smaps": 18,
    "system_memory": 4, "thread_state": 7, "wait_cause_overflow": 10, "wait_split_overflow": 12,
    "wakeup": 5, "window_owner": 3}'::jsonb ->> table_name)::integer, 0);

-- The columns that a table has after those of store.create_bare_table.
CREATE OR REPLACE FUNCTION store.stored_columns(table_name text, storage text, columns text[][])
RETURNS TABLE (place bigint, name text, type regtype)
LANGUAGE sql STABLE AS $$
    SELECT row_number() OVER (ORDER BY follows, step), name, type::regtype
    FROM (SELECT row_number() OVER (), 0, name,
                 stored_type || CASE storage WHEN 'blocks' THEN '[]' ELSE '' END
          FROM store.parse_columns(columns) WHERE stored_type IS NOT NULL
          UNION ALL
          SELECT store.columns_before_packing(table_name), *
          FROM (VALUES (1, 'fields', 'bigint[]'), (2, 'codes', 'bit varying')) AS packing
          WHERE storage = 'blocks') AS stored (follows, step, name, type)
$$;

-- The stored columns that a table lacks, as ADD COLUMN takes them. Those it has must come first.
CREATE OR REPLACE FUNCTION store.missing_columns(table_name text, storage text, columns text[][])
RETURNS TABLE (name text, type regtype)
LANGUAGE plpgsql AS $$
DECLARE
    bare_columns integer := CASE storage WHEN 'blocks' THEN 5 ELSE 1 END;
    pair record;
BEGIN
    FOR pair IN
        SELECT declared.name, declared.type, stored.attname, stored.atttypid::regtype
        FROM store.stored_columns(table_name, storage, columns) AS declared
        FULL JOIN (SELECT row_number() OVER (ORDER BY attnum) AS place, *
                   FROM pg_attribute WHERE attrelid = format('store.%I', table_name)::regclass
                     AND attnum > bare_columns AND NOT attisdropped) AS stored USING (place)
        ORDER BY place
    LOOP
        IF pair.attname IS NULL THEN
            RETURN QUERY SELECT pair.name, pair.type;
        ELSIF (pair.attname::text, pair.atttypid) IS DISTINCT FROM (pair.name, pair.type) THEN
            RAISE invalid_table_definition USING MESSAGE = format(
                'table store.%s can only gain columns at its end: it has "%s %s" where its '
                'declaration has %s', table_name, pair.attname, pair.atttypid,
                coalesce('"' || pair.name || ' ' || pair.type || '"', 'no column'));
        END IF;
    END LOOP;
END $$;

-- Nothing is rewritten: the new columns read as NULL in stored rows and blocks.
CREATE OR REPLACE PROCEDURE store.add_missing_columns(
    table_name text, storage text, columns text[][])
LANGUAGE plpgsql AS $$
DECLARE
    parent regclass := format('store.%I', table_name);
    additions text;
    no_statistics text;
    child regclass;
BEGIN
    SELECT string_agg(format('ADD %I %s %s', name, type,
                             CASE storage WHEN 'blocks' THEN 'COMPRESSION lz4' END), ', '),
           string_agg(format('ALTER %I SET STATISTICS 0', name), ', ')
    INTO additions, no_statistics FROM store.missing_columns(table_name, storage, columns);
    IF additions IS NULL THEN
        RETURN;
    END IF;
    EXECUTE format('ALTER TABLE %s %s', parent, additions);
    -- As store.create_partition would have made them.
    FOR child IN SELECT inhrelid FROM pg_inherits WHERE inhparent = parent AND storage = 'blocks' LOOP
        EXECUTE format('ALTER TABLE %s %s', child, no_statistics);
    END LOOP;
END $$;

-- CREATE INDEX IF NOT EXISTS would lock every partition before it looks.
CREATE OR REPLACE PROCEDURE store.add_missing_index(table_name text, key text)
LANGUAGE plpgsql AS $$
DECLARE
    index_name name := format('%s_%s_idx', table_name, regexp_replace(key, '\W+', '_', 'g'));
BEGIN
    IF to_regclass(format('store.%I', index_name)) IS NULL THEN
        EXECUTE format('CREATE INDEX %I ON store.%I (%s)', index_name, table_name, key);
    END IF;
END $$;

-- Makes or extends store.NAME and, unless `comment` is NULL, the view tracedock.NAME. A block table
-- with a `ts` also gets tracedock.NAME_window(). In a block table, expressions can use
-- `row_number`. `key` lists the columns that follow trace_id in a row table's index.
CREATE OR REPLACE PROCEDURE store.declare_table(
    table_name text, storage text, comment text, columns text[][], key text DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    stored_as text := (SELECT r.storage FROM store.relation AS r WHERE name = table_name);
BEGIN
    IF stored_as IS NULL THEN
        CALL store.create_bare_table(table_name, storage);
    ELSIF stored_as <> storage THEN
        RAISE invalid_table_definition USING MESSAGE = format(
            'table store.%s is stored as %s, and cannot become %s', table_name, stored_as, storage);
    END IF;
    CALL store.add_missing_columns(table_name, storage, columns);
    CALL store.add_missing_index(table_name, concat_ws(', ', 'trace_id',
        CASE storage WHEN 'blocks' THEN 'min_ts, max_end' ELSE key END));
    IF comment IS NOT NULL THEN
        CALL store.declare_table_view(table_name, storage, comment, columns);
    END IF;
END $$;
