-- Whether a run's traces are all there, and all its own.

-- The uploads of a run's traces under its project, build and scenario.
CREATE OR REPLACE FUNCTION store.uploads_of(run store.run) RETURNS SETOF store.upload
LANGUAGE sql STABLE AS $$
    SELECT upload.* FROM store.run_trace JOIN store.upload USING (sha256)
    WHERE run_id = (run).run_id AND status <> 'rejected' AND project = (run).project
      AND labels ->> 'build' IS NOT DISTINCT FROM (run).build
      AND labels ->> 'scenario' IS NOT DISTINCT FROM (run).scenario
$$;

-- What several uploads of one file say together: the first to give a label decides it.
CREATE OR REPLACE FUNCTION store.merged_labels(oldest_first jsonb[]) RETURNS jsonb
LANGUAGE sql IMMUTABLE
RETURN (SELECT coalesce(jsonb_object_agg(key, value ORDER BY place DESC), '{}')
        FROM unnest(oldest_first) WITH ORDINALITY AS sent (labels, place), jsonb_each(labels));

-- Why the sum of a run's traces is not one whole execution of a test, or NULL. Format 1 joined
-- the traces of several devices that used one run label, and such runs are still stored.
CREATE OR REPLACE FUNCTION store.run_flaw(run store.run) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    traces bigint;
    of_values text := store.value_flaw(run.run_id);
BEGIN
    IF of_values IS NOT NULL OR (run.label IS NULL AND run.parts IS NULL) THEN
        RETURN of_values;
    END IF;
    SELECT count(*) INTO traces FROM store.run_part WHERE run_id = run.run_id;
    IF traces < run.parts THEN
        RETURN format('it is incomplete: %s of its %s parts are loaded', traces, run.parts);
    ELSIF traces > run.parts THEN
        RETURN format('it has %s traces, but was sent with --parts %s', traces, run.parts);
    ELSIF traces < 2 THEN
        RETURN NULL;
    END IF;
    RETURN (
        SELECT CASE
            WHEN count(DISTINCT model) > 1 THEN
                format('its uploads disagree on the model (%s)', string_agg(DISTINCT model, ', '))
            WHEN count(DISTINCT device) > 1 THEN
                format('its uploads disagree on the device (%s)', string_agg(DISTINCT device, ', '))
            WHEN bool_or((model IS NULL OR device IS NULL) AND EXISTS (
                SELECT FROM store.runs_open_to(run.project, labels) AS other
                WHERE other.run_id <> run.run_id)) THEN
                'one of its traces could be from another device that used this run label'
            END || '; see `tracedock relabel`'
        FROM (SELECT store.merged_labels(array_agg(labels ORDER BY finished_at)) AS labels
              FROM store.uploads_of(run) GROUP BY sha256) AS file,
        LATERAL (SELECT labels ->> 'model' AS model, labels ->> 'device' AS device) AS named);
END $$;

-- What a run is compared with its peers by. The files of a split recording are one recording.
-- Nothing inside a file says that it is a part, so that goes by what hiprofiler does: it names
-- the parts NAME_DATE_TIME_N, and starts the next at 200 MiB or more.
CREATE OR REPLACE FUNCTION store.run_extent(run store.run)
RETURNS TABLE (traces bigint, recordings bigint, duration double precision)
LANGUAGE sql STABLE AS $$
    SELECT count(*),
           count(*) - count(*) FILTER (WHERE format = 'htrace' AND is_followed AND (
               size >= 200 * 2 ^ 20 OR EXISTS (
                   SELECT FROM store.upload WHERE sha256 = part.sha256
                   AND source ~ '_[0-9]{8}_?[0-9]{6}_[0-9]+\.[^/]*$'))),
           coalesce(sum(end_ts::double precision - start_ts) FILTER (WHERE format = 'htrace'), 0)
    FROM (SELECT trace.*, end_ts < max(end_ts) OVER (PARTITION BY format) AS is_followed
          FROM store.run_trace JOIN store.trace USING (trace_id)
          WHERE run_id = (run).run_id) AS part
$$;
