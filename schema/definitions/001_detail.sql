-- Whether a trace's events are in the database. 076_detail.sql leaves them out and brings them back.

-- kept, restored, on-demand or expired. A result file has no events to leave out.
CREATE OR REPLACE FUNCTION store.detail_of(trace store.trace) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN (trace).restored_on IS NOT NULL THEN 'restored'
            WHEN (trace).expired THEN 'expired'
            WHEN (trace).on_demand AND NOT (trace).row_counts ? 'result' THEN 'on-demand'
            ELSE 'kept' END;

-- NULL while the events are there. The flag is spelled out to beat TRACEDOCK_DETAIL.
CREATE OR REPLACE FUNCTION store.restore_command(trace store.trace) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN store.detail_of(trace) IN ('on-demand', 'expired')
            THEN 'tracedock reload ' || (trace).trace_id::text || ' --detail keep' END;

-- For a view that has found no rows of a trace, so that psql does not show a bare count of 0. Expired
-- traces are too many to tell of. It is a notice, since warnings go to the server's log.
CREATE OR REPLACE FUNCTION store.tell_of_absence(wanted bigint, relation text) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    command text := (SELECT store.restore_command(trace) FROM store.trace
                     WHERE trace_id = wanted AND on_demand AND NOT expired AND row_counts ? relation);
BEGIN
    IF command IS NOT NULL THEN
        RAISE NOTICE 'trace % was loaded on demand, so its rows of % are absent; run `%`',
            wanted, relation, command;
    END IF;
END $$;
