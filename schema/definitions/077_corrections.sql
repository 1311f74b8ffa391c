-- `relabel` and `delete`. They run with the owner's rights, so that no role can change an upload
-- without leaving a record. The table store.correction is in 001_core.sql.
--
-- The order of locks is store.correction, traces' rows, store.upload. A load takes the last two in
-- the same order, and holds store.upload only from its last step to its commit.

CALL store.declare_view('tracedock.correction', $$
SELECT correction_id, corrected_at, who, database_user, action, reason, upload_id, sha256, project,
       old_labels ->> 'build' AS build, old_labels, new_labels
FROM store.correction
$$);

CALL store.describe_view('correction', 'One row per upload that was relabelled or deleted.', ARRAY[
    ['correction_id', 'Rises with time.'],
    ['corrected_at', 'When. The rows of one command share it.'],
    ['who', 'The user who ran the command, as its machine names them.'],
    ['database_user', 'The login that it connected with.'],
    ['action', 'relabel or delete.'],
    ['reason', 'As given with --reason.'],
    ['upload_id', 'Joins to upload, unless that was deleted.'],
    ['sha256', 'Of its file.'],
    ['project', 'The project that it was in.'],
    ['build', 'The build that it was under.'],
    ['old_labels', 'Its labels before.'],
    ['new_labels', 'Its labels afterwards; NULL if it was deleted.']]);

-- The runs that hold these uploads' files, or that share a run label with them.
CREATE OR REPLACE FUNCTION store.runs_around(ids text[]) RETURNS bigint[]
LANGUAGE sql STABLE
RETURN ARRAY(
    WITH sent AS (SELECT * FROM store.upload WHERE upload_id = ANY (ids) AND status <> 'rejected'),
    holding AS (
        SELECT run.* FROM sent JOIN store.run_trace USING (sha256) JOIN store.run USING (run_id)
        WHERE run.project = sent.project AND build IS NOT DISTINCT FROM labels ->> 'build'
          AND scenario IS NOT DISTINCT FROM labels ->> 'scenario'
        UNION
        SELECT run.* FROM sent JOIN store.run_result USING (upload_id) JOIN store.run USING (run_id)),
    named AS (
        SELECT project, build, scenario, label FROM holding
        UNION SELECT project, labels ->> 'build', labels ->> 'scenario', labels ->> 'run' FROM sent)
    SELECT run_id FROM holding
    UNION
    SELECT run_id FROM named, LATERAL store.runs_open_to(named.project, jsonb_build_object(
        'build', named.build, 'scenario', named.scenario, 'run', named.label)) AS run);

-- Removes the runs around these uploads, and gives the ids of all the uploads that were in them.
CREATE OR REPLACE FUNCTION store.dissolve_runs(ids text[]) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
    runs bigint[] := store.runs_around(ids);
    members text[] := ARRAY(
        SELECT upload_id FROM store.run, store.uploads_of(run) WHERE run_id = ANY (runs)
        UNION SELECT upload_id FROM store.run_result WHERE run_id = ANY (runs));
BEGIN
    DELETE FROM store.run WHERE run_id = ANY (runs);
    RETURN members;
END $$;

-- Puts these uploads into runs, as if they had arrived with the labels that they have.
CREATE OR REPLACE PROCEDURE store.rebuild_runs(ids text[])
LANGUAGE plpgsql AS $$
DECLARE
    sent store.upload;
    others text[];
BEGIN
    -- A file that has lost its first run label falls to its second, whose runs are then affected too.
    LOOP
        others := store.dissolve_runs(ids);
        EXIT WHEN cardinality(others) = 0;
        ids := ids || others;
    END LOOP;
    FOR sent IN SELECT (file.upload).* FROM (
        SELECT min(finished_at) AS first_at, jsonb_populate_record(NULL::store.upload, jsonb_build_object(
            'project', project, 'sha256', sha256, 'trace_id', max(trace_id), 'parts', max(parts),
            'uploaded_at', min(uploaded_at),
            'labels', store.merged_labels(array_agg(labels ORDER BY finished_at)) || jsonb_build_object(
                'recorded_at', min((labels ->> 'recorded_at')::timestamptz)))) AS upload
        FROM store.upload WHERE upload_id = ANY (ids) AND status <> 'rejected'
        GROUP BY project, labels ->> 'build', labels ->> 'scenario', sha256) AS file
        ORDER BY first_at
    LOOP
        CALL store.join_run(sent);
    END LOOP;
    FOR sent IN SELECT * FROM store.upload WHERE upload_id = ANY (ids) AND status <> 'rejected'
                ORDER BY finished_at
    LOOP
        CALL store.join_results(sent);
    END LOOP;
END $$;

CREATE OR REPLACE PROCEDURE store.begin_correction()
LANGUAGE plpgsql AS $$
BEGIN
    LOCK TABLE store.migration IN ROW SHARE MODE;
    LOCK TABLE store.correction IN SHARE ROW EXCLUSIVE MODE;
END $$;

-- A pin follows a build whose runs have all moved, or retention would drop them.
CREATE OR REPLACE PROCEDURE store.move_pins(pins store.pin[], changes jsonb)
LANGUAGE sql AS $$
    WITH emptied AS (
        DELETE FROM store.pin
        WHERE pin = ANY (pins) AND changes ?| '{project,build}'
          AND NOT EXISTS (SELECT FROM store.run WHERE project = pin.project AND build = pin.build)
        RETURNING *)
    INSERT INTO store.pin (project, build, pinned_at)
    SELECT CASE WHEN changes ? 'project' THEN coalesce(changes ->> 'project', 'default') ELSE project END,
           coalesce(changes ->> 'build', build), pinned_at
    FROM emptied WHERE changes -> 'build' IS DISTINCT FROM 'null'
    ON CONFLICT DO NOTHING;
$$;

-- So do its acceptances, or they would cover the next build to take its name.
CREATE OR REPLACE PROCEDURE store.move_acceptances(given store.acceptance[], changes jsonb)
LANGUAGE sql AS $$
    WITH emptied AS (
        DELETE FROM store.acceptance
        WHERE (project, build) IN (SELECT project, build FROM unnest(given))
          AND changes ?| '{project,build}'
          AND NOT EXISTS (SELECT FROM store.run
                          WHERE project = acceptance.project AND build = acceptance.build)
        RETURNING acceptance)
    INSERT INTO store.acceptance
    SELECT moved.* FROM emptied, jsonb_populate_record(acceptance, jsonb_build_object(
        'project', CASE WHEN changes ? 'project' THEN coalesce(changes ->> 'project', 'default')
                        ELSE (acceptance).project END,
        'build', coalesce(changes ->> 'build', (acceptance).build))) AS moved
    WHERE changes -> 'build' IS DISTINCT FROM 'null'
    ON CONFLICT DO NOTHING;
$$;

-- In `changes`, a null removes the label. The runs are rebuilt even if no label changes, which
-- parts those that format 1 had joined.
CREATE OR REPLACE FUNCTION store.relabel_uploads(ids text[], changes jsonb, by_whom text, why text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '20s' SET jit = off AS $$
DECLARE
    members text[];
    pins store.pin[];
    acceptances store.acceptance[];
BEGIN
    CALL store.begin_correction();
    LOCK TABLE store.upload IN SHARE ROW EXCLUSIVE MODE;
    pins := ARRAY(SELECT pin FROM store.pin WHERE (project, build) IN (
        SELECT project, labels ->> 'build' FROM store.upload WHERE upload_id = ANY (ids)));
    acceptances := ARRAY(SELECT acceptance FROM store.acceptance WHERE (project, build) IN (
        SELECT project, labels ->> 'build' FROM store.upload WHERE upload_id = ANY (ids)));
    members := store.dissolve_runs(ids);
    INSERT INTO store.correction (who, action, reason, upload_id, sha256, project, old_labels, new_labels)
    SELECT by_whom, 'relabel', why, upload_id, sha256, project, labels, jsonb_strip_nulls(labels || changes)
    FROM store.upload WHERE upload_id = ANY (ids) ORDER BY finished_at;
    UPDATE store.upload SET
        labels = jsonb_strip_nulls(labels || changes),
        project = CASE WHEN changes ? 'project' THEN coalesce(changes ->> 'project', 'default')
                       ELSE project END,
        parts = CASE WHEN changes ? 'parts' THEN store.parts_in(changes) ELSE parts END,
        is_relabelled = true
    WHERE upload_id = ANY (ids);
    CALL store.rebuild_runs(members || ids);
    CALL store.move_pins(pins, changes);
    CALL store.move_acceptances(acceptances, changes);
END $$;

-- The traces that no other upload refers to.
CREATE OR REPLACE FUNCTION store.traces_only_of(ids text[]) RETURNS bigint[]
LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT trace_id FROM store.upload
    WHERE trace_id IN (SELECT trace_id FROM store.upload WHERE upload_id = ANY (ids))
    GROUP BY trace_id HAVING every(upload_id = ANY (ids)));

-- Returns how many traces went with them.
CREATE OR REPLACE FUNCTION store.delete_uploads(ids text[], by_whom text, why text) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '20s' SET jit = off AS $$
DECLARE
    unused bigint[];
    members text[];
BEGIN
    CALL store.begin_correction();
    -- With these locked, no upload can come to refer to them.
    PERFORM FROM store.trace
    WHERE trace_id IN (SELECT trace_id FROM store.upload WHERE upload_id = ANY (ids))
    ORDER BY trace_id FOR UPDATE;
    unused := store.traces_only_of(ids);
    CALL store.delete_rows(unused, '{blocks,rows,rollup}'); -- the slow part, before loads must wait

    LOCK TABLE store.upload IN SHARE ROW EXCLUSIVE MODE;
    INSERT INTO store.correction (who, action, reason, upload_id, sha256, project, old_labels, outcome)
    SELECT by_whom, 'delete', why, upload_id, sha256, project, labels,
           store.outcome(upload_id)::jsonb || '{"deleted": true}'
    FROM store.upload WHERE upload_id = ANY (ids) ORDER BY finished_at;
    members := store.dissolve_runs(ids);
    DELETE FROM store.upload WHERE upload_id = ANY (ids);
    DELETE FROM store.trace WHERE trace_id = ANY (unused);
    CALL store.rebuild_runs(members);
    -- Nobody is to be told of a build that is gone.
    DELETE FROM store.notification
    WHERE (project, build) IN (SELECT project, old_labels ->> 'build' FROM store.correction
                               WHERE upload_id = ANY (ids) AND action = 'delete')
      AND NOT EXISTS (SELECT FROM store.run
                      WHERE (project, build) = (notification.project, notification.build));
    RETURN cardinality(unused);
END $$;
REVOKE ALL ON FUNCTION store.relabel_uploads, store.delete_uploads FROM PUBLIC;
