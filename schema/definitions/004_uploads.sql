-- How an upload gets its outcome. A `submission` is {upload_id, sha256, size, source,
-- manifest, uploaded_at_us, labels, metrics}. The functions that return json return its outcome.
--
-- What every upload passes is in PL/pgSQL, which keeps its plans. A function in SQL that reads a
-- table is planned anew in each transaction, which takes longer than running it.

CREATE OR REPLACE FUNCTION store.iso_time(moment timestamptz) RETURNS text
LANGUAGE sql STABLE
RETURN to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"');

-- Whether a loaded file is a result file, which joins runs through store.run_result.
CREATE OR REPLACE FUNCTION store.holds_results(this_id bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM store.trace WHERE trace_id = this_id
                   AND format IN ('values', 'perf_stat', 'google_benchmark', 'csv'));
END $$;

-- The files that a run rests on, for retention.
CALL store.declare_view('store.run_file', $$
SELECT run_id, trace_id FROM store.run_trace
UNION ALL
SELECT run_id, trace_id FROM store.run_result JOIN store.upload USING (upload_id)
$$);

-- What counts towards a run's `parts`: its traces, and the result files that were sent as parts.
CALL store.declare_view('store.run_part', $$
SELECT run_id, sha256 FROM store.run_trace
UNION ALL
SELECT DISTINCT run_id, sha256 FROM store.run_result JOIN store.upload USING (upload_id)
WHERE file_run > 0 AND parts IS NOT NULL
$$);

-- The labels in which an upload's run differs from it, with the run's values. NULL if none.
CREATE OR REPLACE FUNCTION store.overruling_labels(sent store.upload) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT jsonb_object_agg(name, kept)
        FROM store.run_trace JOIN store.run USING (run_id),
        LATERAL (VALUES ('model', model), ('device', device), ('branch', branch), ('commit', commit),
                        ('run', label), ('parts', nullif(parts, sent.parts)::text)) AS own (name, kept)
        WHERE sha256 = sent.sha256 AND project = sent.project AND sent.status <> 'rejected'
          AND build IS NOT DISTINCT FROM sent.labels ->> 'build'
          AND scenario IS NOT DISTINCT FROM sent.labels ->> 'scenario'
          AND kept <> sent.labels ->> name);
END $$;

-- NULL unless the upload was deleted.
CREATE OR REPLACE FUNCTION store.deleted_outcome(id text) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT outcome::json FROM store.correction WHERE upload_id = id AND outcome IS NOT NULL);
END $$;

-- NULL if the upload was never recorded. Device times are text, since they can pass 2^53.
CREATE OR REPLACE FUNCTION store.outcome(id text) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM store.upload WHERE upload_id = id) THEN
        RETURN store.deleted_outcome(id); -- without the cost of starting the next query
    END IF;
    RETURN (
        SELECT json_strip_nulls(json_build_object(
            'upload_id', u.upload_id, 'status', u.status, 'trace_id', u.trace_id,
            'error', CASE WHEN u.status = 'rejected'
                          THEN json_build_object('code', error_code, 'message', error_message) END,
            'sha256', u.sha256, 'size', u.size, 'source', u.source, 'labels', u.labels,
            'project', u.project, 'run_keeps', store.overruling_labels(u),
            'uploaded_at', store.iso_time(u.uploaded_at),
            'finished_at', store.iso_time(u.finished_at),
            'format', t.format, 'header_digest', t.header_digest,
            'decoder_version', t.decoder_version, 'unfinished', t.unfinished,
            'expired', t.expired, 'clock', t.clock,
            'detail', nullif(store.detail_of(t), 'kept'), 'restore_command', store.restore_command(t),
            'start_ts', t.start_ts::text, 'end_ts', t.end_ts::text, 'events', t.events,
            'no_events', t.no_events,
            'original', CASE WHEN t.sha256 IS NOT NULL THEN store.original_state(o) END,
            'metrics', u.metrics, 'runs', nullif(given.runs, 0),
            'warnings', CASE WHEN given.runs > 0 THEN store.value_warnings(id) END,
            'rows', t.row_counts, 'quality', t.quality, 'timings', t.timings))
        FROM store.upload AS u LEFT JOIN store.trace AS t USING (trace_id)
        LEFT JOIN store.original AS o ON o.sha256 = t.sha256,
        LATERAL (SELECT count(DISTINCT run_id) AS runs FROM store.run_result
                 WHERE upload_id = id) AS given
        WHERE u.upload_id = id);
END $$;

-- Whether an upload has all the wanted labels.
CREATE OR REPLACE FUNCTION store.upload_matches(sent store.upload, wanted jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN (NOT wanted ? 'build' OR (sent).labels ->> 'build' = wanted ->> 'build')
   AND (NOT wanted ? 'project' OR (sent).project = wanted ->> 'project')
   AND (sent).labels @> (wanted - 'project');

-- The runs that CSV files gave. A row can name its own build, scenario, model and device, so
-- `labels` are the upload's with the run's in their place.
CREATE OR REPLACE FUNCTION store.csv_runs() RETURNS TABLE (upload_id text, build text, labels jsonb)
LANGUAGE sql STABLE AS $$
    SELECT upload_id, build, labels || jsonb_strip_nulls(jsonb_build_object(
        'project', run.project, 'build', build, 'scenario', scenario, 'model', model, 'device', device))
    FROM store.run JOIN store.run_result USING (run_id) JOIN store.upload USING (upload_id)
    JOIN store.trace USING (trace_id) WHERE format = 'csv'
$$;

-- The projects that have a build.
CREATE OR REPLACE FUNCTION store.projects_of(wanted text) RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    SELECT project FROM store.run WHERE build = wanted
    UNION
    SELECT project FROM store.upload WHERE labels ->> 'build' = wanted
$$;

-- False while a run lacks some of the traces that its label `parts` promised.
CREATE OR REPLACE FUNCTION store.run_is_complete(run store.run) RETURNS boolean
LANGUAGE sql STABLE
RETURN (run).parts IS NULL
    OR (run).parts <= (SELECT count(*) FROM store.run_part WHERE run_id = (run).run_id);

-- A free label of that name may hold anything, and then promises nothing.
CREATE OR REPLACE FUNCTION store.parts_in(labels jsonb) RETURNS integer
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN labels ->> 'parts' ~ '^0*[1-9][0-9]{0,5}$' THEN (labels ->> 'parts')::integer END;

-- The runs that a trace with these labels could be part of: those with its run label that name no
-- other model or device.
CREATE OR REPLACE FUNCTION store.runs_open_to(of_project text, labels jsonb) RETURNS SETOF store.run
LANGUAGE sql STABLE AS $$
    SELECT * FROM store.run
    WHERE label = labels ->> 'run' AND project = of_project
      AND coalesce(build, '') = coalesce(labels ->> 'build', '')
      AND coalesce(scenario, '') = coalesce(labels ->> 'scenario', '')
      AND (model <> labels ->> 'model' OR device <> labels ->> 'device') IS NOT TRUE
$$;

-- The run that an upload's trace is in under its project, build and scenario, if any.
CREATE OR REPLACE FUNCTION store.run_of_trace(sent store.upload) RETURNS store.run
LANGUAGE plpgsql AS $$
DECLARE
    known store.run;
BEGIN
    SELECT run.* INTO known FROM store.run_trace JOIN store.run USING (run_id)
    WHERE sha256 = sent.sha256 AND project = sent.project
      AND build IS NOT DISTINCT FROM sent.labels ->> 'build'
      AND scenario IS NOT DISTINCT FROM sent.labels ->> 'scenario'
    FOR KEY SHARE OF run; -- against retention
    RETURN known;
END $$;

-- Gives the run `joined`, or with NULL the one that is open to these labels, or else a new one.
-- It gets the labels that it lacks from `known`, a run that it replaces, and from the upload.
CREATE OR REPLACE FUNCTION store.enter_run(sent store.upload, labels jsonb, known store.run, joined bigint)
RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    IF joined IS NULL AND labels ? 'run' THEN
        labels := labels || jsonb_strip_nulls(
            jsonb_build_object('model', known.model, 'device', known.device));
        SELECT run_id INTO joined FROM store.run
        WHERE run_id IN (SELECT run_id FROM store.runs_open_to(sent.project, labels))
        ORDER BY device = labels ->> 'device' IS TRUE DESC, model = labels ->> 'model' IS TRUE DESC,
                 run_id
        LIMIT 1 FOR KEY SHARE;
    END IF;
    IF joined IS NULL THEN
        INSERT INTO store.run (project, build, scenario, label, uploaded_at)
        VALUES (sent.project, labels ->> 'build', labels ->> 'scenario', labels ->> 'run',
                sent.uploaded_at)
        RETURNING run_id INTO joined;
    END IF;

    -- The first upload to give a label decides it, and the earliest time dates the run.
    UPDATE store.run SET
        device = coalesce(device, known.device, labels ->> 'device'),
        model = coalesce(model, known.model, labels ->> 'model'),
        branch = coalesce(branch, known.branch, labels ->> 'branch'),
        commit = coalesce(commit, known.commit, labels ->> 'commit'),
        parts = greatest(parts, known.parts, sent.parts),
        recorded_at = least(recorded_at, known.recorded_at,
                            (labels ->> 'recorded_at')::timestamptz),
        uploaded_at = least(uploaded_at, known.uploaded_at, sent.uploaded_at)
    WHERE run_id = joined;
    RETURN joined;
END $$;

-- Puts an upload's trace into its run. Under one project, build and scenario a trace is in one run
-- only, however often it is sent: the first with a run label, or else one of its own.
-- The caller holds the trace's row lock, or keeps out all loads.
CREATE OR REPLACE PROCEDURE store.join_run(sent store.upload)
LANGUAGE plpgsql AS $$
DECLARE
    known store.run;
    joined bigint;
BEGIN
    IF store.holds_results(sent.trace_id) THEN
        RETURN;
    END IF;
    known := store.run_of_trace(sent);
    joined := store.enter_run(sent, sent.labels, known, CASE
        WHEN known.label IS NOT NULL OR NOT sent.labels ? 'run' THEN known.run_id END);
    IF joined <> known.run_id THEN
        UPDATE store.run_result SET run_id = joined WHERE run_id = known.run_id;
        DELETE FROM store.run WHERE run_id = known.run_id;
    END IF;
    INSERT INTO store.run_trace VALUES (joined, sent.sha256, sent.trace_id)
    ON CONFLICT (run_id, sha256) DO UPDATE SET trace_id = excluded.trace_id;
END $$;

-- If the upload id is already recorded, that outcome stands. A replay takes its dead letter's time,
-- which keeps the builds in order, and its project, values and corrected labels.
CREATE OR REPLACE FUNCTION store.record_upload(
    submission jsonb, new_status text, this_id bigint, error jsonb)
RETURNS json
LANGUAGE plpgsql SET lock_timeout = '60s' AS $$
DECLARE
    sent store.upload;
    trace_size bigint;
    letter store.upload;
    given jsonb := submission -> 'labels';
BEGIN
    SELECT size INTO trace_size FROM store.trace WHERE trace_id = this_id FOR NO KEY UPDATE;
    LOCK TABLE store.upload IN ROW EXCLUSIVE MODE; -- waits for a correction
    SELECT * INTO letter FROM store.upload WHERE replayed_as = submission ->> 'upload_id'
    ORDER BY uploaded_at LIMIT 1;
    IF letter.is_relabelled THEN
        given := letter.labels;
    END IF;
    IF given ? 'run' AND this_id IS NOT NULL THEN -- so that two traces of a run do not each start it
        PERFORM pg_advisory_xact_lock(hashtextextended(
            concat_ws('/', given ->> 'build', given ->> 'scenario', given ->> 'run'), 0));
    END IF;

    INSERT INTO store.upload (upload_id, status, trace_id, sha256, size, source, manifest, labels,
                              error_code, error_message, project, parts, metrics, uploaded_at)
    SELECT  submission ->> 'upload_id', new_status, this_id, submission ->> 'sha256',
            coalesce(trace_size, (submission ->> 'size')::bigint), submission ->> 'source',
            submission ->> 'manifest', given, error ->> 'code', error ->> 'message',
            coalesce(letter.project, given ->> 'project', 'default'), store.parts_in(given),
            coalesce(submission -> 'metrics', letter.metrics),
            coalesce(letter.uploaded_at,
                     to_timestamp((submission ->> 'uploaded_at_us')::numeric / 1e6))
    WHERE store.deleted_outcome(submission ->> 'upload_id') IS NULL
    ON CONFLICT (upload_id) DO NOTHING
    RETURNING * INTO sent;

    IF sent.trace_id IS NOT NULL THEN
        CALL store.join_run(sent);
        CALL store.join_results(sent);
    ELSIF NOT FOUND AND new_status = 'loaded' THEN
        RAISE serialization_failure USING MESSAGE = 'the upload was decided elsewhere meanwhile';
    END IF;
    RETURN store.outcome(submission ->> 'upload_id');
END $$;

-- Whether the outcome that was read earlier is still the stored one, which a failover can change.
--
-- A commit whose wait for the synchronous standby was cut short is visible, though the standby may
-- lack it. Locking the row writes to the WAL, so the caller's commit waits until the standby has both.
CREATE OR REPLACE FUNCTION store.confirm_outcome(id text, finished text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '60s' AS $$
BEGIN
    IF current_setting('synchronous_standby_names') <> '' THEN
        PERFORM FROM store.upload WHERE upload_id = id FOR KEY SHARE;
    END IF;
    RETURN EXISTS (SELECT FROM store.upload WHERE upload_id = id AND store.iso_time(finished_at) = finished)
        OR store.deleted_outcome(id) IS NOT NULL;
END $$;
REVOKE ALL ON FUNCTION store.confirm_outcome FROM PUBLIC;

-- Decides an upload whose id or content is already here. NULL otherwise.
CREATE OR REPLACE FUNCTION store.recall(submission jsonb, require_digest boolean) RETURNS json
LANGUAGE plpgsql SET lock_timeout = '60s' AS $$
DECLARE
    stored json := store.outcome(submission ->> 'upload_id');
    known store.trace;
BEGIN
    IF stored IS NOT NULL THEN
        RETURN stored;
    END IF;
    -- The lock waits for retention, so that a trace that is expiring just now is loaded anew.
    SELECT * INTO known FROM store.trace WHERE sha256 = submission ->> 'sha256' AND NOT expired
    FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF require_digest AND known.format = 'htrace' AND known.header_digest <> 'verified' THEN
        RETURN store.record_upload(submission, 'rejected', NULL, jsonb_build_object(
            'code', 'digest_required',
            'message', format('the header digest is %s (--require-header-digest)',
                              known.header_digest)));
    END IF;
    -- Equal results are no repeat: they make runs of their own.
    RETURN store.record_upload(
        submission, CASE WHEN store.holds_results(known.trace_id) THEN 'loaded' ELSE 'duplicate' END,
        known.trace_id, NULL);
END $$;

-- A load's first step. NULL means that the hash is ours until the transaction ends.
-- The insert waits for a rival that is loading the same content.
CREATE OR REPLACE FUNCTION store.claim(submission jsonb, require_digest boolean, this_id bigint)
RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    decided json;
BEGIN
    LOOP
        decided := store.recall(submission, require_digest);
        EXIT WHEN decided IS NOT NULL;
        INSERT INTO store.trace (trace_id, sha256, size)
        VALUES (this_id, submission ->> 'sha256', coalesce((submission ->> 'size')::bigint, 0))
        ON CONFLICT (sha256) WHERE NOT expired DO NOTHING;
        EXIT WHEN FOUND;
    END LOOP;
    RETURN decided;
END $$;

CREATE OR REPLACE PROCEDURE store.set_summary(this_id bigint, summary jsonb)
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE store.trace SET
        format = summary ->> 'format',
        header_digest = summary ->> 'header_digest',
        decoder_version = (summary ->> 'decoder_version')::integer,
        unfinished = (summary ->> 'unfinished')::boolean,
        clock = summary ->> 'clock',
        start_ts = (summary ->> 'start_ts')::bigint,
        end_ts = (summary ->> 'end_ts')::bigint,
        events = (summary ->> 'events')::bigint,
        row_counts = summary -> 'rows',
        no_events = summary ->> 'no_events',
        quality = summary -> 'quality',
        timings = summary -> 'timings',
        on_demand = summary ->> 'detail' IS NOT DISTINCT FROM 'on-demand',
        restored_on = NULL
    WHERE trace_id = this_id;
END $$;

-- A load's last step.
CREATE OR REPLACE FUNCTION store.finish_load(submission jsonb, this_id bigint, summary jsonb)
RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    CALL store.set_summary(this_id, summary);
    RETURN store.record_upload(submission, 'loaded', this_id, NULL);
END $$;

-- Not a prepared plan: each call's NULLs should fold away, so that the indexes are used.
CREATE OR REPLACE FUNCTION store.search_uploads(key text, wanted jsonb, at_most bigint) RETURNS json
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    this_id bigint := CASE WHEN key ~ '^[0-9]{1,18}$' THEN key::bigint END;
    hash text := CASE WHEN key ~* '^[0-9a-f]{8,64}$' THEN lower(key) END;
    by_rows text[] := '{}';
BEGIN
    IF wanted ?| '{build,scenario,model,device}' THEN
        by_rows := ARRAY(SELECT DISTINCT upload_id FROM store.csv_runs()
                         WHERE (NOT wanted ? 'build' OR build = wanted ->> 'build') AND labels @> wanted);
    END IF;
    RETURN (
        SELECT coalesce(json_agg(store.outcome(upload_id) ORDER BY finished_at DESC), '[]')
        FROM (SELECT upload_id, finished_at FROM store.upload
              WHERE (key IS NULL OR upload_id = key OR trace_id = this_id OR sha256 LIKE hash || '%')
                AND (store.upload_matches(upload, wanted) OR upload_id = ANY (by_rows))
              ORDER BY finished_at DESC LIMIT at_most) AS newest);
END $$;
