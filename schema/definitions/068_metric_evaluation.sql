-- Adding definitions, and the one way in which they are evaluated: at a load, a reload, late
-- symbols, a relabelling, `backfill` and `try`. What roles may call runs with the owner's rights.
-- Planning would take longer than reading a small trace, so plans are kept from load to load.

-- `definitions` are one of the kind profile or sql, or any number of the other kinds. One that
-- needs events which have expired gets no row.
--
-- The path is that of store.measure_sql. Under two paths in turn, the functions that unpack
-- blocks would be planned anew at each change.
CREATE OR REPLACE FUNCTION store.measure(
    trace bigint, definitions store.metric_definition[], is_expired boolean)
RETURNS store.metric_value[]
LANGUAGE plpgsql SET search_path = pg_catalog, tracedock, pg_temp AS $$
DECLARE
    kind text := definitions[1].spec ->> 'kind';
    results store.metric_value[];
BEGIN
    SET LOCAL transaction_read_only = on;
    IF kind = 'profile' THEN
        results := array_remove(ARRAY[store.measure_profile(trace, definitions[1], is_expired)], NULL);
    ELSIF is_expired THEN
        results := '{}';
    ELSIF kind = 'sql' THEN
        results := ARRAY[store.measure_sql(trace, definitions[1])];
    ELSE
        results := ARRAY(SELECT result FROM store.measure_timeline(trace, definitions) AS result);
    END IF;
    RAISE SQLSTATE 'TD000'; -- undoes the setting, and gives back the locks on what was read
EXCEPTION WHEN SQLSTATE 'TD000' THEN
    RETURN results;
END $$;

CREATE OR REPLACE FUNCTION store.without_values(
    trace bigint, definitions store.metric_definition[], status text, error text)
RETURNS store.metric_value[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT (trace, definition_id, status, NULL, NULL, NULL, left(error, 400))::store.metric_value
             FROM unnest(definitions));

-- One result for each definition, whatever goes wrong. The time limit is the statement's.
CREATE OR REPLACE FUNCTION store.measure_or_fail(
    trace bigint, definitions store.metric_definition[], is_expired boolean)
RETURNS store.metric_value[]
LANGUAGE plpgsql AS $$
DECLARE
    results store.metric_value[];
    limit_ms integer := definitions[1].timeout_ms;
BEGIN
    results := store.measure(trace, definitions, is_expired);
    IF cardinality(results) = 0 THEN
        RETURN store.without_values(trace, definitions, 'expired', NULL);
    END IF;
    RETURN results;
EXCEPTION
    WHEN query_canceled THEN
        IF clock_timestamp() - statement_timestamp() < limit_ms * interval '1 ms' THEN
            RAISE; -- somebody has cancelled the whole command
        END IF;
        RETURN store.without_values(trace, definitions, 'failed',
            format('it took more than its time limit of %s s', trim_scale(limit_ms / 1000.0)));
    WHEN OTHERS THEN
        RETURN store.without_values(trace, definitions, 'failed', SQLERRM);
END $$;

-- What to evaluate next: the due definitions that can share their reading, unless `singly`.
CREATE OR REPLACE FUNCTION store.next_definitions(due store.metric_definition[], singly boolean)
RETURNS store.metric_definition[]
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF singly OR due[1].spec ->> 'kind' IN ('profile', 'sql') THEN
        RETURN due[1:1];
    END IF;
    RETURN ARRAY(SELECT other FROM unnest(due) AS other
                 WHERE spec ->> 'kind' NOT IN ('profile', 'sql') AND timeout_ms = due[1].timeout_ms);
END $$;

-- A function cannot start a timer for its own statement, only set the next one's. That has a tenth
-- to spare, in which quick definitions can go first. NULL lifts the limit.
CREATE OR REPLACE FUNCTION store.limit_next_statement(timeout_ms integer) RETURNS text
LANGUAGE sql
RETURN set_config('statement_timeout', coalesce(timeout_ms * 11 / 10, 0)::text, true);

-- Prepares a transaction for store.evaluate, and gives the limit to call it with; or NULL if
-- nothing is due. `redo` discards the results that have `failed`, or that depend on `symbols`.
CREATE OR REPLACE FUNCTION store.begin_evaluation(trace bigint, of_project text, redo text)
RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    limit_ms integer;
BEGIN
    IF redo IS NULL AND NOT EXISTS (SELECT FROM store.metric_definition WHERE is_current) THEN
        RETURN NULL;
    END IF;
    -- Keeps out retention, a reload and another evaluation.
    PERFORM FROM store.trace AS own WHERE trace_id = trace FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF redo IS NOT NULL THEN
        DELETE FROM store.metric_value AS result USING store.metric_definition AS definition
        WHERE trace_id = trace AND result.definition_id = definition.definition_id
          AND project = coalesce(of_project, project) AND CASE redo
              WHEN 'failed' THEN status = 'failed' WHEN 'symbols' THEN store.reads_names(spec) END;
    END IF;
    SELECT min(timeout_ms) INTO limit_ms FROM store.due_definitions(trace, of_project);
    PERFORM store.limit_next_statement(limit_ms);
    RETURN limit_ms;
END $$;

-- Evaluates due definitions for as long as each still gets its whole time. The caller passes what
-- comes out to the next call, until limit_ms is NULL. Where several have failed together, they are
-- repeated singly to find the one to blame.
CREATE OR REPLACE FUNCTION store.evaluate(
    trace bigint, of_project text, INOUT limit_ms integer, INOUT singly boolean)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    is_expired boolean := store.has_only_rollups(trace);
    due store.metric_definition[] := store.answerable(trace, ARRAY(
        SELECT definition FROM store.due_definitions(trace, of_project) AS definition
        ORDER BY timeout_ms, spec ->> 'kind' = 'profile' DESC, definition_id));
    batch store.metric_definition[];
    results store.metric_value[];
    done store.metric_value[] := '{}';
BEGIN
    WHILE due[1].timeout_ms = limit_ms LOOP
        batch := store.next_definitions(due, singly);
        results := store.measure_or_fail(trace, batch, is_expired);
        IF cardinality(batch) > 1 AND results[1].status = 'failed' THEN
            singly := true;
        ELSE
            done := done || results;
            due := ARRAY(SELECT definition FROM unnest(due) AS definition WHERE definition <> ALL (batch));
        END IF;
        EXIT WHEN clock_timestamp() - statement_timestamp() > limit_ms * interval '0.1 ms';
    END LOOP;
    INSERT INTO store.metric_value SELECT * FROM unnest(done);
    limit_ms := due[1].timeout_ms;
    PERFORM store.limit_next_statement(limit_ms);
END $$;

CREATE OR REPLACE PROCEDURE store.check_definition(spec jsonb)
LANGUAGE plpgsql AS $$
DECLARE
    fault text := CASE WHEN spec ->> 'kind' = 'sql' THEN store.query_fault(coalesce(spec ->> 'sql', '')) END;
BEGIN
    IF fault IS NOT NULL THEN
        RAISE SQLSTATE 'TD001' USING MESSAGE = 'sql: ' || fault;
    END IF;
END $$;

-- Call store.limit_next_statement first. No row if there is no such trace.
CREATE OR REPLACE FUNCTION store.try_definition(trace bigint, spec jsonb, timeout_ms integer)
RETURNS SETOF store.metric_value
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    definition store.metric_definition := (0, '', '', 0, spec, timeout_ms, now(), false);
BEGIN
    CALL store.check_definition(spec);
    RETURN QUERY
    SELECT result.* FROM store.trace AS tried, unnest(
        store.measure_or_fail(trace, ARRAY[definition], store.lacks_input(trace, spec))) AS result
    WHERE tried.trace_id = trace;
END $$;

-- Whether there was a current version. What `detect` found in its values goes with it.
CREATE OR REPLACE FUNCTION store.retire_definition(of_project text, wanted text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE store.metric_definition SET is_current = false
    WHERE (project, name) = (of_project, wanted) AND is_current;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    DELETE FROM store.change_point WHERE (project, metric) = (of_project, wanted);
    RETURN true;
END $$;

-- `change` is added, changed, restored (to an earlier version) or unchanged.
CREATE OR REPLACE FUNCTION store.add_definition(
    of_project text, wanted text, new_spec jsonb, limit_ms integer, OUT change text, OUT number integer)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    same store.metric_definition;
BEGIN
    CALL store.check_definition(new_spec);
    LOCK TABLE store.metric_definition IN SHARE ROW EXCLUSIVE MODE;
    SELECT * INTO same FROM store.metric_definition
    WHERE (project, name, spec) = (of_project, wanted, new_spec);
    IF same.is_current IS NOT TRUE THEN
        PERFORM store.retire_definition(of_project, wanted);
    END IF;
    IF same.version IS NOT NULL THEN
        UPDATE store.metric_definition SET is_current = true, timeout_ms = limit_ms
        WHERE definition_id = same.definition_id;
        change := CASE WHEN same.is_current THEN 'unchanged' ELSE 'restored' END;
        number := same.version;
    ELSE
        INSERT INTO store.metric_definition (project, name, version, spec, timeout_ms)
        SELECT of_project, wanted, coalesce(max(version), 0) + 1, new_spec, limit_ms
        FROM store.metric_definition WHERE (project, name) = (of_project, wanted)
        RETURNING version INTO number;
        change := CASE number WHEN 1 THEN 'added' ELSE 'changed' END;
    END IF;
END $$;

REVOKE ALL ON FUNCTION store.begin_evaluation, store.evaluate, store.try_definition,
    store.retire_definition, store.add_definition FROM PUBLIC;
