-- Detail on demand: which tables a load leaves out, and how they come back from the original.
--
-- They come back in two ways. A *restore* commits them, until retention drops them again. A *loan*
-- puts in those that metric definitions read, and takes them out before its transaction ends.
-- Neither writes a roll-up, so neither changes what a gate compares.

-- Sums by call stack. They are no events, and causes and late symbols read them, so a load on
-- demand stores them too.
CREATE OR REPLACE FUNCTION store.stack_tables() RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN '{perf_frame, perf_chain, perf_weight, perf_report, allocation_stack, native_hook_site,
         stack, stack_frame, stack_weight}'::text[];

-- Detail that goes with the roll-ups of one decoding. Every load stores it, and only a reload brings
-- it back: retention has moved some of its rows into the roll-ups, where they would count twice.
CREATE OR REPLACE FUNCTION store.rollup_companions() RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN '{metric_overflow, wait_split_overflow, wait_cause_overflow, symbol_use}'::text[];

CREATE OR REPLACE FUNCTION store.except_names(names text[], unwanted text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT DISTINCT name FROM unnest(names) AS name WHERE name <> ALL (unwanted));

CREATE OR REPLACE FUNCTION store.event_tables() RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT name FROM store.relation WHERE storage <> 'rollup'
                 AND name <> ALL (store.stack_tables() || store.rollup_companions()));
END $$;

-- The tables of traces that these views of schema tracedock read, directly or through other views.
-- A function that returns a table's rows, as those of store_scan do, counts as reading it.
CREATE OR REPLACE FUNCTION store.tables_behind(views text[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE used (id) AS (
            SELECT to_regclass(format('tracedock.%I', name))::oid FROM unnest(views) AS name
            UNION
            SELECT source FROM used, LATERAL (
                SELECT CASE refclassid WHEN 'pg_class'::regclass THEN refobjid
                       WHEN 'pg_proc'::regclass THEN (
                           SELECT typrelid FROM pg_proc JOIN pg_type ON pg_type.oid = prorettype
                           WHERE pg_proc.oid = refobjid) END AS source
                FROM pg_rewrite JOIN pg_depend
                    ON classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid
                WHERE ev_class = used.id OFFSET 0) AS rule)
        SELECT name FROM store.relation
        WHERE name = ANY (views) OR to_regclass(format('store.%I', name)) IN (SELECT id FROM used));
END $$;

-- The views that a definition reads; see 066_metric_measures.sql. A time between markers is also
-- split into waits. Of SQL, every word counts that could name a view or its window function.
CREATE OR REPLACE FUNCTION store.views_read(spec jsonb) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF spec ->> 'kind' = 'profile' THEN
        RETURN store.stack_tables();
    ELSIF spec ->> 'sql' ~* 'u&"' THEN -- a name in escapes could be any
        RETURN ARRAY(SELECT name FROM store.relation);
    ELSIF spec ->> 'kind' = 'sql' THEN
        RETURN ARRAY(SELECT DISTINCT regexp_replace(word[1], '_window$', '')
                     FROM regexp_matches(lower(spec ->> 'sql'), '[a-z_][a-z0-9_]*', 'g') AS word);
    END IF;
    RETURN '{thread, process}'::text[]
        || CASE WHEN spec ?| '{slice, during, from}' THEN '{slice}'::text[] END
        || CASE spec ->> 'kind' WHEN 'counter' THEN '{counter}' WHEN 'memory' THEN '{process_memory}'
                                WHEN 'slice' THEN '{}' ELSE '{thread_state, wakeup}'::text[] END;
END $$;

CREATE OR REPLACE FUNCTION store.tables_read(specs jsonb[]) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE WHEN specs = '{}' THEN '{}' ELSE store.tables_behind(
        ARRAY(SELECT DISTINCT unnest(store.views_read(spec)) FROM unnest(specs) AS spec)) END;
END $$;

-- Whether late symbols can change a definition's value. They change no event.
CREATE OR REPLACE FUNCTION store.reads_names(spec jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN spec ->> 'kind' = 'profile' OR spec ->> 'kind' = 'sql' AND (
        'trace' = ANY (store.views_read(spec))
        OR NOT store.tables_read(ARRAY[spec]) <@ store.event_tables());
END $$;

-- The loan of this transaction is in a setting, which ends with it: the trace's id, then the tables.
CREATE OR REPLACE FUNCTION store.lent_tables(trace bigint) RETURNS text[]
LANGUAGE sql STABLE
RETURN (SELECT CASE WHEN loan[1] = trace::text THEN loan[2:] ELSE '{}' END
        FROM string_to_array(current_setting('tracedock.loan', true), ',') AS loan);

CREATE OR REPLACE FUNCTION store.note_loan(trace bigint, tables text[]) RETURNS text
LANGUAGE sql
RETURN set_config('tracedock.loan', array_to_string(trace::text || tables, ','), true);

-- The tables whose rows of this trace are not there now.
CREATE OR REPLACE FUNCTION store.absent_tables(trace bigint) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    own record;
    absent text[];
BEGIN
    SELECT store.detail_of(known) AS detail, expired INTO own FROM store.trace AS known
    WHERE trace_id = trace;
    absent := CASE WHEN own.expired THEN store.rollup_companions() ELSE '{}' END;
    IF own.detail = 'expired' THEN
        absent := absent || store.stack_tables();
    END IF;
    IF own.detail IN ('expired', 'on-demand') THEN
        absent := store.except_names(absent || store.event_tables(), store.lent_tables(trace));
    END IF;
    RETURN absent;
END $$;

-- Those of `wanted` that the original could bring back. NULL stands for all.
CREATE OR REPLACE FUNCTION store.restorable_tables(trace bigint, wanted text[]) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT name FROM unnest(store.absent_tables(trace)) AS name
             WHERE (wanted IS NULL OR name = ANY (wanted)) AND name <> ALL (store.rollup_companions()));

-- The same for one view. A build's profile has no use for its traces without samples.
CREATE OR REPLACE FUNCTION store.tables_to_show(trace bigint, view_name text) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF view_name = 'perf_weight' AND NOT EXISTS (SELECT FROM tracedock.profile_process WHERE trace_id = trace) THEN
        RETURN '{}';
    END IF;
    RETURN store.restorable_tables(trace, store.tables_behind(ARRAY[view_name]));
END $$;

-- Whether only roll-ups are left, and nothing has been brought back.
CREATE OR REPLACE FUNCTION store.has_only_rollups(trace bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM store.trace AS own WHERE trace_id = trace AND expired AND restored_on IS NULL)
       AND store.lent_tables(trace) = '{}';
END $$;

-- Whether a definition would take rows that are absent for rows that never were.
CREATE OR REPLACE FUNCTION store.lacks_input(trace bigint, spec jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    absent text[] := store.absent_tables(trace);
BEGIN
    IF absent = '{}' THEN
        RETURN false;
    END IF;
    RETURN store.has_only_rollups(trace) OR store.tables_read(ARRAY[spec]) && absent;
END $$;

-- Those of `due` that can get a result now, if only `expired`. The others stay pending.
CREATE OR REPLACE FUNCTION store.answerable(trace bigint, due store.metric_definition[])
RETURNS store.metric_definition[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    absent text[] := store.absent_tables(trace);
BEGIN
    IF absent = '{}' THEN
        RETURN due;
    ELSIF store.has_only_rollups(trace)
       OR NOT store.tables_read(ARRAY(SELECT spec FROM unnest(due))) && absent THEN
        RETURN due;
    END IF;
    RETURN ARRAY(SELECT definition FROM unnest(due) AS definition WHERE NOT store.lacks_input(trace, spec));
END $$;

-- Before a load on demand. Lends it what the project's definitions read, and gives the tables that
-- it must leave out.
CREATE OR REPLACE FUNCTION store.begin_on_demand(trace bigint, of_project text) RETURNS SETOF text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    events text[] := store.event_tables();
    left_out text[] := store.except_names(events, store.tables_read(ARRAY(
        SELECT spec FROM store.metric_definition WHERE is_current AND project = of_project)));
BEGIN
    PERFORM store.note_loan(trace, store.except_names(events, left_out));
    RETURN QUERY SELECT unnest(left_out);
END $$;

-- What a trace lacks for its due definitions; with `redo`, also for those that gave no answer.
CREATE OR REPLACE FUNCTION store.tables_due(trace bigint, of_project text, redo boolean) RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    specs jsonb[] := ARRAY(SELECT spec FROM store.due_definitions(trace, of_project));
BEGIN
    IF redo THEN
        specs := specs || ARRAY(
            SELECT spec FROM store.metric_value JOIN store.metric_definition USING (definition_id)
            WHERE trace_id = trace AND is_current AND project = coalesce(of_project, project)
              AND status IN ('failed', 'expired'));
    END IF;
    RETURN CASE WHEN specs = '{}' THEN '{}' ELSE store.restorable_tables(trace, store.tables_read(specs)) END;
END $$;

-- Gives those of `wanted` that the caller must now fill. The row's lock keeps out retention, a
-- reload and another loan.
CREATE OR REPLACE FUNCTION store.begin_loan(trace bigint, wanted text[]) RETURNS SETOF text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables text[];
BEGIN
    LOCK TABLE store.migration IN ROW SHARE MODE;
    PERFORM FROM store.trace AS own WHERE trace_id = trace FOR NO KEY UPDATE;
    tables := store.restorable_tables(trace, wanted);
    PERFORM store.note_loan(trace, store.lent_tables(trace) || tables);
    RETURN QUERY SELECT unnest(tables);
END $$;

-- A worker may not delete events, so this takes only those that its transaction has added.
CREATE OR REPLACE FUNCTION store.end_loan(trace bigint, keeps_waits boolean) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lent text[] := store.lent_tables(trace);
    table_name text;
BEGIN
    IF keeps_waits AND 'thread_state' = ANY (lent) THEN
        CALL store.keep_defined_waits(ARRAY[trace]);
    END IF;
    FOR table_name IN SELECT name FROM store.relation WHERE name = ANY (lent) AND storage <> 'rollup' LOOP
        EXECUTE format('DELETE FROM store.%I WHERE trace_id = $1 AND xmin = $2', table_name)
        USING trace, pg_current_xact_id()::xid;
    END LOOP;
    PERFORM store.note_loan(trace, '{}');
END $$;

CREATE OR REPLACE FUNCTION store.may_restore() RETURNS boolean
LANGUAGE sql STABLE
RETURN has_function_privilege('store.finish_restore(bigint)'::text, 'EXECUTE')
   AND current_setting('transaction_read_only') = 'off';

-- The partitions of a day that retention has closed stay outside store.day, so it drops them again.
-- Like store.prepare_days, it needs a transaction of its own.
CREATE OR REPLACE FUNCTION store.prepare_restore(trace bigint, wanted text[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '30s' AS $$
DECLARE
    tables text[] := store.restorable_tables(trace, wanted);
    missing record;
BEGIN
    FOR missing IN
        SELECT * FROM store.relation WHERE name = ANY (tables)
          AND to_regclass(format('store.%I', name || to_char(store.day_of(trace), '_YYYYMMDD'))) IS NULL
        ORDER BY name
    LOOP
        LOCK TABLE store.day IN SHARE ROW EXCLUSIVE MODE;
        CALL store.create_partition(missing.name, missing.storage, store.day_of(trace));
    END LOOP;
END $$;

-- Retention marks a trace before it drops its rows, so an expired one may still have some.
CREATE OR REPLACE FUNCTION store.clear_leftovers(trace bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM store.trace AS own WHERE trace_id = trace AND store.detail_of(own) = 'expired') THEN
        CALL store.delete_rows(ARRAY[trace], '{blocks,rows}');
    END IF;
END $$;

-- Why the rows of a new decoding, in `tables`, must not stand beside the stored ones; or NULL.
-- Events refer to stacks by number, and causes prefer stacks to roll-ups.
CREATE OR REPLACE FUNCTION store.misfit(trace bigint, tables text[], summary jsonb) RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own store.trace := (SELECT known FROM store.trace AS known WHERE trace_id = trace);
BEGIN
    IF own.expired THEN
        RETURN CASE WHEN tables && store.stack_tables() AND (summary #>> '{quality,unresolved_frames}')::bigint
                         > coalesce((own.quality ->> 'unresolved_frames')::bigint, 0)
                    THEN 'symbols that it was loaded with are missing now' END;
    ELSIF NOT EXISTS (
        SELECT FROM unnest(tables) AS name
        JOIN pg_attribute ON attrelid = to_regclass(format('tracedock.%I', name))
        WHERE attname LIKE '%callchain_id' AND summary -> 'rows' ? name) THEN
        RETURN NULL;
    ELSIF own.decoder_version <> (summary ->> 'decoder_version')::integer THEN
        RETURN 'its stacks are from another version of the decoder';
    ELSIF trace IN (SELECT trace_id FROM store.late_binary) OR EXISTS (
        SELECT FROM unnest('{perf_chain, perf_weight, allocation_stack}'::text[]) AS name
        WHERE own.row_counts -> name IS DISTINCT FROM summary -> 'rows' -> name) THEN
        RETURN 'its stacks were unwound with other binaries than there are now';
    END IF;
    RETURN NULL;
END $$;

-- Makes a loan of all tables last. After the lock, store.drop_partitions sees the mark.
CREATE OR REPLACE FUNCTION store.finish_restore(trace bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF store.lent_tables(trace) <> '{}' THEN
        LOCK TABLE store.day IN SHARE MODE;
        UPDATE store.trace AS own SET restored_on = store.today() WHERE trace_id = trace;
    END IF;
END $$;

-- For retention: the detail that was restored after it had expired. Other restored traces may hold
-- on to its partitions, so its rows are deleted.
CREATE OR REPLACE FUNCTION store.drop_restored(ids bigint[], first_kept_day date) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    ids := ARRAY(SELECT trace_id FROM store.trace
                 WHERE trace_id = ANY (ids) AND expired AND restored_on < first_kept_day
                 FOR NO KEY UPDATE SKIP LOCKED);
    IF ids <> '{}' THEN
        CALL store.keep_defined_waits(ids);
        CALL store.delete_rows(ids, '{blocks,rows}');
        UPDATE store.trace SET restored_on = NULL WHERE trace_id = ANY (ids);
    END IF;
    RETURN cardinality(ids);
END $$;

CREATE INDEX IF NOT EXISTS trace_restored_idx ON store.trace (trace_id) WHERE restored_on IS NOT NULL;

REVOKE ALL ON FUNCTION store.begin_on_demand, store.tables_due, store.begin_loan, store.end_loan,
    store.misfit, store.prepare_restore, store.clear_leftovers, store.finish_restore FROM PUBLIC;
