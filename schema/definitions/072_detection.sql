-- What `tracedock detect` found, and the devices that are left out of comparisons.

CREATE TABLE IF NOT EXISTS store.change_point (
    branch text NOT NULL,
    scenario text NOT NULL,
    model text NOT NULL,
    metric text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('step', 'drift')),
    verdict text NOT NULL CHECK (verdict IN ('regression', 'improvement', 'changed')),
    build text NOT NULL,
    previous_build text NOT NULL,
    run_at timestamptz NOT NULL,
    unit text NOT NULL,
    before double precision NOT NULL,
    after double precision NOT NULL,
    change_percent double precision,
    detected_at timestamptz NOT NULL DEFAULT now(),
    project text NOT NULL DEFAULT 'default'
);
CREATE INDEX IF NOT EXISTS change_point_run_at_idx ON store.change_point (run_at);
CREATE INDEX IF NOT EXISTS change_point_branch_scenario_idx
    ON store.change_point (branch, scenario);
CREATE INDEX IF NOT EXISTS change_point_detected_at_idx ON store.change_point (detected_at);

CALL store.declare_view('tracedock.change_point', $$SELECT * FROM store.change_point$$);

CALL store.describe_view('change_point', 'One row per lasting change of a metric along a branch.',
    ARRAY[
    ['branch', 'The branch; empty if the runs name none.'],
    ['scenario', 'The scenario, likewise.'],
    ['model', 'The device model, likewise.'],
    ['metric', 'The metric''s name.'],
    ['kind', 'step, or drift: a slow change since the pinned build.'],
    ['verdict', 'regression, improvement, or changed if the metric has no direction.'],
    ['build', 'The first build at the new level; for drift, the latest.'],
    ['previous_build', 'The last one at the old level; for drift, the pinned one.'],
    ['run_at', 'The first run of build.'],
    ['unit', 'Of before and after.'],
    ['before', 'The old level.'],
    ['after', 'The new level.'],
    ['change_percent', 'From the one to the other; NULL from zero.'],
    ['detected_at', 'When it was first found.'],
    ['project', 'The project of its builds.']]);

CREATE TABLE IF NOT EXISTS store.device_rank (
    model text NOT NULL,
    device text NOT NULL,
    runs integer NOT NULL,
    peers integer NOT NULL,
    slower_percent double precision NOT NULL,
    is_outlier boolean NOT NULL,
    ranked_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (model, device)
);

CALL store.declare_view('tracedock.device_rank', $$SELECT * FROM store.device_rank$$);

CALL store.describe_view('device_rank', 'One row per device, against the others of its model.', ARRAY[
    ['model', 'The model.'],
    ['device', 'The device.'],
    ['runs', 'How many of its runs were compared.'],
    ['peers', 'How many other devices ran the same builds and scenarios.'],
    ['slower_percent', 'How much worse than theirs its metrics typically are.'],
    ['is_outlier', 'That is clearly more than noise: consider a quarantine.'],
    ['ranked_at', 'When.']]);

CREATE TABLE IF NOT EXISTS store.quarantine (
    device text NOT NULL,
    since timestamptz NOT NULL,
    until timestamptz,
    reason text
);
CREATE UNIQUE INDEX IF NOT EXISTS quarantine_device_idx
    ON store.quarantine (device) WHERE until IS NULL;

CALL store.declare_view('tracedock.quarantine', $$SELECT * FROM store.quarantine$$);

CALL store.describe_view('quarantine', 'The times in which a device''s runs are left out.', ARRAY[
    ['device', 'The device.'],
    ['since', 'From runs of this time on; -infinity for all.'],
    ['until', 'When it was released; NULL while it lasts.'],
    ['reason', 'As given.']]);

-- A pinned build is what drift is measured against, and keeps its roll-ups.
CREATE TABLE IF NOT EXISTS store.pin (
    build text NOT NULL,
    pinned_at timestamptz NOT NULL DEFAULT now(),
    project text NOT NULL DEFAULT 'default',
    PRIMARY KEY (project, build)
);

CALL store.declare_view('tracedock.pin', $$SELECT * FROM store.pin$$);

CALL store.describe_view('pin', 'Builds that drift is measured against. Retention spares them.',
    ARRAY[
    ['build', 'The build.'],
    ['pinned_at', 'When.'],
    ['project', 'The build''s project.']]);

-- The branches, scenarios and models with a run in the 90 days up to the newest run, each with the
-- build to measure drift against: `baseline`, else the latest pinned one, its own branch's first.
CREATE OR REPLACE FUNCTION store.detect_tracks(
    of_branch text, of_scenario text, of_model text, baseline text)
RETURNS TABLE (branch text, scenario text, model text, pinned text)
LANGUAGE sql STABLE SET jit = off AS $$
    WITH chosen AS NOT MATERIALIZED (
        SELECT coalesce(branch, '') AS branch, coalesce(scenario, '') AS scenario,
               coalesce(model, '') AS model, build, run_at
        FROM store.run
        WHERE build IS NOT NULL AND (of_branch IS NULL OR branch = of_branch)
          AND (of_scenario IS NULL OR scenario = of_scenario)
          AND (of_model IS NULL OR model = of_model)),
    track AS (
        SELECT DISTINCT branch, scenario, model FROM chosen
        WHERE run_at >= least(now(), (SELECT run_at FROM chosen ORDER BY run_at DESC LIMIT 1))
                        - interval '90 days')
    SELECT track.*, (
        SELECT build
        FROM (SELECT build, pinned_at FROM store.pin WHERE baseline IS NULL
              UNION ALL SELECT baseline, NULL) AS pin JOIN store.run USING (build)
        WHERE coalesce(run.scenario, '') = track.scenario AND coalesce(run.model, '') = track.model
        ORDER BY coalesce(run.branch, '') = track.branch DESC, pinned_at DESC, run_at DESC LIMIT 1)
    FROM track ORDER BY 1, 2, 3
$$;

-- The runs of a track's latest builds, and of its pinned build wherever that is, oldest first.
CREATE OR REPLACE FUNCTION store.detect_runs(
    of_branch text, of_scenario text, of_model text, pinned text, builds bigint,
    max_lost_share double precision)
RETURNS TABLE (run_id bigint, build text, device text, is_history boolean, is_trusted boolean)
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH newest AS (
        SELECT build, run_at, run_id FROM store.run
        WHERE (branch = of_branch OR of_branch = '' AND branch IS NULL) AND build IS NOT NULL
          AND coalesce(scenario, '') = of_scenario AND coalesce(model, '') = of_model
        ORDER BY run_at DESC LIMIT 50 * builds),
    latest AS (
        SELECT build FROM newest GROUP BY build
        ORDER BY min(run_at) DESC, min(run_id) DESC LIMIT builds),
    wanted AS (
        SELECT build, true AS is_history FROM latest
        UNION ALL SELECT pinned, false WHERE pinned NOT IN (TABLE latest))
    SELECT run_id, build, device, is_history, store.run_fault(run, max_lost_share) IS NULL
    FROM wanted JOIN store.run USING (build)
    WHERE coalesce(scenario, '') = of_scenario AND coalesce(model, '') = of_model
      AND (coalesce(branch, '') = of_branch OR NOT is_history)
    ORDER BY run_at, run_id;
END $$;

-- `scope` has the `runs` and `metrics` that were read. If older builds were not, a step within
-- `margin` builds of the start was better seen before: it stays, unless it was found again.
CREATE OR REPLACE PROCEDURE store.replace_change_points(
    of_branch text, of_scenario text, of_model text, scope jsonb, changes jsonb)
LANGUAGE sql SET jit = off AS $$
    LOCK store.change_point IN SHARE ROW EXCLUSIVE MODE;
    WITH read AS (
        SELECT build, min(run_at) AS run_at,
               row_number() OVER (ORDER BY min(run_at), min(run_id)) AS place
        FROM store.run
        WHERE run_id = ANY (ARRAY(SELECT jsonb_array_elements(scope -> 'runs')::bigint))
        GROUP BY build),
    margin AS (
        SELECT CASE WHEN EXISTS (
            SELECT FROM store.run
            WHERE coalesce(branch, '') = of_branch AND coalesce(scenario, '') = of_scenario
              AND coalesce(model, '') = of_model AND build IS NOT NULL
              AND run_at < (SELECT min(run_at) FROM read))
            THEN (scope -> 'margin')::integer ELSE 0 END AS builds),
    found AS (
        SELECT change.*, read.run_at AS first_at, place
        FROM jsonb_populate_recordset(NULL::store.change_point, changes) AS change
        JOIN read USING (build)),
    gone AS (
        DELETE FROM store.change_point AS stored
        WHERE (branch, scenario, model) = (of_branch, of_scenario, of_model)
          AND (kind = 'drift' OR (scope -> 'metrics' ? metric OR scope -> 'metrics' = '[]')
               AND EXISTS (
                SELECT FROM read, margin
                WHERE read.build = stored.build AND (place > builds OR EXISTS (
                    SELECT FROM found WHERE found.metric = stored.metric AND found.kind = 'step'
                      AND abs(found.place - read.place) < 5))))
        RETURNING *)
    INSERT INTO store.change_point
    SELECT branch, scenario, model, metric, kind, verdict, build, previous_build, first_at, unit,
           before, after, change_percent,
           coalesce((SELECT min(gone.detected_at) FROM gone
                     WHERE (gone.metric, gone.kind, gone.verdict, gone.previous_build)
                         = (found.metric, found.kind, found.verdict, found.previous_build)), now())
    FROM found;
$$;

CREATE OR REPLACE PROCEDURE store.replace_device_ranks(of_model text, ranks jsonb)
LANGUAGE sql AS $$
    LOCK store.device_rank IN SHARE ROW EXCLUSIVE MODE;
    DELETE FROM store.device_rank WHERE of_model IS NULL OR model = of_model;
    INSERT INTO store.device_rank
    SELECT model, device, runs, peers, slower_percent, is_outlier
    FROM jsonb_populate_recordset(NULL::store.device_rank, ranks);
$$;
