-- What `reload` and `dlq` ask of the database.

-- Where an upload's blob may still be.
CREATE OR REPLACE FUNCTION store.origin(sent store.upload) RETURNS jsonb
LANGUAGE sql STABLE
RETURN jsonb_strip_nulls(jsonb_build_object(
    'upload_id', (sent).upload_id, 'source', (sent).source, 'manifest', (sent).manifest));

-- One object per file, with its origins, newest first. `key` is as in store.search_uploads. NULL
-- gives the files with rows from a decoder before `version` or with a late binary, and an upload
-- with the wanted labels.
CREATE OR REPLACE FUNCTION store.reloadable(key text, version integer, wanted jsonb)
RETURNS SETOF json
LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'trace_id', max(trace_id), 'sha256', sha256, 'decoder_version', min(decoder_version),
        'expired', bool_and(expired), 'size', max(size),
        'on_demand', (array_agg(on_demand ORDER BY trace_id DESC))[1],
        'origins', (SELECT jsonb_agg(store.origin(upload) ORDER BY finished_at DESC)
                    FROM store.upload WHERE upload.sha256 = trace.sha256 AND status <> 'rejected'))
    FROM store.trace
    WHERE sha256 IN (
        SELECT trace.sha256 FROM store.trace JOIN store.upload USING (trace_id)
        WHERE key IS NULL AND store.upload_matches(upload, wanted)
          AND (decoder_version < version OR trace_id IN (SELECT trace_id FROM store.late_binary))
        UNION ALL
        SELECT found ->> 'sha256' FROM json_array_elements(
            CASE WHEN key IS NOT NULL THEN store.search_uploads(key, '{}', NULL) END) AS found)
    GROUP BY sha256 ORDER BY max(trace_id)
$$;

-- A new decoder may write tables whose partitions `migrate` has yet to make for the trace's day.
-- Like store.prepare_days, it needs a transaction of its own.
CREATE OR REPLACE FUNCTION store.prepare_reload(hash text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '30s' AS $$
DECLARE
    incomplete date;
BEGIN
    SELECT day INTO incomplete FROM store.trace JOIN store.day ON day = store.day_of(trace_id)
    WHERE sha256 = hash AND NOT expired AND NOT store.day_is_ready(day);
    IF FOUND THEN
        CALL store.complete_day(incomplete);
    END IF;
END $$;
REVOKE ALL ON FUNCTION store.prepare_reload FROM PUBLIC;

-- A reload's first step. Gives the id to load under: the trace's own, emptied, or `spare_id` if
-- it has expired. NULL if the file was never loaded. The row's lock keeps out retention, new
-- symbols and a second reload; readers see the old rows until the commit.
CREATE OR REPLACE FUNCTION store.begin_reload(hash text, spare_id bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    this_id bigint;
    known_size bigint;
BEGIN
    LOOP
        SELECT trace_id INTO this_id FROM store.trace WHERE sha256 = hash AND NOT expired
        FOR NO KEY UPDATE;
        EXIT WHEN FOUND;
        SELECT size INTO known_size FROM store.upload WHERE sha256 = hash AND status <> 'rejected';
        IF NOT FOUND THEN
            RETURN NULL;
        END IF;
        INSERT INTO store.trace (trace_id, sha256, size) VALUES (spare_id, hash, known_size)
        ON CONFLICT (sha256) WHERE NOT expired DO NOTHING;
    END LOOP;
    CALL store.delete_rows(ARRAY[this_id], '{blocks,rows,rollup}');
    RETURN this_id;
END $$;

-- An older release loaded `perf stat record` as a trace without events. Read again, it is a result
-- file, which must leave its runs as a trace and join them as values.
CREATE OR REPLACE PROCEDURE store.rejoin_as_results(this_id bigint)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ids text[];
BEGIN
    IF store.holds_results(this_id) AND EXISTS (SELECT FROM store.run_trace WHERE trace_id = this_id) THEN
        LOCK TABLE store.upload IN SHARE ROW EXCLUSIVE MODE; -- as for a correction
        ids := ARRAY(SELECT upload_id FROM store.upload WHERE trace_id = this_id);
        CALL store.rebuild_runs(ids);
    END IF;
END $$;
REVOKE ALL ON PROCEDURE store.rejoin_as_results FROM PUBLIC;

-- A reload's last step. The file's expired traces hand over their uploads and runs, so that no
-- build keeps the old decoder's numbers.
CREATE OR REPLACE FUNCTION store.finish_reload(this_id bigint, summary jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    hash text := (SELECT sha256 FROM store.trace WHERE trace_id = this_id);
    replaced bigint[] := ARRAY(
        SELECT trace_id FROM store.trace
        WHERE trace_id IN (SELECT trace_id FROM store.upload WHERE sha256 = hash)
          AND trace_id <> this_id FOR UPDATE);
BEGIN
    CALL store.set_summary(this_id, summary);
    UPDATE store.upload SET trace_id = this_id WHERE trace_id = ANY (replaced);
    UPDATE store.run_trace SET trace_id = this_id WHERE trace_id = ANY (replaced);
    PERFORM store.drop_restored(replaced, 'infinity');
    CALL store.delete_rows(replaced, '{rollup}');
    DELETE FROM store.trace WHERE trace_id = ANY (replaced);
    CALL store.rejoin_as_results(this_id);
    RETURN summary || jsonb_build_object(
        'status', 'reloaded', 'trace_id', this_id, 'sha256', hash,
        'detail', (SELECT store.detail_of(trace) FROM store.trace WHERE trace_id = this_id));
END $$;

-- The rejected uploads that came from `topic`, oldest first. The other arguments narrow that.
-- The database is asked, not the dead-letter topic, since it also knows what became of each.
CREATE OR REPLACE FUNCTION store.dead_letters(
    topic text, id text, code text, wanted jsonb, age_ms numeric)
RETURNS SETOF jsonb
LANGUAGE sql STABLE AS $$
    SELECT store.origin(dead) || jsonb_strip_nulls(jsonb_build_object(
        'code', error_code, 'message', error_message, 'sha256', sha256, 'size', size,
        'labels', labels, 'uploaded_at', store.iso_time(uploaded_at),
        'finished_at', store.iso_time(finished_at), 'replayed_as', replayed_as,
        'dismissed_at', store.iso_time(dismissed_at), 'dismissed_by', dismissed_by,
        'dismissal_reason', dismissal_reason,
        'file_is_loaded', EXISTS (SELECT FROM store.trace WHERE sha256 = dead.sha256 AND NOT expired),
        'state', CASE
            WHEN store.outcome(dead.replayed_as) IS NOT NULL THEN 'replayed'
            WHEN EXISTS (SELECT FROM store.upload WHERE sha256 = dead.sha256 AND status <> 'rejected'
                         AND finished_at > dead.finished_at AND labels @> dead.labels
                         AND project = dead.project
                         AND coalesce(metrics, '[]') @> coalesce(dead.metrics, '[]')
                         -- Without a run label, equal results are another run.
                         AND (labels ? 'run' OR NOT store.holds_results(trace_id))) THEN 'resent'
            WHEN dismissed_at IS NOT NULL THEN 'dismissed'
            WHEN replayed_as IS NOT NULL THEN 'queued'
            ELSE 'open' END))
    FROM store.upload AS dead
    WHERE status = 'rejected' AND substring(source FROM '^(.*)/[0-9]+/[0-9]+$') = topic
      AND (id IS NULL OR upload_id = id) AND (code IS NULL OR error_code = code)
      AND store.upload_matches(dead, wanted)
      AND (age_ms = 0 OR extract(epoch FROM now() - finished_at) * 1000 <= age_ms)
    ORDER BY finished_at
$$;

CREATE OR REPLACE FUNCTION store.note_replay(id text, new_id text) RETURNS void
LANGUAGE sql SET lock_timeout = '60s' AS $$
    UPDATE store.upload
    SET replayed_as = new_id, dismissed_at = NULL, dismissed_by = NULL, dismissal_reason = NULL
    WHERE upload_id = id AND status = 'rejected'
$$;

CREATE OR REPLACE FUNCTION store.dismiss_letter(id text, who text, reason text) RETURNS void
LANGUAGE sql SET lock_timeout = '60s' AS $$
    UPDATE store.upload SET dismissed_at = now(), dismissed_by = who, dismissal_reason = reason
    WHERE upload_id = id AND status = 'rejected' AND dismissed_at IS NULL
$$;
