-- What `tracedock gate` decided.

CREATE TABLE IF NOT EXISTS store.verdict (
    verdict_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    decided_at timestamptz NOT NULL DEFAULT now(),
    baseline text[] NOT NULL,
    candidate text NOT NULL,
    branch text,
    verdict text NOT NULL,
    policy jsonb,
    result jsonb COMPRESSION lz4 NOT NULL,
    project text NOT NULL DEFAULT 'default',

    -- The metrics for which `result` has no room, one array a column. See gate/report/stored.h.
    brief_name text[] COMPRESSION lz4,
    brief_scenario text[] COMPRESSION lz4,
    brief_verdict text[] COMPRESSION lz4,
    brief_gated boolean[] COMPRESSION lz4,
    brief_reason text[] COMPRESSION lz4,
    brief_unit text[] COMPRESSION lz4,
    brief_baseline_runs integer[] COMPRESSION lz4,
    brief_candidate_runs integer[] COMPRESSION lz4,
    brief_baseline real[] COMPRESSION lz4,
    brief_candidate real[] COMPRESSION lz4,
    brief_change real[] COMPRESSION lz4, -- these four in percent
    brief_low real[] COMPRESSION lz4,
    brief_high real[] COMPRESSION lz4,
    brief_detectable real[] COMPRESSION lz4,

    -- As the page's script reads them, for the first explanations; NULL where one has none.
    flame_graphs text[] COMPRESSION lz4
);
CREATE INDEX IF NOT EXISTS verdict_decided_at_idx ON store.verdict (decided_at);
CREATE INDEX IF NOT EXISTS verdict_candidate_idx ON store.verdict (candidate);

CALL store.declare_view('tracedock.verdict', $$
SELECT verdict_id, decided_at, baseline, candidate, branch, verdict, policy, result, project
FROM store.verdict
$$);

CALL store.describe_view('verdict', 'One row per call of tracedock gate.', ARRAY[
    ['verdict_id', 'Joins to verdict_metric.'],
    ['decided_at', 'When.'],
    ['baseline', 'The builds that were compared with.'],
    ['candidate', 'The build that was judged.'],
    ['branch', 'The candidate''s branch.'],
    ['verdict', 'pass, regression, inconclusive or missing.'],
    ['policy', 'The policy file; NULL for the default one.'],
    ['result', 'What --format json prints; with a member abridged, only some of its metrics.'],
    ['project', 'The project of its builds.']]);

CALL store.declare_view('tracedock.verdict_metric', $$
SELECT verdict_id, m.*
FROM store.verdict, LATERAL (
    SELECT *, false AS is_brief FROM jsonb_to_recordset(result -> 'metrics') AS whole (
        name text, scenario text, verdict text, gated boolean, reason text, unit text,
        baseline double precision, candidate double precision, change_percent double precision,
        low_percent double precision, high_percent double precision,
        detectable_percent double precision, baseline_runs integer, candidate_runs integer)
    UNION ALL
    -- By way of text, so that 0.1 does not become 0.10000000149.
    SELECT *, true FROM unnest(
        brief_name, brief_scenario, brief_verdict, brief_gated, brief_reason, brief_unit,
        brief_baseline::text[]::float8[], brief_candidate::text[]::float8[],
        brief_change::text[]::float8[], brief_low::text[]::float8[], brief_high::text[]::float8[],
        brief_detectable::text[]::float8[], brief_baseline_runs, brief_candidate_runs)) AS m
$$);

CALL store.describe_view('verdict_metric', 'One row per metric and scenario of a verdict.', ARRAY[
    ['verdict_id', 'Joins to verdict.'],
    ['name', 'The metric.'],
    ['scenario', 'The scenario; empty if the runs name none.'],
    ['verdict', 'regression, missing, inconclusive, accepted, improvement, changed, pass, new or sparse.'],
    ['gated', 'Whether it counts for the gate''s verdict.'],
    ['reason', 'Why, where the numbers do not show it.'],
    ['unit', 'Of baseline and candidate.'],
    ['baseline', 'The baseline''s level.'],
    ['candidate', 'The candidate''s level.'],
    ['change_percent', 'From the one to the other.'],
    ['low_percent', 'The lower end of its interval.'],
    ['high_percent', 'The upper end.'],
    ['detectable_percent', 'The smallest worsening that would be found four times in five.'],
    ['baseline_runs', 'How many runs of the baseline have the metric.'],
    ['candidate_runs', 'The same for the candidate.'],
    ['is_brief', 'This row is all that was kept of it, to 7 digits: verdict.result had no room for it.']]);

-- Those of its candidate's present runs that a verdict compared or left out. Format 1 listed none.
CREATE OR REPLACE FUNCTION store.runs_seen_by(of_verdict bigint) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE AS $$
DECLARE
    judged record;
BEGIN
    SELECT project, candidate, decided_at, result
    INTO judged FROM store.verdict WHERE verdict_id = of_verdict;
    IF judged.result ? 'runs' THEN
        RETURN QUERY
        SELECT run_id FROM store.run WHERE (project, build) = (judged.project, judged.candidate)
        INTERSECT SELECT (listed ->> 'run_id')::bigint
        FROM jsonb_array_elements((judged.result -> 'runs') || (judged.result -> 'left_out')) AS listed;
    ELSE
        RETURN QUERY
        SELECT run_id FROM store.run
        WHERE (project, build) = (judged.project, judged.candidate) AND uploaded_at <= judged.decided_at
          AND (coalesce(scenario, ''), coalesce(model, '')) IN (
              SELECT metric ->> 'scenario', compared ->> 'model'
              FROM jsonb_array_elements(judged.result -> 'metrics') AS metric,
                   jsonb_array_elements(metric -> 'models') AS compared);
    END IF;
END $$;
