-- What the gate reads of waits, CPU frequency and load.
-- `place` is that of the run in `run_ids`, from 1.
-- OFFSET 0 keeps each trace an index lookup, however much history there is.
-- A gate asks many times, and planning costs more than reading, so those functions keep their plans.

-- Whether a trace's load gave this table rows. Starting a query on blocks takes longer than all
-- the rest of a look-up, even if there are none.
CREATE OR REPLACE FUNCTION store.was_given(trace bigint, relation text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM store.trace AS own WHERE trace_id = trace AND row_counts ? relation);
END $$;

-- With `is_pattern`, the name may have * and ?. A defined time is split while its events last.
CREATE OR REPLACE FUNCTION store.splits_of_trace(
    trace bigint, of_project text, wanted smallint, wanted_name text, is_pattern boolean)
RETURNS SETOF tracedock.wait_split
LANGUAGE plpgsql STABLE AS $$
DECLARE
    of_subject text := store.wait_subject_name(wanted);
    definition store.metric_definition;
    pattern text;
    is_stored boolean;
BEGIN
    IF of_subject = 'defined' THEN
        SELECT * INTO definition FROM store.metric_definition
        WHERE (project, name) = (of_project, wanted_name) AND is_current;
        wanted_name := store.defined_split_name(definition);
    END IF;
    pattern := CASE WHEN is_pattern THEN store.like_pattern(wanted_name) END;
    RETURN QUERY
    SELECT * FROM tracedock.wait_split
    WHERE trace_id = trace AND subject = of_subject AND (name = wanted_name OR name LIKE pattern);
    is_stored := FOUND;
    IF store.was_given(trace, 'wait_split_overflow') THEN
        RETURN QUERY
        SELECT * FROM tracedock.wait_split_overflow
        WHERE trace_id = trace AND subject = of_subject AND (name = wanted_name OR name LIKE pattern);
        is_stored := is_stored OR FOUND;
    END IF;
    IF NOT is_stored AND definition.definition_id IS NOT NULL THEN
        RETURN QUERY SELECT * FROM store.defined_split(trace, definition);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION store.causes_of_split(split tracedock.wait_split)
RETURNS SETOF tracedock.wait_cause
LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_stored boolean;
BEGIN
    RETURN QUERY
    SELECT * FROM tracedock.wait_cause WHERE (trace_id, split_id) = (split.trace_id, split.split_id);
    is_stored := FOUND;
    IF store.was_given(split.trace_id, 'wait_cause_overflow') THEN
        RETURN QUERY
        SELECT * FROM tracedock.wait_cause_overflow
        WHERE (trace_id, split_id) = (split.trace_id, split.split_id);
        is_stored := is_stored OR FOUND;
    END IF;
    IF NOT is_stored AND split.subject = 'defined' THEN
        RETURN QUERY
        SELECT cause.* FROM store.metric_definition AS definition,
                            store.defined_causes(split.trace_id, definition) AS cause
        WHERE definition_id = -split.split_id;
    END IF;
END $$;

-- A trace without the row `trace` has no slices or scheduler events, or an older release loaded it.
CREATE OR REPLACE FUNCTION store.splits_of_runs(
    run_ids bigint[], wanted smallint, wanted_name text, is_pattern boolean)
RETURNS TABLE (place bigint, model text, is_rolled_up boolean, has_scheduler boolean,
               process text, count numeric, dur numeric, running numeric,
               runnable numeric, io numeric, blocked numeric, sleeping numeric, gpu numeric,
               not_recorded numeric)
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT place, min(run.model),
           every(whole.count IS NOT NULL OR (trace.row_counts ?| '{slice,sched_slice}') IS NOT TRUE),
           bool_or(whole.count > 0),
           CASE WHEN min(s.process) = max(s.process) THEN min(s.process) END,
           sum(s.count), sum(s.dur), sum(s.running), sum(s.runnable), sum(s.io), sum(s.blocked),
           sum(s.sleeping), sum(s.gpu), sum(s.not_recorded)
    FROM unnest(run_ids) WITH ORDINALITY AS given (run_id, place)
    LEFT JOIN store.run USING (run_id) LEFT JOIN store.run_trace USING (run_id)
    LEFT JOIN store.trace USING (trace_id)
    LEFT JOIN LATERAL (SELECT count FROM tracedock.wait_split
                       WHERE trace_id = trace.trace_id AND subject = 'trace' OFFSET 0) AS whole ON true
    LEFT JOIN LATERAL store.splits_of_trace(
        trace.trace_id, run.project, wanted, wanted_name, is_pattern) AS s ON true
    GROUP BY place;
END $$;

CREATE OR REPLACE FUNCTION store.waits_of_runs(
    run_ids bigint[], wanted smallint, wanted_name text, is_pattern boolean)
RETURNS TABLE (place bigint, waker integer, process text, thread text, slice text, origin integer,
               origin_process text, origin_thread text, origin_slice text, dur bigint)
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT place, store.waker_number(c.waker), c.process, c.thread, c.slice,
           store.waker_number(c.origin), c.origin_process, c.origin_thread, c.origin_slice, c.dur
    FROM unnest(run_ids) WITH ORDINALITY AS given (run_id, place)
    JOIN store.run USING (run_id) JOIN store.run_trace part USING (run_id),
    LATERAL store.splits_of_trace(part.trace_id, run.project, wanted, wanted_name, is_pattern) AS s,
    LATERAL store.causes_of_split(s) AS c;
END $$;

CREATE OR REPLACE FUNCTION store.cpus_of_runs(run_ids bigint[])
RETURNS TABLE (place bigint, cpu smallint, dur numeric, khz double precision)
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT place, cpu, sum(dur), sum(khz * dur) / sum(dur)
    FROM unnest(run_ids) WITH ORDINALITY AS given (run_id, place)
    JOIN store.run_trace part USING (run_id),
    LATERAL (SELECT * FROM store.cpu_speed WHERE trace_id = part.trace_id OFFSET 0) AS speed
    GROUP BY place, cpu;
END $$;

-- All runs are measured alike: by the scheduler's events if any has them, or else by a profile.
CREATE OR REPLACE FUNCTION store.loads_of_runs(run_ids bigint[])
RETURNS TABLE (place bigint, process text, cpu_time double precision, span numeric)
LANGUAGE sql STABLE SET jit = off AS $$
    WITH load AS (
        SELECT run_id, rank, substr(name, length(prefix) + 1) AS process, value
        FROM store.metrics_of_runs(run_ids, '{}',
                                   '{cpu\\_time/%, period/cpu-clock/%, period/task-clock/%}')
        JOIN unnest('{cpu_time/, period/cpu-clock/, period/task-clock/}'::text[])
            WITH ORDINALITY AS source (prefix, rank) ON starts_with(name, prefix)),
    run AS MATERIALIZED (
        SELECT run_id, place, sum(end_ts::numeric - start_ts) AS span
        FROM unnest(run_ids) WITH ORDINALITY AS given (run_id, place)
        JOIN store.run_trace USING (run_id) JOIN store.trace USING (trace_id) GROUP BY 1, 2)
    SELECT place, process, value, span FROM load JOIN run USING (run_id)
    WHERE rank = (SELECT min(rank) FROM load) AND span > 0
$$;
