-- Changes that `tracedock accept` declared intended.

CREATE TABLE IF NOT EXISTS store.acceptance (
    project text NOT NULL,
    build text NOT NULL,
    metric text NOT NULL,
    scenario text,
    accepted_by text NOT NULL DEFAULT session_user,
    accepted_at timestamptz NOT NULL DEFAULT now(),
    reason text,
    merged_as text,
    change_percent double precision
);
CREATE UNIQUE INDEX IF NOT EXISTS acceptance_key
    ON store.acceptance (project, build, metric, (scenario IS NULL), coalesce(scenario, ''));

CALL store.declare_view('tracedock.acceptance', $$SELECT * FROM store.acceptance$$);

CALL store.describe_view('acceptance', 'One row per metric whose change in a build is intended.', ARRAY[
    ['project', 'The project.'],
    ['build', 'The build that brought the change.'],
    ['metric', 'The metric.'],
    ['scenario', 'The scenario: empty if the runs name none, and NULL for every scenario.'],
    ['accepted_by', 'Who accepted it.'],
    ['accepted_at', 'When.'],
    ['reason', 'Why.'],
    ['merged_as', 'The commit that a squash or a rebase made of the build''s, if that was given.'],
    ['change_percent', 'The change in the build''s last verdict before that.']]);
