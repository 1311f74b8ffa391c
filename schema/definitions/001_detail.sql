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

-- So that psql does not show a bare count of 0. It is a notice, since warnings go to the server's log.
-- A view may go through all traces, and the expired ones are too many to tell of.
-- It returns 0, which a window function takes for its OFFSET.
CREATE OR REPLACE FUNCTION store.tell_of_absence(wanted bigint, relation text, if_expired boolean DEFAULT false)
RETURNS bigint
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    own store.trace;
BEGIN
    SELECT * INTO own FROM store.trace
    WHERE trace_id = wanted AND CASE WHEN expired THEN if_expired ELSE on_demand END
      AND restored_on IS NULL AND row_counts ? relation;
    IF NOT FOUND THEN
        RETURN 0;
    ELSIF relation <> ALL (store.lent_tables(wanted)) THEN
        RAISE NOTICE 'trace % %, so its rows of % are absent; run `%`', wanted,
            CASE WHEN own.expired THEN 'has expired' ELSE 'was loaded on demand' END,
            relation, store.restore_command(own);
    END IF;
    RETURN 0;
END $$;
