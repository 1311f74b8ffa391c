-- What the dashboards in deploy/grafana ask. An empty branch, scenario or model stands for the runs
-- that name none. Runs are found by an index first, and OFFSET 0 then keeps each run's roll-ups an
-- index lookup, so that no plan grows with history.
--
-- The released forms of these functions, in the next file, pass NULL for the project. That reads the
-- project `default`, and counts a run as complete whatever its peers have.

-- Grafana quotes no variable in a way that is both safe and exact, but it can percent-encode one.
CREATE OR REPLACE FUNCTION tracedock.from_url(encoded text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT convert_from(coalesce(string_agg(
                   coalesce(decode(part[1], 'hex'), convert_to(part[2], 'UTF8')), '' ORDER BY place),
                   ''), 'UTF8')
        FROM regexp_matches(encoded, '%([0-9A-Fa-f]{2})|(.)', 'g')
             WITH ORDINALITY AS found (part, place));
COMMENT ON FUNCTION tracedock.from_url(text) IS
    'Undoes percent-encoding. In Grafana: from_url(''${variable:percentencode}'').';

-- The fleet.

CREATE OR REPLACE FUNCTION tracedock.fleet_runs(
    of_project text, of_branch text, of_scenario text, from_at timestamptz, to_at timestamptz)
RETURNS SETOF tracedock.run
LANGUAGE sql STABLE AS $$
    SELECT * FROM tracedock.branch_runs(coalesce(of_project, 'default'), of_branch, from_at, to_at)
    WHERE coalesce(scenario, '') = of_scenario
$$;
COMMENT ON FUNCTION tracedock.fleet_runs(text, text, text, timestamptz, timestamptz) IS
    'The runs of a project, branch and scenario in a time range.';

CREATE OR REPLACE FUNCTION tracedock.fleet_metrics(
    of_project text, of_branch text, of_scenario text, from_at timestamptz, to_at timestamptz)
RETURNS TABLE (name text)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT name FROM (
        SELECT name, NULL::double precision AS worsening
        FROM (SELECT run_id
              FROM tracedock.fleet_runs(of_project, of_branch, of_scenario, from_at, to_at)
              ORDER BY run_at DESC LIMIT 20) AS newest,
        LATERAL (SELECT name FROM tracedock.run_metric WHERE run_id = newest.run_id OFFSET 0) AS m
        UNION ALL
        SELECT metric, CASE verdict WHEN 'regression' THEN abs(change_percent) END
        FROM tracedock.change_point
        WHERE run_at BETWEEN from_at AND to_at AND project = coalesce(of_project, 'default')
          AND branch = of_branch AND scenario = of_scenario
    ) AS named
    GROUP BY name ORDER BY max(worsening) DESC NULLS LAST, name
$$;
COMMENT ON FUNCTION tracedock.fleet_metrics(text, text, text, timestamptz, timestamptz) IS
    'The metrics of the newest 20 of fleet_runs, and any with a change point; worst regression first.';

-- Whether a run has the traces that it promised or, if it promised none, as many as its peers.
-- As in the gate, `usual` is the most that two of them have, so that one stray trace spoils one run.
-- A run of results alone needs none.
CREATE OR REPLACE FUNCTION store.has_its_traces(
    of_project text, parts integer, traces bigint, usual bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN traces = coalesce(parts, CASE WHEN of_project IS NOT NULL AND traces > 0 THEN usual END, traces);

-- A metric of each complete run among fleet_runs. A run's peers are those of its build and model.
CREATE OR REPLACE FUNCTION store.fleet_values(
    of_project text, of_branch text, of_scenario text, of_model text, of_metric text,
    from_at timestamptz, to_at timestamptz)
RETURNS TABLE (run_at timestamptz, build text, commit text, model text, device text, unit text,
               value double precision)
LANGUAGE sql STABLE AS $$
    WITH counted AS (
        SELECT *, count(*) OVER (PARTITION BY build, model, traces) AS alike
        FROM tracedock.fleet_runs(of_project, of_branch, of_scenario, from_at, to_at) AS run,
        LATERAL (SELECT count(*) AS traces FROM store.run_part WHERE run_id = run.run_id) AS loaded
        WHERE build IS NOT NULL AND (of_model IS NULL OR coalesce(model, '') = of_model))
    SELECT run_at, build, commit, coalesce(model, ''), device, unit, value
    FROM (SELECT *, coalesce(max(traces) FILTER (WHERE alike > 1) OVER peers,
                             max(traces) OVER peers) AS usual
          FROM counted WINDOW peers AS (PARTITION BY build, model)) AS run,
    LATERAL (SELECT * FROM store.run_metric_named(run.run_id, traces > 1, of_metric) OFFSET 0) AS m
    WHERE store.has_its_traces(of_project, parts, traces, usual)
$$;

CREATE OR REPLACE FUNCTION tracedock.fleet_series(
    of_project text, of_branch text, of_scenario text, of_metric text, from_at timestamptz,
    to_at timestamptz)
RETURNS TABLE (run_at timestamptz, build text, model text, unit text, runs bigint,
               median double precision, lowest double precision, highest double precision)
LANGUAGE sql STABLE SET jit = off AS $$
    WITH point AS (
        SELECT build, model, min(commit) AS commit, min(run_at) AS at, min(unit) AS unit,
               count(*) AS runs, percentile_cont(0.5) WITHIN GROUP (ORDER BY value) AS median,
               min(value) AS lowest, max(value) AS highest
        FROM store.fleet_values(of_project, of_branch, of_scenario, NULL, of_metric, from_at, to_at)
             AS run
        WHERE NOT EXISTS (
            SELECT FROM tracedock.quarantine q WHERE q.device = run.device
            AND run.run_at >= since AND run.run_at < coalesce(until, 'infinity'))
        GROUP BY 1, 2),
    placed AS MATERIALIZED (
        SELECT model, build, placed_at
        FROM (SELECT model, array_agg(build) AS builds, array_agg(commit) AS commits,
                     array_agg(at) AS ats FROM point GROUP BY model) AS listed,
        store.place_builds(coalesce(of_project, 'default'), builds, commits, ats, from_at))
    SELECT placed_at, build, model, unit, runs, median, lowest, highest
    FROM point FULL JOIN placed USING (build, model) -- never a nested loop, whatever the estimates
    ORDER BY build, model
$$;
COMMENT ON FUNCTION tracedock.fleet_series(text, text, text, text, timestamptz, timestamptz) IS
    'A metric by build and model, without incomplete runs and those of quarantined devices. A build is '
    'dated by its first run or, if that came late, between its neighbours in history.';

CREATE OR REPLACE FUNCTION tracedock.device_series(
    of_project text, of_branch text, of_scenario text, of_model text, of_metric text,
    from_at timestamptz, to_at timestamptz)
RETURNS TABLE (run_at timestamptz, build text, device text, unit text, median double precision)
LANGUAGE sql STABLE SET jit = off AS $$
    WITH point AS (
        SELECT build, device, min(commit) AS commit, min(run_at) AS at, min(unit) AS unit,
               percentile_cont(0.5) WITHIN GROUP (ORDER BY value) AS median
        FROM store.fleet_values(of_project, of_branch, of_scenario, of_model, of_metric, from_at,
                                to_at)
        WHERE device IS NOT NULL AND of_model IS NOT NULL GROUP BY 1, 2),
    placed AS MATERIALIZED (
        SELECT build, placed_at
        FROM (SELECT array_agg(build) AS builds, array_agg(commit) AS commits, array_agg(at) AS ats
              FROM (SELECT build, min(commit) AS commit, min(at) AS at FROM point GROUP BY build)
                   AS measured) AS listed,
        store.place_builds(coalesce(of_project, 'default'), builds, commits, ats, from_at))
    SELECT placed_at, build, device, unit, median FROM point FULL JOIN placed USING (build)
    ORDER BY build, device
$$;
COMMENT ON FUNCTION tracedock.device_series(text, text, text, text, text, timestamptz, timestamptz) IS
    'A metric by build and device of one model, quarantined or not, dated as in fleet_series.';

-- Build against build.

CREATE OR REPLACE FUNCTION tracedock.compared_runs(
    of_project text, baseline text, candidate text, of_scenario text, of_model text)
RETURNS TABLE (run_id bigint, is_candidate boolean)
LANGUAGE sql STABLE ROWS 10 SET jit = off AS $$
    WITH counted AS (
        SELECT run, is_candidate, traces, count(*) OVER (PARTITION BY traces) AS alike
        FROM (VALUES (baseline, false), (candidate, true)) AS side (build, is_candidate)
        JOIN store.run USING (build),
        LATERAL (SELECT count(*) AS traces FROM store.run_part WHERE run_id = run.run_id) AS loaded
        WHERE project = coalesce(of_project, 'default')
          AND coalesce(scenario, '') = of_scenario AND coalesce(model, '') = of_model),
    peers AS (
        SELECT coalesce(max(traces) FILTER (WHERE alike > 1), max(traces)) AS usual FROM counted)
    SELECT (run).run_id, side.is_candidate
    FROM (VALUES (false), (true)) AS side (is_candidate), LATERAL (
        SELECT run FROM (
            SELECT run FROM counted, peers
            WHERE is_candidate = side.is_candidate
              AND store.has_its_traces(of_project, (run).parts, traces, usual)
            ORDER BY (run).run_at DESC, (run).run_id OFFSET 0) AS newest
        WHERE store.run_fault(run, 0.01) IS NULL LIMIT 20) AS sound
$$;
COMMENT ON FUNCTION tracedock.compared_runs(text, text, text, text, text) IS
    'The newest 20 runs of each build on one scenario and model, without those that are incomplete or '
    'unfinished, lost over 1% of their events, have an absurd period or ran on a quarantined device.';

CREATE OR REPLACE FUNCTION tracedock.compare_metrics(
    of_project text, baseline_build text, candidate_build text, of_scenario text, of_model text)
RETURNS TABLE (name text, unit text, baseline double precision, candidate double precision,
               change_percent double precision, baseline_runs bigint, candidate_runs bigint)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT name, unit, before, after, 100 * (after - before) / nullif(abs(before), 0), befores, afters
    FROM (
        SELECT name, unit,
               percentile_cont(0.5) WITHIN GROUP (ORDER BY value) FILTER (WHERE NOT is_candidate),
               percentile_cont(0.5) WITHIN GROUP (ORDER BY value) FILTER (WHERE is_candidate),
               count(*) FILTER (WHERE NOT is_candidate), count(*) FILTER (WHERE is_candidate)
        FROM tracedock.compared_runs(of_project, baseline_build, candidate_build, of_scenario,
                                     of_model) AS run,
        LATERAL (SELECT * FROM tracedock.run_metric WHERE run_id = run.run_id OFFSET 0) AS m
        GROUP BY name, unit) AS level (name, unit, before, after, befores, afters)
$$;
COMMENT ON FUNCTION tracedock.compare_metrics(text, text, text, text, text) IS
    'Each metric''s median over compared_runs; NULL for a side that lacks it.';

CREATE OR REPLACE FUNCTION tracedock.compare_costs(
    of_project text, baseline_build text, candidate_build text, of_scenario text, of_model text)
RETURNS TABLE (kind text, measure text, name text, library text, process text,
               baseline double precision, candidate double precision, change double precision)
LANGUAGE sql STABLE AS $$
    SELECT kind, measure, part.*
    FROM store.largest_changes((
        SELECT jsonb_agg(jsonb_build_object('run_id', run_id, 'role', is_candidate::integer,
                                            'weight', 1))
        FROM tracedock.compared_runs(of_project, baseline_build, candidate_build, of_scenario,
                                     of_model)), 50),
    json_to_recordset(parts) AS part (name text, library text, process text,
        baseline double precision, candidate double precision, change double precision)
$$;
COMMENT ON FUNCTION tracedock.compare_costs(text, text, text, text, text) IS
    'Of each kind (function, library, thread, slice, allocation_site) and measure, the 50 parts '
    'whose mean over compared_runs changed most.';

-- Flame graphs.

-- Sorting by path puts a node after its parent and before its parent's next child. `weights` and
-- `right_weights` say what each of `traces` counts for on either side.
CREATE OR REPLACE FUNCTION store.flame_rows(traces bigint[], weights double precision[],
                                            right_weights double precision[], of_event text)
RETURNS TABLE (level bigint, label text, value double precision, self double precision,
               "valueRight" double precision, "selfRight" double precision)
LANGUAGE sql STABLE SET jit = off AS $$
    WITH leaf AS (
        SELECT ARRAY['total', process] || stack AS path,
               sum(period * weight) AS on_left, sum(period * right_weight) AS on_right
        FROM unnest(traces, weights, right_weights) AS t (id, weight, right_weight),
        LATERAL (SELECT * FROM tracedock.profile_stack
                 WHERE trace_id = t.id AND event = of_event OFFSET 0) AS profile
        GROUP BY 1),
    step AS (
        SELECT path[:depth] COLLATE "C" AS node, (depth = cardinality(path))::integer AS is_leaf,
               on_left, on_right
        FROM leaf, generate_series(1, cardinality(path)) AS depth)
    SELECT cardinality(node) - 1, node[cardinality(node)], sum(on_left), sum(on_left * is_leaf),
           sum(on_right), sum(on_right * is_leaf)
    FROM step GROUP BY node ORDER BY step.node
$$;

CREATE OR REPLACE FUNCTION tracedock.flame_graph(trace bigint, of_event text)
RETURNS TABLE (level bigint, label text, value double precision, self double precision)
LANGUAGE sql STABLE AS $$
    SELECT level, label, value, self FROM store.flame_rows(ARRAY[trace], '{1}', '{0}', of_event)
$$;
COMMENT ON FUNCTION tracedock.flame_graph(bigint, text) IS
    'One event of a trace as Grafana''s flame graph takes it: depth first, under total and process.';

CREATE OR REPLACE FUNCTION tracedock.flame_graph_diff(
    of_project text, baseline text, candidate text, of_scenario text, of_model text, of_event text)
RETURNS TABLE (level bigint, label text, value double precision, self double precision,
               "valueRight" double precision, "selfRight" double precision)
LANGUAGE sql STABLE SET jit = off AS $$
    WITH part AS (
        SELECT run_id, is_candidate, trace_id
        FROM tracedock.compared_runs(of_project, baseline, candidate, of_scenario, of_model) AS run,
        LATERAL (SELECT DISTINCT trace_id
                 FROM tracedock.run_trace JOIN tracedock.profile_process USING (trace_id)
                 WHERE run_id = run.run_id AND event = of_event) AS profiled),
    side AS (
        SELECT is_candidate, 1::double precision / count(DISTINCT run_id) AS weight
        FROM part GROUP BY 1)
    SELECT flame.* FROM (
        SELECT array_agg(trace_id) AS traces,
               array_agg(weight * (NOT is_candidate)::integer) AS weights,
               array_agg(weight * is_candidate::integer) AS right_weights
        FROM part JOIN side USING (is_candidate)
        HAVING count(DISTINCT is_candidate) = 2) AS both_sides,
    store.flame_rows(traces, weights, right_weights, of_event) AS flame
$$;
COMMENT ON FUNCTION tracedock.flame_graph_diff(text, text, text, text, text, text) IS
    'As flame_graph, with the mean per run of compared_runs: the baseline left, the candidate right. '
    'Empty unless both recorded the event.';

-- One trace. Grafana's axes show dates, so a trace is drawn as if it began at midnight on
-- 2000-01-01 UTC: the axis then reads as time since its start, and zooming picks a window.

CREATE OR REPLACE FUNCTION tracedock.chosen_trace(choice text) RETURNS bigint
LANGUAGE sql STABLE
RETURN CASE WHEN trim(choice) = '' THEN (SELECT max(trace_id) FROM store.trace)
            WHEN trim(choice) ~ '^[0-9]{1,18}$' THEN trim(choice)::bigint END;
COMMENT ON FUNCTION tracedock.chosen_trace(text) IS
    'A typed trace id; the newest if empty, NULL if no id.';

CREATE OR REPLACE FUNCTION tracedock.axis_ms(since_start bigint) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 946684800000 + since_start::double precision / 1e6;
COMMENT ON FUNCTION tracedock.axis_ms(bigint) IS
    'Where ns since a trace''s start lie on the trace dashboard''s axis, in Unix milliseconds.';

CREATE OR REPLACE FUNCTION tracedock.axis_range(trace bigint, from_ms bigint, to_ms bigint)
RETURNS TABLE (trace_id bigint, start_ts bigint, from_ts bigint, to_ts bigint, step bigint)
LANGUAGE sql STABLE ROWS 1 SET jit = off AS $$
    SELECT trace_id, start_ts, low, high, greatest(ceil((high - low) / 200e6), 1) * 1e6
    FROM store.trace AS t, LATERAL (
        SELECT start_ts + greatest(from_ms - tracedock.axis_ms(0)::bigint, 0) * 1e6,
               least(start_ts + (to_ms - tracedock.axis_ms(0)::bigint) * 1e6, end_ts + 1e0)
    ) AS shown (low, high)
    WHERE trace_id = trace AND low < high
$$;
COMMENT ON FUNCTION tracedock.axis_range(bigint, bigint, bigint) IS
    'The part of a trace within a range of that axis, and a step of whole ms that cuts it in up to 200.';

CREATE OR REPLACE FUNCTION tracedock.cpu_load(
    trace bigint, from_ts bigint, to_ts bigint, step bigint)
RETURNS TABLE (ts bigint, cpu smallint, busy double precision)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT bucket, cpu,
           sum((least(s.ts + dur, bucket + step, to_ts) - greatest(s.ts, bucket))
               * (tid <> 0)::integer) / (least(bucket + step, to_ts) - bucket)
    FROM tracedock.sched_slice_window(trace, from_ts, to_ts) AS s,
    generate_series(from_ts + greatest(s.ts - from_ts, 0) / step * step,
                    least(s.ts + dur, to_ts) - 1, step) AS bucket
    WHERE dur IS NOT NULL GROUP BY bucket, cpu
$$;
COMMENT ON FUNCTION tracedock.cpu_load(bigint, bigint, bigint, bigint) IS
    'The share of each step in which a CPU was not idle. A turn is split among the steps it spans.';

CREATE OR REPLACE FUNCTION tracedock.thread_times(trace bigint, from_ts bigint, to_ts bigint)
RETURNS TABLE (tid integer, thread text, process text, running numeric, runnable numeric,
               blocked numeric)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT t.tid, t.name, p.name, running, runnable, blocked
    FROM (SELECT itid, sum(inside) FILTER (WHERE state = 'Running') AS running,
                 sum(inside) FILTER (WHERE state IN ('R', 'R+')) AS runnable,
                 sum(inside) FILTER (WHERE state LIKE 'D%') AS blocked
          FROM tracedock.thread_state_window(trace, from_ts, to_ts),
          LATERAL (SELECT least(ts + dur, to_ts) - greatest(ts, from_ts)) AS clipped (inside)
          WHERE dur IS NOT NULL GROUP BY itid) AS spent
    JOIN tracedock.thread t ON t.trace_id = trace AND t.itid = spent.itid
    LEFT JOIN tracedock.process p ON p.trace_id = trace AND p.ipid = t.ipid
$$;
COMMENT ON FUNCTION tracedock.thread_times(bigint, bigint, bigint) IS
    'Each thread''s ns by state, within [from_ts, to_ts).';
