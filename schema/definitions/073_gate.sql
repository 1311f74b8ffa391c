-- What `tracedock gate` asks about runs.
-- It asks for each scenario and model, so the functions that it calls for every run keep their plans.

-- Why a run's numbers cannot be trusted, or NULL. Lost log lines change no metric.
CREATE OR REPLACE FUNCTION store.run_fault(run store.run, max_lost_share double precision)
RETURNS text
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (
        SELECT CASE
            WHEN EXISTS (SELECT FROM store.quarantine q WHERE q.device = run.device
                         AND run.run_at >= since AND run.run_at < coalesce(until, 'infinity'))
                THEN 'its device is quarantined'
            WHEN bool_or(unfinished) THEN 'its recording is unfinished'
            WHEN sum((t.quality ->> 'absurd_periods')::bigint) > 0
                THEN 'its profile has a sample with an absurd period'
            WHEN sum(lost) > max_lost_share * (sum(lost) + sum(events))
                THEN format('it lost %s%% of its events',
                            round(100 * sum(lost) / (sum(lost) + sum(events)), 1))
            ELSE store.run_flaw(run) END
        FROM store.run_trace part JOIN store.trace t USING (trace_id),
        LATERAL (SELECT coalesce(sum(count), 0) AS lost FROM store.quality
                 WHERE trace_id = t.trace_id AND kind = 'lost_events'
                   AND subject NOT IN ('hilog', 'hisysevent')) AS loss
        WHERE part.run_id = run.run_id);
END $$;

-- How a run was recorded: a sorted line for each recorder, and for each of its settings.
CREATE OR REPLACE FUNCTION store.run_config(run store.run) RETURNS text
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (
        SELECT coalesce(string_agg(DISTINCT line, E'\n' ORDER BY line), '')
        FROM store.run_trace part JOIN store.recording_config USING (trace_id),
        LATERAL (SELECT source UNION ALL
                 SELECT source || ' ' || setting FROM string_to_table(comparable, '; ') AS setting)
            AS lines (line)
        WHERE part.run_id = run.run_id);
END $$;

-- The parts of a run's cost that can explain a change, each summed over the traces of its run.
CALL store.declare_view('store.cost', $$
SELECT trace_id, 'function' AS kind, event AS measure, process, library, function AS name,
       self_period::double precision AS value
FROM store.any_profile_function WHERE self_period > 0
UNION ALL
SELECT trace_id, 'library', event, process, NULL, library, self_period
FROM store.any_profile_library WHERE self_period > 0
UNION ALL
SELECT trace_id, 'thread', event, process, NULL, thread, period FROM store.any_profile_thread
UNION ALL
SELECT trace_id, kind, measure, NULL, NULL, substr(name, length(prefix) + 1), value
FROM (TABLE tracedock.metric UNION ALL TABLE store.counted_overflow) AS metric
JOIN (VALUES ('thread', 'cpu_time', 'thread_cpu_time/'), ('slice', 'slice_self', 'slice_self/'))
    AS family (kind, measure, prefix) ON starts_with(name, prefix)
UNION ALL
SELECT trace_id, 'allocation_site', measure, process, library, function, value
FROM tracedock.allocation_site,
LATERAL (VALUES ('allocated_bytes', allocated_bytes), ('live_bytes', live_bytes)) AS v (measure, value)
WHERE kind IN ('malloc', 'mmap')
$$);

-- For each kind and measure, the parts whose weighted mean per run changed most. `runs` is
-- [{run_id, role, weight}]. A run without any part of a measure did not record it, and is left out.
CREATE OR REPLACE FUNCTION store.largest_changes(runs jsonb, at_most integer)
RETURNS TABLE (kind text, measure text, parts json)
LANGUAGE sql STABLE SET jit = off AS $$
    -- Work that moves between types of core explains nothing. These events are kept only where
    -- a trace has them without their sum, as those of an older decoder do.
    WITH per_core AS (
        SELECT name FROM jsonb_to_recordset(runs) AS run (run_id bigint)
        JOIN store.run_trace USING (run_id) JOIN store.perf_event USING (trace_id)
        GROUP BY name HAVING every(combined_name IS NOT NULL)),
    cost AS (
        SELECT run.*, cost.*
        FROM jsonb_to_recordset(runs) AS run (run_id bigint, role integer, weight double precision)
        JOIN store.run_trace part USING (run_id),
        LATERAL (SELECT * FROM store.cost WHERE trace_id = part.trace_id
                 AND measure <> ALL (ARRAY(TABLE per_core)) OFFSET 0) AS cost),
    recorded AS (
        SELECT kind, measure, sum(weight) FILTER (WHERE role = 0) AS before,
               sum(weight) FILTER (WHERE role = 1) AS after
        FROM (SELECT DISTINCT kind, measure, run_id, role, weight FROM cost) AS run GROUP BY 1, 2),
    part AS (
        SELECT kind, measure, name, library, process,
               coalesce(sum(value * weight) FILTER (WHERE role = 0) / before, 0) AS baseline,
               coalesce(sum(value * weight) FILTER (WHERE role = 1) / after, 0) AS candidate
        FROM cost JOIN recorded USING (kind, measure) WHERE before > 0 AND after > 0
        GROUP BY kind, measure, name, library, process, before, after),
    ranked AS (
        SELECT *, row_number() OVER (PARTITION BY kind, measure
                                     ORDER BY abs(candidate - baseline) DESC, candidate DESC, name)
                  AS place
        FROM part WHERE abs(candidate - baseline) > 1e-9 * baseline)
    SELECT kind, measure,
           json_agg(json_strip_nulls(json_build_object(
               'name', name, 'library', library, 'process', process, 'baseline', baseline,
               'candidate', candidate, 'change', candidate - baseline)) ORDER BY place)
    FROM ranked WHERE place <= at_most GROUP BY 1, 2
    ORDER BY array_position('{function,library,thread,slice,allocation_site}', kind),
             measure !~ 'cycles|clock|cpu_time', measure
$$;
