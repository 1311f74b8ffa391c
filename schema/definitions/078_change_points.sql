-- The histories that `tracedock detect` reads, and how its findings are stored and shown.

-- The projects, branches, scenarios and models with a run in the 90 days up to the project's newest,
-- each with the build to measure drift against: `baseline`, else the latest pinned one, its own
-- branch's first. A run is of the branch that it names, and of those that its commit is on.
CREATE OR REPLACE FUNCTION store.detect_tracks(
    of_project text, of_branch text, of_scenario text, of_model text, baseline text)
RETURNS TABLE (project text, branch text, scenario text, model text, pinned text)
LANGUAGE sql STABLE SET jit = off AS $$
    WITH measured AS (
        SELECT project, coalesce(branch, '') AS branch, coalesce(scenario, '') AS scenario,
               coalesce(model, '') AS model, commit, max(run_at) AS run_at
        FROM store.run
        WHERE build IS NOT NULL AND (of_project IS NULL OR project = of_project)
          AND (of_scenario IS NULL OR scenario = of_scenario)
          AND (of_model IS NULL OR model = of_model)
        GROUP BY 1, 2, 3, 4, 5),
    chosen AS (
        SELECT project, its.branch, scenario, model, run_at,
               max(run_at) OVER (PARTITION BY project) AS newest_at
        FROM measured, LATERAL (
            SELECT measured.branch
            UNION SELECT member.branch
            FROM store.commit_named(measured.project, commit) AS named
            JOIN store.branch_commit AS member ON member.hash = named.hash COLLATE "C"
            WHERE member.project = measured.project AND NOT is_dropped) AS its (branch)
        WHERE of_branch IS NULL OR its.branch = of_branch),
    track AS (
        SELECT DISTINCT project, branch, scenario, model FROM chosen
        WHERE run_at >= least(now(), newest_at) - interval '90 days')
    SELECT track.*, (
        SELECT build
        FROM (SELECT build, pinned_at FROM store.pin
              WHERE baseline IS NULL AND pin.project = track.project
              UNION ALL SELECT baseline, NULL) AS pin JOIN store.run USING (build)
        WHERE run.project = track.project AND coalesce(run.scenario, '') = track.scenario
          AND coalesce(run.model, '') = track.model
        ORDER BY coalesce(run.branch, '') = track.branch DESC, pinned_at DESC, run_at DESC LIMIT 1)
    FROM track ORDER BY 1, 2, 3, 4
$$;

-- The runs of a track's latest builds in order of ancestry, and those of its pinned build wherever
-- that is: it follows the builds that are before it, by commit if that is known and else by time.
-- A page that goes back in history has `skipped` the very latest.
CREATE OR REPLACE FUNCTION store.detect_runs(
    of_project text, of_branch text, of_scenario text, of_model text, pinned text, builds bigint,
    max_lost_share double precision, skipped bigint DEFAULT 0)
RETURNS TABLE (run_id bigint, build text, device text, is_history boolean, is_trusted boolean)
LANGUAGE sql STABLE SET jit = off AS $$
    WITH latest AS (
        SELECT * FROM store.branch_builds(of_project, of_branch, of_scenario, of_model, builds + skipped)
        ORDER BY place DESC OFFSET skipped),
    wanted AS (
        SELECT build, place FROM latest
        UNION ALL SELECT pinned, NULL WHERE pinned NOT IN (SELECT build FROM latest)),
    found AS (
        SELECT run, build, wanted.place, named.place AS commit_place,
               coalesce(branch, '') = of_branch AS is_labelled,
               bool_or(coalesce(branch, '') = of_branch) OVER (PARTITION BY build) AS has_labelled,
               store.run_fault(run, max_lost_share) IS NULL AND store.run_is_complete(run) AS is_sound,
               extent.*
        FROM wanted JOIN store.run USING (build) CROSS JOIN store.run_extent(run) AS extent
        LEFT JOIN LATERAL store.commit_named(of_project, commit) AS named ON true
        WHERE project = of_project AND coalesce(scenario, '') = of_scenario
          AND coalesce(model, '') = of_model),
    -- Without a commit to vouch for them, other branches' runs of that name may be other code.
    chosen AS (
        SELECT * FROM found
        WHERE is_labelled OR NOT has_labelled OR commit_place IS NOT NULL OR place IS NULL),
    build AS (
        SELECT build, place, min(commit_place) AS commit_place, min((run).run_at) AS first_at
        FROM chosen GROUP BY 1, 2),
    placed AS (
        SELECT build, coalesce(place, 0.5 + (
                   SELECT coalesce(max(other.place), 0) FROM build AS other
                   WHERE coalesce(other.commit_place <= build.commit_place,
                                  other.first_at <= build.first_at))) AS position
        FROM build),
    -- The rule of gate/read/incomplete.c: a whole run has the most traces that two peers have. Here
    -- those are the runs of its build and of the ten before.
    whole AS (
        SELECT * FROM (
            SELECT coalesce(place + later, -1) AS place, traces, recordings, duration,
                   row_number() OVER (PARTITION BY place + later ORDER BY traces DESC, duration)
            FROM chosen, generate_series(0, 10) AS later
            WHERE is_sound AND (place IS NOT NULL OR later = 0)) AS peer
        WHERE row_number = 2)
    SELECT (run).run_id, build, (run).device, own.place IS NOT NULL,
           is_sound AND ((run).parts IS NOT NULL OR whole.place IS NULL OR own.traces = whole.traces
                         OR own.recordings = whole.recordings AND own.duration >= 0.9 * whole.duration)
    FROM chosen AS own JOIN placed USING (build)
    LEFT JOIN whole ON whole.place = coalesce(own.place, -1)
    ORDER BY position, (run).run_at, (run).run_id
$$;

CALL store.declare_view('tracedock.change_point', $$
SELECT branch, scenario, model, metric, kind, verdict, build, previous_build, run_at, unit, before,
       after, change_percent, detected_at, project, commit, previous_commit,
       -- People paste it into a shell, and a label can hold anything.
       CASE WHEN commit ~ '^\w[\w./-]*$' AND previous_commit ~ '^\w[\w./-]*$'
            THEN previous_commit || '..' || commit END AS commit_range,
       decoder_changed,
       -- With its own build, or with another whose commit it has, merges or squashes.
       kind = 'step' AND EXISTS (
           SELECT FROM store.acceptance AS given
           WHERE (given.project, given.metric) = (change.project, change.metric)
             AND coalesce(given.scenario, change.scenario) = change.scenario
             AND (given.build = change.build OR change.commit <> change.previous_commit AND EXISTS (
                 SELECT FROM (SELECT given.merged_as UNION SELECT commit FROM store.run
                              WHERE project = given.project AND build = given.build) AS its (label),
                             (SELECT change.commit UNION SELECT unnest(parents[2:]) FROM store.commit
                              WHERE project = change.project AND hash = change.commit) AS brought (hash)
                 WHERE label = hash OR length(label) >= 7 AND starts_with(hash, lower(label))))) AS accepted
FROM store.change_point AS change
$$);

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
    ['project', 'The project of its builds.'],
    ['commit', 'That of build; NULL if its runs name none.'],
    ['previous_commit', 'That of previous_build, likewise.'],
    ['commit_range', 'The commits that may have caused it, for git log; NULL without both.'],
    ['decoder_changed', 'Other decoder versions loaded the two builds, which can itself be the cause.'],
    ['accepted', 'tracedock accept declared this step intended.']]);

-- Forgets the findings about builds that have left their branch, scenario and model: they were
-- deleted, relabelled or force-pushed away. Those of runs that merely expired stay.
CREATE OR REPLACE PROCEDURE store.drop_stale_change_points(of_project text)
LANGUAGE sql SET jit = off AS $$
    LOCK store.change_point IN SHARE ROW EXCLUSIVE MODE;
    WITH track AS MATERIALIZED (
        SELECT *, (SELECT coalesce(jsonb_object_agg(build, true), '{}')
                   FROM store.branch_builds(project, branch, scenario, model, NULL)) AS builds
        FROM (SELECT DISTINCT project, branch, scenario, model FROM store.change_point
              WHERE of_project IS NULL OR project = of_project) AS stored)
    DELETE FROM store.change_point AS stored USING track
    WHERE (stored.project, stored.branch, stored.scenario, stored.model)
        = (track.project, track.branch, track.scenario, track.model)
      AND NOT builds ? stored.build
      AND (EXISTS (SELECT FROM store.run WHERE project = stored.project AND build = stored.build
                   AND coalesce(scenario, '') = stored.scenario AND coalesce(model, '') = stored.model)
           OR EXISTS (SELECT FROM store.correction
                      WHERE project = stored.project AND old_labels ->> 'build' = stored.build
                        AND corrected_at >= stored.detected_at));
$$;

-- So that a page can tell "nothing found" from "never searched".
CREATE TABLE IF NOT EXISTS store.detection (
    project text PRIMARY KEY,
    detected_at timestamptz NOT NULL
);

-- `scope` has the `runs`, in order, and the `metrics` that were read. If older builds were not, a
-- step within `margin` builds of the start was better seen before: it stays, unless it was found again.
CREATE OR REPLACE PROCEDURE store.replace_change_points(
    of_project text, of_branch text, of_scenario text, of_model text, scope jsonb, changes jsonb)
LANGUAGE sql SET jit = off AS $$
    LOCK store.change_point IN SHARE ROW EXCLUSIVE MODE;
    INSERT INTO store.detection VALUES (of_project, now())
    ON CONFLICT (project) DO UPDATE SET detected_at = now();
    WITH read AS (
        SELECT build, min(run_at) AS run_at, row_number() OVER (ORDER BY min(position)) AS place
        FROM jsonb_array_elements(scope -> 'runs') WITH ORDINALITY AS given (id, position)
        JOIN store.run ON run_id = id::bigint
        GROUP BY build),
    margin AS MATERIALIZED (
        SELECT CASE WHEN count(*) > (SELECT count(*) FROM read)
                    THEN (scope -> 'margin')::integer ELSE 0 END AS builds
        FROM store.branch_builds(of_project, of_branch, of_scenario, of_model,
                                 (SELECT count(*) + 1 FROM read))),
    found AS (
        SELECT change.*, read.run_at AS first_at, place
        FROM jsonb_populate_recordset(NULL::store.change_point, changes) AS change
        JOIN read USING (build)),
    side AS (
        SELECT build, min(coalesce(named.hash, commit)) AS commit,
               array_agg(DISTINCT decoder_version ORDER BY decoder_version) AS decoders
        FROM store.run LEFT JOIN LATERAL store.commit_named(of_project, commit) AS named ON true
        LEFT JOIN store.run_trace USING (run_id) LEFT JOIN store.trace USING (trace_id)
        WHERE project = of_project AND coalesce(scenario, '') = of_scenario
          AND coalesce(model, '') = of_model
          AND build IN (SELECT build FROM found UNION SELECT previous_build FROM found)
        GROUP BY build),
    gone AS (
        DELETE FROM store.change_point AS stored
        WHERE (project, branch, scenario, model) = (of_project, of_branch, of_scenario, of_model)
          AND (kind = 'drift' OR (scope -> 'metrics' ? metric OR scope -> 'metrics' = '[]')
               AND EXISTS (
                SELECT FROM read, margin
                WHERE read.build = stored.build AND (place > builds OR EXISTS (
                    SELECT FROM found WHERE found.metric = stored.metric AND found.kind = 'step'
                      AND abs(found.place - read.place) < 5))))
        RETURNING *)
    INSERT INTO store.change_point
    SELECT of_branch, of_scenario, of_model, metric, kind, verdict, found.build, previous_build,
           first_at, unit, before, after, change_percent,
           coalesce((SELECT min(gone.detected_at) FROM gone
                     WHERE (gone.metric, gone.kind, gone.verdict, gone.previous_build)
                         = (found.metric, found.kind, found.verdict, found.previous_build)), now()),
           of_project, later.commit, earlier.commit, coalesce(later.decoders <> earlier.decoders, false)
    FROM found LEFT JOIN side AS later ON later.build = found.build
    LEFT JOIN side AS earlier ON earlier.build = found.previous_build;
$$;
