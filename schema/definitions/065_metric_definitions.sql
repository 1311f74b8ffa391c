-- Metrics that a project defines, and their values. 066 measures them, 067 checks and runs those in
-- plain SQL, and 068 decides when. `spec` is a definition as worker/definitions/file.c completes it.

-- One row per version. A version's values are kept while it is retired, so that going back to its
-- text restores those of traces whose events have expired.
CREATE TABLE IF NOT EXISTS store.metric_definition (
    definition_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project text NOT NULL,
    name text NOT NULL,
    version integer NOT NULL,
    spec jsonb NOT NULL,
    timeout_ms integer NOT NULL CHECK (timeout_ms BETWEEN 10 AND 120000),
    added_at timestamptz NOT NULL DEFAULT now(),
    is_current boolean NOT NULL DEFAULT true,
    UNIQUE (project, name, version)
);
CREATE UNIQUE INDEX IF NOT EXISTS metric_definition_current_idx
    ON store.metric_definition (project, name) WHERE is_current;

-- One row per trace and version that has been evaluated, whatever came of it. Whoever adds one
-- holds the trace's row lock.
CALL store.declare_table('metric_value', 'rollup', NULL, ARRAY[
    ['definition_id', 'integer'],
    ['status', 'text'], -- measured, unmatched, failed or expired
    ['value', 'double precision'],
    ['weight', 'double precision'],
    ['unit', 'text'],
    ['error', 'text']],
    key => 'definition_id');

-- What each trace of each run has of its project's current definitions.
CALL store.declare_view('store.defined_part', $$
SELECT run_id, part.trace_id, project, definition.definition_id, name, version,
       coalesce(status, 'pending') AS status, value, coalesce(unit, spec ->> 'unit') AS unit,
       spec ->> 'direction' AS direction, spec ->> 'combine' AS combine, weight, error
FROM store.run
JOIN store.metric_definition AS definition USING (project)
JOIN store.run_trace AS part USING (run_id)
LEFT JOIN store.metric_value AS result
    ON (result.trace_id, result.definition_id) = (part.trace_id, definition.definition_id)
WHERE is_current
$$);

-- The parts that make a run's values. While one trace's is unknown, the others would give a wrong sum.
CALL store.declare_view('store.defined_reading', $$
SELECT run_id, trace_id, name, value, unit, direction, combine, weight
FROM (SELECT *, every(status IN ('measured', 'unmatched')) OVER (PARTITION BY run_id, name) AS is_whole
      FROM store.defined_part) AS part
WHERE is_whole AND status = 'measured'
$$);

CALL store.declare_view('tracedock.metric_definition', $$
SELECT project, name, version, is_current, spec AS definition, timeout_ms, added_at
FROM store.metric_definition
$$);

CALL store.describe_view('metric_definition', 'One row per version of a defined metric.', ARRAY[
    ['project', 'The project that it belongs to.'],
    ['name', 'As in metric.'],
    ['version', 'From 1. Each different text has its own.'],
    ['is_current', 'Whether it is in force. No other version''s values are shown anywhere.'],
    ['definition', 'As in its file, with the defaults filled in.'],
    ['timeout_ms', 'How long it may take for one trace.'],
    ['added_at', 'When it was first added.']]);

CALL store.declare_view('tracedock.defined_metric', $$
SELECT DISTINCT trace_id, project, name, version, status, value, unit, error FROM store.defined_part
$$);

CALL store.describe_view('defined_metric',
    'One row per trace and current definition of its projects, with or without a value.', ARRAY[
    ['project', 'The definition''s project.'],
    ['name', 'As in metric.'],
    ['version', 'As in metric_definition.'],
    ['status', 'measured, unmatched, failed, expired (its events were gone), or pending (see '
               '`tracedock metrics backfill`).'],
    ['value', 'NULL unless measured.'],
    ['unit', 'ns, bytes, count or ratio.'],
    ['error', 'Why it failed.']]);

-- The current definitions that a trace has yet to meet: those of one project, or with NULL, of the
-- projects that it is in.
CREATE OR REPLACE FUNCTION store.due_definitions(trace bigint, of_project text)
RETURNS SETOF store.metric_definition
LANGUAGE sql STABLE AS $$
    SELECT * FROM store.metric_definition AS definition
    WHERE is_current AND project = ANY (CASE WHEN of_project IS NOT NULL THEN ARRAY[of_project] ELSE
        ARRAY(SELECT project FROM store.run_trace JOIN store.run USING (run_id) WHERE trace_id = trace) END)
      AND definition_id <> ALL (
        ARRAY(SELECT definition_id FROM store.metric_value WHERE trace_id = trace))
      AND NOT store.holds_results(trace)
$$;

-- Whether a new upload repeats a trace that lacks values of the upload's project.
CREATE OR REPLACE FUNCTION store.awaits_definitions(submission jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    known bigint := (SELECT trace_id FROM store.trace
                     WHERE sha256 = submission ->> 'sha256' AND NOT expired);
BEGIN
    IF known IS NULL OR store.outcome(submission ->> 'upload_id') IS NOT NULL THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM store.due_definitions(
        known, coalesce(submission #>> '{labels,project}', 'default')));
END $$;
