-- The numbers that runs are compared by, from codec/metrics.

DO $$
DECLARE
    columns text[][] := ARRAY[
    ['name', 'text', 'What is measured, then / and of what, such as cpu_time/render_service.'],
    ['value', 'double precision', 'In the unit.'],
    ['unit', 'text', 'ns, bytes, count or ratio.'],
    ['direction', 'text', 'Which is better: lower, higher or none.'],
    ['combine', 'text', 'How the traces of a run make one value: sum, max, last or mean.'],
    ['weight', 'double precision', 'For mean, its weight; for last, when it held, ns.']];
    comments text[][] := ARRAY(SELECT ARRAY[name, comment] FROM store.parse_columns(columns));
BEGIN
    CALL store.declare_bundled_table('metric', 'rollup', NULL, columns, key => 'name');
    CALL store.declare_view('tracedock.metric', format($view$
        SELECT chosen.trace_id, item.* FROM store.trace AS chosen, LATERAL (
            %s
            UNION ALL
            SELECT DISTINCT name, value, unit, direction, combine, weight
            FROM store.defined_part WHERE trace_id = chosen.trace_id AND status = 'measured') AS item
        $view$, store.rows_and_bundles('metric', columns)));
    CALL store.describe_view('metric',
        'One row for each defined metric of a trace, and for each of its weightiest built-in ones; '
        'metric_overflow has the rest. What a trace did not record has no row: missing is not zero.',
        comments);
    CALL store.declare_table('metric_overflow', 'blocks',
        'One row per metric of a trace that found no room in metric. Expires with the detail.',
        columns);
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION store.overflow_in_block(given store.metric_overflow) '
        'RETURNS SETOF tracedock.metric_overflow LANGUAGE sql STABLE AS %L',
        'SELECT trace_id, name, value, unit, direction, combine, weight FROM '
        || store.unpacked('metric_overflow', '(SELECT given.*) AS one'));
END $$;

DO $$
BEGIN
    CREATE TYPE store.reading AS (value double precision, combine text, weight double precision);
EXCEPTION WHEN duplicate_object THEN
    NULL; -- CREATE TYPE has no IF NOT EXISTS
END $$;

-- The twin of combine() in codec/metrics/metrics.c.
CREATE OR REPLACE FUNCTION store.combine_two(a store.reading, b store.reading) RETURNS store.reading
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE least((a).combine, (b).combine)
    WHEN 'max' THEN CASE WHEN (b).value > (a).value THEN b ELSE a END
    WHEN 'last' THEN CASE WHEN ((b).weight, (b).value) > ((a).weight, (a).value) THEN b ELSE a END
    WHEN 'mean' THEN (((a).value * (a).weight + (b).value * (b).weight) / ((a).weight + (b).weight),
                      'mean', (a).weight + (b).weight)::store.reading
    ELSE ((a).value + (b).value, 'sum', NULL)::store.reading END;

-- The function is strict, so it is never called for a run of one trace.
CREATE OR REPLACE AGGREGATE store.combined(store.reading)
    (SFUNC = store.combine_two, STYPE = store.reading, PARALLEL = SAFE);

-- One name, which a trace has at most once, without unpacking the others as store.any_metric would.
CREATE OR REPLACE FUNCTION store.metric_named(trace bigint, wanted text) RETURNS SETOF store.metric
LANGUAGE sql STABLE AS $$
    SELECT * FROM store.metric WHERE trace_id = trace AND name = wanted
    UNION ALL
    SELECT trace_id, wanted, value[at], unit[at], direction[at], combine[at], weight[at]
    FROM store.metric_bundle, array_position(name, wanted) AS at
    WHERE trace_id = trace AND at IS NOT NULL
$$;

-- In what follows, OFFSET 0 keeps each trace an index lookup, however much history there is.

-- metric_overflow, for those who ask it of many traces. Opening a trace's partition takes longer
-- than reading all its other metrics, and only a load, which counts its rows, puts any there.
CALL store.declare_view('store.counted_overflow', $$
SELECT chosen.trace_id, name, value, unit, direction, combine, weight FROM store.trace AS chosen,
LATERAL (SELECT * FROM tracedock.metric_overflow WHERE trace_id = chosen.trace_id OFFSET 0) AS rest
WHERE row_counts ? 'metric_overflow'
$$);

-- The overflow rows of a run that another of its traces has in `metric`.
CREATE OR REPLACE FUNCTION store.overflow_in_run(run bigint) RETURNS SETOF store.metric
LANGUAGE plpgsql STABLE ROWS 1 SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    traces bigint[] := ARRAY(SELECT trace_id FROM store.run_trace WHERE run_id = run);
BEGIN
    IF cardinality(traces) > 1 THEN
        RETURN QUERY
        SELECT rest.* FROM unnest(traces) AS trace,
        LATERAL (SELECT * FROM tracedock.metric_overflow WHERE trace_id = trace OFFSET 0) AS rest
        WHERE rest.name IN (SELECT name FROM store.any_metric WHERE trace_id = ANY (traces));
    END IF;
END $$;

-- The labels have names that `run` lacks, or a query that joins the two could not name them plainly.
CALL store.declare_view('tracedock.run_metric', $$
SELECT run.run_id, combined.*, run.project AS run_project, run.build AS run_build,
       run.scenario AS run_scenario, run.label AS run_label, run.device AS run_device,
       run.model AS run_model, run.branch AS run_branch, run.commit AS run_commit,
       run.run_at AS run_time
FROM store.run, LATERAL (
    SELECT name, (store.combined((value, combine, weight)::store.reading)).value, unit, direction
    FROM (SELECT metric.* FROM store.run_trace part JOIN store.any_metric AS metric USING (trace_id)
          WHERE part.run_id = run.run_id
          UNION ALL
          SELECT trace_id, name, value, unit, direction, combine, weight
          FROM store.defined_reading WHERE run_id = run.run_id
          UNION ALL
          -- The test saves a call: a run without a label has one trace.
          SELECT * FROM store.overflow_in_run(run.run_id) WHERE run.label IS NOT NULL) AS reading
    GROUP BY name, unit, direction
    UNION ALL
    SELECT name, value, unit, direction FROM tracedock.run_result WHERE run_id = run.run_id) AS combined
$$);

CALL store.describe_view('run_metric', 'One row per metric of a run, over all its traces and results.', ARRAY[
    ['run_id', 'Joins to run.run_id.'],
    ['name', 'As in metric.'],
    ['value', 'In the unit.'],
    ['unit', 'ns, bytes, count or ratio; a harness''s value can have another, or none.'],
    ['direction', 'Which is better: lower, higher or none.'],
    ['run_project', 'As run.project.'],
    ['run_build', 'As run.build.'],
    ['run_scenario', 'As run.scenario.'],
    ['run_label', 'As run.run.'],
    ['run_device', 'As run.device.'],
    ['run_model', 'As run.model.'],
    ['run_branch', 'As run.branch.'],
    ['run_commit', 'As run.commit.'],
    ['run_time', 'As run.run_at.']]);

-- The rows of run_metric for one run and name. Dashboards ask it of thousands of runs.
CREATE OR REPLACE FUNCTION store.run_metric_named(run bigint, is_of_several boolean, wanted text)
RETURNS TABLE (value double precision, unit text)
LANGUAGE sql STABLE AS $$
    SELECT (store.combined((value, combine, weight)::store.reading)).value, unit
    FROM (SELECT metric.* FROM store.run_trace part, store.metric_named(part.trace_id, wanted) AS metric
          WHERE part.run_id = run
          UNION ALL
          SELECT trace_id, name, value, unit, direction, combine, weight
          FROM store.defined_reading WHERE run_id = run AND name = wanted
          UNION ALL
          SELECT * FROM store.overflow_in_run(run) WHERE is_of_several AND name = wanted) AS reading
    GROUP BY unit, direction
    UNION ALL
    SELECT value, unit FROM tracedock.run_result WHERE run_id = run AND name = wanted
$$;

-- A trace's built-in metrics that are in `names` or match `patterns`, from either table.
CREATE OR REPLACE FUNCTION store.chosen_metrics(trace bigint, names text[], patterns text[])
RETURNS SETOF store.metric
LANGUAGE sql STABLE AS $$
    SELECT * FROM (
        SELECT * FROM store.metric_named(trace, names[1])
        WHERE (cardinality(names) > 1 OR cardinality(patterns) > 0) IS NOT TRUE
        UNION ALL
        SELECT * FROM store.any_metric
        WHERE trace_id = trace AND (cardinality(names) > 1 OR cardinality(patterns) > 0)
        UNION ALL
        SELECT * FROM store.counted_overflow WHERE trace_id = trace) AS reading
    WHERE name = ANY (names) OR name LIKE ANY (patterns)
$$;

-- What the gate and detect read: the metrics in `names` and those that match a policy's `patterns`
-- (for LIKE), from either table. NULL for `names` stands for all that any of the runs has in
-- `metric`, so that one near the cut never looks missing. With a custom plan, ANY is a hash lookup.
CREATE OR REPLACE FUNCTION store.metrics_of_runs(run_ids bigint[], names text[], patterns text[])
RETURNS TABLE (run_id bigint, name text, value double precision, unit text, direction text)
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
DECLARE
    several bigint[];
BEGIN
    RETURN QUERY
    SELECT run_id, name, (store.combined((value, combine, weight)::store.reading)).value, unit, direction
    FROM (SELECT DISTINCT unnest(run_ids)) AS run (id),
    LATERAL (SELECT * FROM store.defined_reading WHERE run_id = run.id OFFSET 0) AS reading
    WHERE names IS NULL OR name = ANY (names) OR name LIKE ANY (patterns)
    GROUP BY run_id, name, unit, direction;

    RETURN QUERY
    SELECT run_id, name, value, unit, direction FROM store.results_of_runs(run_ids)
    WHERE names IS NULL OR name = ANY (names) OR name LIKE ANY (patterns);

    IF names IS NULL THEN
        names := ARRAY(
            SELECT DISTINCT name FROM store.run_trace part,
            LATERAL (SELECT name FROM store.any_metric WHERE trace_id = part.trace_id OFFSET 0) AS kept
            WHERE run_id = ANY (run_ids));
    END IF;
    -- Most runs have one trace, and combining its metrics would take as long as reading them.
    several := ARRAY(SELECT id FROM (SELECT DISTINCT unnest(run_ids)) AS run (id)
                     WHERE (SELECT count(*) FROM store.run_trace WHERE run_id = id) > 1);
    RETURN QUERY
    SELECT id, reading.* FROM (SELECT DISTINCT unnest(run_ids)) AS run (id), LATERAL (
        SELECT name, value, unit, direction
        FROM store.run_trace part, store.chosen_metrics(part.trace_id, names, patterns)
        WHERE part.run_id = id OFFSET 0) AS reading
    WHERE id <> ALL (several);
    IF several <> '{}' THEN
        RETURN QUERY
        SELECT id, combined.* FROM unnest(several) AS id, LATERAL (
            SELECT name, (store.combined((value, combine, weight)::store.reading)).value, unit, direction
            FROM store.run_trace part, store.chosen_metrics(part.trace_id, names, patterns)
            WHERE part.run_id = id GROUP BY name, unit, direction) AS combined;
    END IF;
END $$;

-- The rules of a policy file that read metrics, with their names as patterns for LIKE. As in
-- gate/policy/parse.c, a plain string is a rule, and keys can have either letter case.
CREATE OR REPLACE FUNCTION store.rules_of(policy jsonb)
RETURNS TABLE (pattern text, is_exact boolean, is_gated boolean)
LANGUAGE sql IMMUTABLE AS $$
    SELECT store.like_pattern(name), name !~ '[*?]',
           mode = 'gate'
    FROM jsonb_each(policy) AS member, jsonb_path_query(member.value, '$[*]') AS rule, LATERAL (
        SELECT coalesce(min(value) FILTER (WHERE lower(key) = 'name'), rule #>> '{}') AS name,
               coalesce(lower(min(value) FILTER (WHERE lower(key) = 'mode')), 'gate') AS mode
        FROM jsonb_each_text(CASE jsonb_typeof(rule) WHEN 'object' THEN rule END)) AS given
    WHERE lower(member.key) = 'metrics' AND mode <> 'ignore'
$$;

DO $$
BEGIN
    CREATE TYPE store.used_rule AS (
        project text, used_on date, pattern text, is_exact boolean, is_gated boolean);
EXCEPTION WHEN duplicate_object THEN
    NULL;
END $$;

-- The overflow metrics of a trace that outlive its detail for a policy's sake. A pattern can match
-- tens of thousands, so patterns count only while they are in use, and only fill `metric` up to
-- 1,000, unless the build is pinned. They go by name, since a choice by value would bias a baseline.
CREATE OR REPLACE FUNCTION store.named_overflow(trace bigint, rules store.used_rule[])
RETURNS SETOF text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    WITH build AS (
        SELECT project, EXISTS (SELECT FROM store.pin
                                WHERE (project, build) = (run.project, run.build)) AS is_pinned
        FROM store.run_trace JOIN store.run USING (run_id) WHERE trace_id = trace),
    rule AS MATERIALIZED (
        SELECT pattern, is_exact, is_gated, is_exact OR is_pinned AS is_certain
        FROM unnest(rules) JOIN build USING (project)
        WHERE is_exact OR is_pinned OR used_on >= store.day_of(trace) - 90),
    matched AS (
        SELECT name, bool_or(is_certain) AS is_certain, row_number() OVER (
                   ORDER BY bool_or(is_certain) DESC, max(length(pattern)) FILTER (WHERE is_gated)
                            DESC NULLS LAST, name COLLATE "C") AS place
        FROM tracedock.metric_overflow JOIN rule ON name LIKE pattern
        WHERE trace_id = trace GROUP BY name)
    SELECT name FROM matched
    WHERE is_certain OR place <= 1000 - (SELECT count(*) FROM store.any_metric WHERE trace_id = trace);
END $$;

-- For retention, before it drops these traces' detail. Moves into `metric` the overflow rows that
-- the policies of their projects' verdicts name, and those that run_metric needs. Safe to repeat.
CREATE OR REPLACE PROCEDURE store.keep_named_metrics(trace_ids bigint[])
LANGUAGE plpgsql SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    rules store.used_rule[] := ARRAY(
        SELECT (project, max(used_on), pattern, is_exact, is_gated)::store.used_rule
        FROM (SELECT project, policy, max(decided_at)::date AS used_on FROM store.verdict
              GROUP BY 1, 2) AS used, store.rules_of(policy)
        GROUP BY project, pattern, is_exact, is_gated);
    trace bigint;
    moved text[];
BEGIN
    FOREACH trace IN ARRAY trace_ids LOOP
        PERFORM FROM store.metric_overflow WHERE trace_id = trace FOR UPDATE;
        CONTINUE WHEN NOT FOUND;
        moved := ARRAY(SELECT store.named_overflow(trace, rules));
        WITH added AS (
            INSERT INTO store.metric
            SELECT * FROM tracedock.metric_overflow WHERE trace_id = trace AND name = ANY (moved)
            UNION
            SELECT rest.* FROM store.run_trace part, store.overflow_in_run(part.run_id) AS rest
            WHERE part.trace_id = trace AND rest.trace_id = trace
            RETURNING name)
        SELECT array_agg(name) INTO moved FROM added;

        -- What is left is stored in the wide form.
        UPDATE store.metric_overflow AS block
        SET fields = NULL, codes = NULL, (row_count, name, value, unit, direction, combine, weight) = (
            SELECT count(*), array_agg(r.name), array_agg(r.value), array_agg(r.unit),
                   array_agg(r.direction), array_agg(r.combine), array_agg(r.weight)
            FROM store.overflow_in_block(block) AS r
            WHERE r.name NOT IN (SELECT unnest(moved)))
        WHERE trace_id = trace AND moved IS NOT NULL;
    END LOOP;
END $$;
