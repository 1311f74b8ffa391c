-- A trace's longest frames and slices, each with the states of its thread. For the trace's page,
-- which cannot wait for a large trace to be unpacked.

DO $$
BEGIN
    CREATE TYPE store.span AS (
        is_frame boolean, name text, ts bigint, dur bigint, itid bigint,
        thread_end bigint, -- before the end, for a frame that then waits for the GPU; NULL if unknown
        is_late boolean);
EXCEPTION WHEN duplicate_object THEN
    NULL;
END $$;

-- Of those that ended, on a thread of their own. A block's rows are ordered by the magnitude of
-- dur, so a floor rules out most groups unread. It is lowered until enough slices reach it.
CREATE OR REPLACE FUNCTION store.longest_slices(trace bigint, wanted integer) RETURNS store.span[]
LANGUAGE plpgsql STABLE SET jit = off AS $$
DECLARE
    query text := format($query$
        SELECT ARRAY(SELECT (false, name, ts, dur, itid, ts + dur, NULL)::store.span
                     FROM (%s AND coalesce(base_dur + (1::bigint << width_dur) > $2, true)) AS slice
                     WHERE dur >= $2 AND itid IS NOT NULL AND store.category_name(category) <> 'async'
                     ORDER BY dur DESC, ts, depth LIMIT $3)$query$,
        store.own_rows('slice', 'store.slice WHERE trace_id = $1'));
    is_large boolean := (SELECT (row_counts ->> 'slice')::bigint > 10000 FROM store.trace AS own
                         WHERE trace_id = trace);
    least_dur bigint;
    longest store.span[];
BEGIN
    -- From 2^28 down, these are the magnitudes of store/pack.c.
    FOREACH least_dur IN ARRAY
        CASE WHEN is_large THEN ARRAY[1::bigint << 32, 1 << 28, 1 << 24, 1 << 20, 1 << 17, 1] ELSE '{1}' END
    LOOP
        EXECUTE query INTO longest USING trace, least_dur, wanted;
        EXIT WHEN cardinality(longest) = wanted;
    END LOOP;
    RETURN longest;
END $$;

-- A render frame's thread is done when the marker that began the frame ends.
CREATE OR REPLACE FUNCTION store.longest_frames(trace bigint, wanted integer) RETURNS store.span[]
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    IF NOT (SELECT row_counts ? 'frame' FROM store.trace AS own WHERE trace_id = trace) THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(
        SELECT (true, kind, ts, dur, itid, CASE WHEN gpu_dur IS NULL THEN ts + dur ELSE (
                    SELECT marker.ts + max(marker.dur)
                    FROM tracedock.slice_window(trace, frame.ts, frame.ts + 1) AS marker
                    WHERE (marker.ts, marker.itid, marker.category) = (frame.ts, frame.itid, 'marker')
                      AND marker.dur <= frame.dur GROUP BY marker.ts) END, jank)::store.span
        FROM (SELECT * FROM tracedock.frame WHERE trace_id = trace AND dur > 0
              ORDER BY dur DESC, ts LIMIT wanted) AS frame);
END $$;

-- What it costs to read the thread states of a range, in context switches: those in the range, where
-- a block is taken to last until the next, and 100 for each block that a long wait makes overlap it.
CREATE OR REPLACE FUNCTION store.cost_of_states(trace bigint, from_ts bigint, to_ts bigint)
RETURNS TABLE (cost double precision)
LANGUAGE sql STABLE AS $$
    SELECT coalesce(sum(row_count * (least(next_ts, to_ts) - greatest(min_ts, from_ts))::double precision
                        / (next_ts - min_ts)), 0)
           + 100 * (SELECT count(*) FROM store.thread_state
                    WHERE trace_id = trace AND min_ts < to_ts AND max_end >= from_ts)
    FROM (SELECT row_count, min_ts, greatest(min_ts + 1, lead(min_ts, 1, (
              SELECT end_ts FROM store.trace AS own WHERE trace_id = trace)) OVER (ORDER BY min_ts)) AS next_ts
          FROM store.sched_slice WHERE trace_id = trace) AS block
    WHERE min_ts < to_ts AND next_ts > from_ts
$$;

-- A split reads the states of all threads during its span. So the spans are split, cheapest first,
-- while their costs stay within `budget`. The parts are NULL for the others.
CREATE OR REPLACE FUNCTION store.longest_spans(trace bigint, wanted integer, budget integer)
RETURNS TABLE (is_frame boolean, name text, ts bigint, dur bigint, is_late boolean,
               process text, thread text, tid integer, running bigint, runnable bigint, io bigint,
               blocked bigint, sleeping bigint, gpu bigint)
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
DECLARE
    spans store.span[] := store.longest_frames(trace, wanted) || store.longest_slices(trace, wanted);
BEGIN
    RETURN QUERY
    WITH span AS MATERIALIZED (
        SELECT span.*, sum(cost) OVER (ORDER BY cost, ordinality) <= budget AS is_split
        FROM unnest(spans) WITH ORDINALITY AS span, store.cost_of_states(trace, ts, ts + dur))
    SELECT is_frame, span.name, ts, span.dur, is_late, owner.*, parts.*
    FROM span
    LEFT JOIN LATERAL (
        SELECT process.name, thread.name, thread.tid FROM tracedock.thread
        LEFT JOIN tracedock.process ON (process.trace_id, process.ipid) = (trace, thread.ipid)
        WHERE thread.trace_id = trace AND thread.itid = span.itid OFFSET 0) AS owner ON true
    LEFT JOIN LATERAL (
        SELECT coalesce(sum(state.dur) FILTER (WHERE part = 'running'), 0)::bigint,
               coalesce(sum(state.dur) FILTER (WHERE part = 'runnable'), 0)::bigint,
               coalesce(sum(state.dur) FILTER (WHERE part = 'io'), 0)::bigint,
               coalesce(sum(state.dur) FILTER (WHERE part = 'blocked'), 0)::bigint,
               coalesce(sum(state.dur) FILTER (WHERE part = 'sleeping'), 0)::bigint,
               coalesce(span.ts + span.dur - thread_end, 0)
        FROM store.states_within(trace, itid, int8range(ts, coalesce(thread_end, ts))) AS state
        HAVING is_split OFFSET 0) AS parts ON true
    ORDER BY ordinality;
END $$;
