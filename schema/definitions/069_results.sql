-- What test harnesses measured. A result file is stored once, like a trace, but its runs belong to
-- the upload: equal numbers that are sent twice were measured twice. The link is store.run_result.

CALL store.declare_table('result', 'rollup',
    'One row per value in a result file. run_result has the values by run.', ARRAY[
    ['file_run', 'integer', 'Which of the file''s runs, from 1.'],
    ['name', 'text', 'As in run_metric.'],
    ['value', 'double precision', 'In the unit.'],
    ['unit', 'text', 'Such as ns, bytes, count or /s; empty if the file gives none.'],
    ['direction', 'text', 'Which is better: lower, higher or none.'],
    ['is_estimate', 'boolean', 'perf counted for a part of the time, and extrapolated.'],
    ['build', 'text', 'As a CSV file gives it; otherwise NULL.'],
    ['scenario', 'text', 'As a CSV file gives it; otherwise NULL.'],
    ['model', 'text', 'As a CSV file gives it; otherwise NULL.'],
    ['device', 'text', 'As a CSV file gives it; otherwise NULL.']],
    key => 'file_run, name');

-- Whether a run's traces give a metric. Only a CSV file can bring a built-in name.
CREATE OR REPLACE FUNCTION store.traces_give(run bigint, wanted text, may_be_built_in boolean)
RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF EXISTS (SELECT FROM store.defined_reading WHERE run_id = run AND name = wanted) THEN
        RETURN true;
    ELSIF NOT may_be_built_in THEN
        RETURN false;
    END IF;
    RETURN EXISTS (
        SELECT FROM store.run_trace AS part, LATERAL (
            SELECT FROM store.any_metric WHERE trace_id = part.trace_id AND name = wanted
            UNION ALL
            SELECT FROM tracedock.metric_overflow WHERE trace_id = part.trace_id AND name = wanted
            OFFSET 0) AS built_in
        WHERE run_id = run);
END $$;

-- Every value that an upload gave a run. `is_taken` if the run's traces give that name a value too.
CALL store.declare_view('store.given_value', $$
SELECT run_id, upload_id, finished_at, name, value, unit, direction, is_estimate,
       CASE WHEN (is_from_csv OR name IN (SELECT name FROM store.metric_definition))
                 AND EXISTS (SELECT FROM store.run_trace WHERE run_id = link.run_id OFFSET 0)
            THEN store.traces_give(run_id, name, is_from_csv) ELSE false END AS is_taken
FROM store.run_result AS link, LATERAL (
    SELECT trace_id, finished_at, metrics FROM store.upload WHERE upload_id = link.upload_id
    OFFSET 0) AS sent, LATERAL (
    SELECT name, value, unit, direction, is_estimate, build IS NOT NULL AS is_from_csv
    FROM store.result WHERE trace_id = sent.trace_id AND file_run = link.file_run
    UNION ALL
    SELECT item ->> 'name', (item -> 'value')::double precision, item ->> 'unit',
           item ->> 'direction', false, false
    FROM jsonb_path_query(sent.metrics, '$[*]') AS item WHERE link.file_run = 0
    OFFSET 0) AS given
$$);

-- Values are never summed: the first of a name stands, and store.value_flaw() tells of the others.
CALL store.declare_view('tracedock.run_result', $$
SELECT DISTINCT ON (run_id, name) run_id, name, value, unit, direction, is_estimate, upload_id
FROM store.given_value WHERE NOT is_taken ORDER BY run_id, name, finished_at
$$);

CALL store.describe_view('run_result',
    'One row per metric of a run that came from --metric or a result file.', ARRAY[
    ['run_id', 'Joins to run.run_id.'],
    ['name', 'As in run_metric.'],
    ['value', 'In the unit.'],
    ['unit', 'Such as ns, bytes, count or /s; empty if none was given.'],
    ['direction', 'Which is better: lower, higher or none.'],
    ['is_estimate', 'perf counted for a part of the time, and extrapolated.'],
    ['upload_id', 'The upload that gave it; joins to upload.']]);

-- OFFSET 0 keeps each run an index lookup, however much history there is.
CREATE OR REPLACE FUNCTION store.results_of_runs(run_ids bigint[]) RETURNS SETOF tracedock.run_result
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT given.* FROM (SELECT DISTINCT unnest(run_ids)) AS run (id),
    LATERAL (SELECT * FROM tracedock.run_result WHERE run_id = run.id OFFSET 0) AS given
$$;

-- Why a run's values contradict each other, or NULL.
CREATE OR REPLACE FUNCTION store.value_flaw(run bigint) RETURNS text
LANGUAGE plpgsql STABLE SET jit = off AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM store.run_result WHERE run_id = run) THEN
        RETURN NULL;
    END IF;
    RETURN (
        SELECT CASE WHEN bool_or(is_taken)
                    THEN format('%s was uploaded as a value, but its trace gives that metric too', name)
                    ELSE format('its uploads disagree on %s (%s)', name,
                                left(string_agg(DISTINCT trim(value || ' ' || unit), ', '), 200))
               END || '; see `tracedock delete`'
        FROM store.given_value WHERE run_id = run GROUP BY name
        HAVING bool_or(is_taken) OR count(DISTINCT (value, unit)) > 1
        ORDER BY name LIMIT 1);
END $$;

-- The runs in a result file, with the labels that it gives them. One without values has one run.
CREATE OR REPLACE FUNCTION store.file_runs(this_id bigint) RETURNS TABLE (file_run integer, cells jsonb)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT DISTINCT ON (1) coalesce(file_run, 1), jsonb_strip_nulls(jsonb_build_object(
        'build', build, 'scenario', scenario, 'model', model, 'device', device))
    FROM store.trace LEFT JOIN store.result USING (trace_id)
    WHERE trace_id = this_id AND store.holds_results(trace_id)
$$;

-- The labels of each of those runs: the file's own, and the upload's where it has none.
CREATE OR REPLACE FUNCTION store.labelled_file_runs(sent store.upload)
RETURNS TABLE (file_run integer, labels jsonb)
LANGUAGE sql STABLE AS $$
    SELECT file_run, jsonb_strip_nulls(sent.labels || cells || jsonb_build_object(
        'run', sent.labels ->> 'run' || CASE WHEN count(*) OVER alike > 1
            THEN '#' || row_number() OVER (alike ORDER BY file_run) ELSE '' END,
        -- One commit cannot be that of several builds.
        'commit', CASE WHEN cells ->> 'build' = sent.labels ->> 'build' OR NOT cells ? 'build'
                         OR NOT sent.labels ? 'build'
                            AND min(cells ->> 'build') OVER () = max(cells ->> 'build') OVER ()
                       THEN sent.labels ->> 'commit' END,
        'recorded_at', (sent.labels ->> 'recorded_at')::timestamptz
                       + (file_run - 1) * interval '1 microsecond'))
    FROM store.file_runs(sent.trace_id)
    WINDOW alike AS (PARTITION BY sent.labels || cells)
$$;

-- Puts an upload's values into runs. If it is of a trace, that has joined its run already.
CREATE OR REPLACE PROCEDURE store.join_results(sent store.upload)
LANGUAGE plpgsql AS $$
DECLARE
    part record;
    dated store.upload := sent;
    joined bigint;
    runs integer := 0;
BEGIN
    IF sent.metrics IS NULL AND NOT store.holds_results(sent.trace_id) THEN
        RETURN; -- as for most traces, and planning the next query takes a while
    END IF;
    FOR part IN SELECT * FROM store.labelled_file_runs(sent) ORDER BY file_run LOOP
        -- Builds are ordered by time, and these must keep the file's order.
        dated.uploaded_at := sent.uploaded_at + runs * interval '1 microsecond';
        joined := store.enter_run(dated, part.labels, NULL, NULL);
        INSERT INTO store.run_result VALUES (joined, sent.upload_id, part.file_run);
        runs := runs + 1;
    END LOOP;
    IF sent.metrics IS NULL THEN
        RETURN;
    END IF;

    -- Values that are of no single run of the file, or not of the trace's run, get their own.
    IF runs > 1 OR store.overruling_labels(sent) ?| '{run,model,device}' THEN
        joined := store.enter_run(sent, sent.labels, NULL, NULL);
    ELSIF runs = 0 THEN
        joined := (store.run_of_trace(sent)).run_id;
    END IF;
    INSERT INTO store.run_result VALUES (joined, sent.upload_id, 0);
END $$;

-- What an upload's sender should know of its values, in a few sentences. NULL if nothing.
CREATE OR REPLACE FUNCTION store.value_warnings(id text) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    sent store.upload := (SELECT upload FROM store.upload WHERE upload_id = id);
BEGIN
    RETURN (
        SELECT json_agg(warning) FROM (
            SELECT CASE kind WHEN 'missing_values' THEN 'no value for '
                             ELSE 'counted for a part of the time, and so estimated: ' END
                   || array_to_string((array_agg(subject ORDER BY subject))[:5], '; ')
                   || CASE WHEN count(*) > 5 THEN format('; and %s more', count(*) - 5) ELSE '' END
            FROM store.quality
            WHERE trace_id = sent.trace_id AND kind IN ('missing_values', 'estimated_values')
            GROUP BY kind
            UNION ALL
            SELECT format('%s=%s changes nothing where the file has its own, such as %s',
                          key, sent.labels ->> key, min(value))
            FROM store.file_runs(sent.trace_id), jsonb_each_text(cells)
            WHERE value <> sent.labels ->> key GROUP BY key
            UNION ALL
            (SELECT format('%s is also a defined metric; a run cannot have both', name)
             FROM store.metric_definition AS defined
             WHERE project = sent.project AND is_current AND (
                 sent.metrics @> jsonb_build_array(jsonb_build_object('name', name))
                 OR EXISTS (SELECT FROM store.result
                            WHERE trace_id = sent.trace_id AND name = defined.name))
             ORDER BY name LIMIT 1)
            UNION ALL
            SELECT 'its --metric values are in a run apart from the file'
            FROM store.run_result AS link WHERE upload_id = id AND file_run = 0
              AND NOT EXISTS (SELECT FROM store.run_trace
                              WHERE run_id = link.run_id AND sha256 = sent.sha256)
              AND NOT EXISTS (SELECT FROM store.run_result
                              WHERE run_id = link.run_id AND upload_id = id AND file_run > 0)
            UNION ALL
            (SELECT format('the gate will leave run %s out: %s', run_id, flaw)
             FROM (SELECT DISTINCT run_id FROM store.run_result WHERE upload_id = id
                   ORDER BY run_id LIMIT 100) AS link, store.value_flaw(run_id) AS flaw
             WHERE flaw IS NOT NULL LIMIT 1)) AS found (warning));
END $$;
REVOKE ALL ON FUNCTION store.traces_give, store.file_runs, store.value_warnings FROM PUBLIC;
