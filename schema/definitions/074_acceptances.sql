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
    change_percent double precision,
    only_absence boolean NOT NULL DEFAULT false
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
    ['change_percent', 'The change in the build''s last verdict before that.'],
    ['only_absence', 'Whether it was accepted as missing, which does not cover values that arrive later.']]);

-- Accepts metrics of a build: without any, those that failed in its last verdict, each in its
-- scenario, or if none did, those that `detect` found a step of there.
-- Returns why it cannot, or NULL. What is not given stays as an earlier call left it.
CREATE OR REPLACE FUNCTION store.accept(
    of_project text, of_build text, of_scenario text, metrics text[], user_name text, why text,
    squash text)
RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    last_id bigint := (SELECT max(verdict_id) FROM store.verdict
                       WHERE project = of_project AND candidate = of_build);
    last_result jsonb := (SELECT result - 'metrics' FROM store.verdict WHERE verdict_id = last_id);
    run_ids bigint[] := ARRAY(SELECT run_id FROM store.run
                              WHERE project = of_project AND build = of_build);
    unknown text;
BEGIN
    IF run_ids = '{}' THEN
        RETURN 'no run has this build';
    ELSIF metrics = '{}' AND last_result IS NULL AND NOT EXISTS (
        SELECT FROM store.change_point WHERE (project, build, kind) = (of_project, of_build, 'step'))
    THEN
        RETURN 'it has no verdict; run the gate first, or name the metrics';
    END IF;
    SELECT min(name) INTO unknown FROM (
        SELECT unnest(metrics)
        EXCEPT SELECT nullif(name, '*') FROM tracedock.verdict_metric WHERE verdict_id = last_id
        EXCEPT SELECT name FROM store.metrics_of_runs(run_ids, metrics, metrics)) AS absent (name);
    IF unknown IS NOT NULL THEN
        RETURN format('neither its runs nor its last verdict have a metric "%s"', unknown);
    END IF;

    WITH judged AS (
        SELECT * FROM tracedock.verdict_metric
        WHERE verdict_id = last_id AND (of_scenario IS NULL OR scenario = of_scenario)),
    -- `*` marks a scenario that could not be judged. It needs runs, which no acceptance can replace.
    failed AS (
        SELECT name, scenario, change_percent, candidate_runs = 0 AS only_absence FROM judged
        WHERE gated AND baseline_runs + candidate_runs > 0
          -- With --max-runs a red gate stops early, and its doubts are still to be settled.
          AND NOT (verdict = 'inconclusive' AND last_result ? 'rerun'
                   AND last_result ->> 'verdict' <> 'inconclusive')
          AND (verdict IN ('regression', 'accepted')
               OR verdict IN ('missing', 'inconclusive') AND scenario NOT IN (
                   SELECT scenario FROM judged
                   WHERE name = '*' AND baseline_runs + candidate_runs > 0))),
    stepped AS (
        SELECT metric, scenario, avg(change_percent), false FROM store.change_point
        WHERE (project, build, kind) = (of_project, of_build, 'step')
          AND (of_scenario IS NULL OR scenario = of_scenario) AND NOT EXISTS (TABLE failed)
        GROUP BY 1, 2),
    wanted AS (
        SELECT * FROM (TABLE failed UNION ALL TABLE stepped) AS changed
        WHERE metrics = '{}'
          -- An acceptance for every scenario needs no second one.
          AND NOT EXISTS (SELECT FROM store.acceptance
                          WHERE (project, build, metric) = (of_project, of_build, name)
                            AND acceptance.scenario IS NULL)
        UNION
        SELECT given, of_scenario, (SELECT change_percent FROM judged WHERE name = given
                                    ORDER BY abs(change_percent) DESC NULLS LAST LIMIT 1), false
        FROM unnest(metrics) AS given)
    INSERT INTO store.acceptance AS earlier
        (project, build, metric, scenario, accepted_by, reason, change_percent, only_absence)
    SELECT of_project, of_build, name, scenario, format('%s as %s', user_name, session_user), why,
           change_percent, only_absence
    FROM wanted
    ON CONFLICT (project, build, metric, (scenario IS NULL), coalesce(scenario, ''))
    DO UPDATE SET reason = coalesce(why, earlier.reason), accepted_by = excluded.accepted_by,
                  accepted_at = now(), only_absence = earlier.only_absence AND excluded.only_absence,
                  change_percent = coalesce(earlier.change_percent, excluded.change_percent)
    WHERE why IS NOT NULL OR earlier.only_absence AND NOT excluded.only_absence;

    UPDATE store.acceptance SET merged_as = coalesce(squash, merged_as)
    WHERE project = of_project AND build = of_build;
    RETURN CASE WHEN NOT FOUND THEN 'no metric that it can accept failed in its last verdict' END;
END $$;
