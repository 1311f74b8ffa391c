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
    project text NOT NULL DEFAULT 'default'
);
CREATE INDEX IF NOT EXISTS verdict_decided_at_idx ON store.verdict (decided_at);
CREATE INDEX IF NOT EXISTS verdict_candidate_idx ON store.verdict (candidate);

CALL store.declare_view('tracedock.verdict', $$SELECT * FROM store.verdict$$);

CALL store.describe_view('verdict', 'One row per call of tracedock gate.', ARRAY[
    ['verdict_id', 'Joins to verdict_metric.'],
    ['decided_at', 'When.'],
    ['baseline', 'The builds that were compared with.'],
    ['candidate', 'The build that was judged.'],
    ['branch', 'The candidate''s branch.'],
    ['verdict', 'pass, regression, inconclusive or missing.'],
    ['policy', 'The policy file; NULL for the default one.'],
    ['result', 'What --format json prints.'],
    ['project', 'The project of its builds.']]);

CALL store.declare_view('tracedock.verdict_metric', $$
SELECT verdict_id, m.*
FROM store.verdict, jsonb_to_recordset(result -> 'metrics') AS m (
    name text, scenario text, verdict text, gated boolean, reason text, unit text,
    baseline double precision, candidate double precision, change_percent double precision,
    low_percent double precision, high_percent double precision,
    detectable_percent double precision)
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
    ['detectable_percent', 'The smallest worsening that would be found four times in five.']]);
