-- The value of each kind of definition for one trace; docs/metrics.md says what they mean.
--
-- Times are multiranges, in which overlapping and nested matches merge by themselves. Slices and
-- thread states are unpacked once for all the definitions that need them.

DO $$
BEGIN
    -- A slice that a definition's key `role` (slice, during, from or to) has matched.
    CREATE TYPE store.match AS (role text, ts bigint, dur bigint, itid bigint);
    -- When a definition counts a thread's time, and in which of store.state_name's states.
    CREATE TYPE store.watch AS (
        definition_id integer, itid bigint, spans int8multirange, states smallint[]);
EXCEPTION WHEN duplicate_object THEN
    NULL; -- CREATE TYPE has no IF NOT EXISTS
END $$;

-- Only * and ? are wildcards.
CREATE OR REPLACE FUNCTION store.like_pattern(glob text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN translate(regexp_replace(glob, '[\\%_]', '\\\&', 'g'), '*?', '%_');

-- A key that was not given matches anything. In a filter, call it in a subquery, which runs once.
CREATE OR REPLACE FUNCTION store.pattern_of(selector jsonb, key text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN store.like_pattern(coalesce(selector ->> key, '*'));

CREATE OR REPLACE FUNCTION store.length_of(spans int8multirange) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (SELECT coalesce(sum(upper(span) - lower(span)), 0) FROM unnest(spans) AS span);
END $$;

-- A NULL value means that nothing matched.
CREATE OR REPLACE FUNCTION store.reading_of(
    trace bigint, definition store.metric_definition, value double precision,
    weight double precision DEFAULT 1, unit text DEFAULT NULL) RETURNS store.metric_value
LANGUAGE sql IMMUTABLE
RETURN (trace, (definition).definition_id, CASE WHEN value IS NULL THEN 'unmatched' ELSE 'measured' END,
        value, weight, coalesce((definition).spec ->> 'unit', unit), NULL)::store.metric_value;

CREATE OR REPLACE FUNCTION store.chosen_processes(trace bigint, selector jsonb) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    pattern text := store.pattern_of(selector, 'process');
BEGIN
    RETURN ARRAY(SELECT ipid FROM store.process WHERE trace_id = trace AND coalesce(name, '') LIKE pattern);
END $$;

-- The threads that a selector's `process` and `thread` match, or NULL if it has neither.
CREATE OR REPLACE FUNCTION store.chosen_threads(trace bigint, selector jsonb) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    pattern text;
    processes bigint[];
BEGIN
    IF NOT selector ?| '{process,thread}' THEN
        RETURN NULL;
    ELSIF selector ? 'process' THEN
        processes := store.chosen_processes(trace, selector);
    END IF;
    pattern := store.pattern_of(selector, 'thread');
    RETURN ARRAY(SELECT itid FROM store.thread WHERE trace_id = trace AND itid <> 0
                 AND (processes IS NULL OR ipid = ANY (processes)) AND coalesce(name, '') LIKE pattern);
END $$;

CREATE OR REPLACE FUNCTION store.processes_of(trace bigint, threads bigint[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT ipid FROM store.thread WHERE trace_id = trace AND itid = ANY (threads));
END $$;

-- The patterns filter the blocks by the names that they store, and then the rows before their other
-- columns are unpacked. PL/pgSQL would copy `patterns` for each row; the subquery copies it once.
DO $do$ BEGIN EXECUTE format($function$
CREATE OR REPLACE FUNCTION store.slices_like(trace bigint, patterns text[])
RETURNS TABLE (name text, ts bigint, dur bigint, itid bigint)
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY SELECT name, ts, dur, itid FROM %s
    WHERE name COLLATE "C" LIKE ANY ((SELECT patterns[:])::text[]);
END $$ $function$, store.unpacked('slice',
    'store.slice WHERE trace_id = trace AND EXISTS (SELECT FROM (SELECT unnest(name)) AS stored (known) '
    'WHERE known COLLATE "C" LIKE ANY (patterns))'));
END $do$;

CREATE OR REPLACE FUNCTION store.matches(trace bigint, definitions store.metric_definition[])
RETURNS TABLE (definition store.metric_definition, matches store.match[])
LANGUAGE sql STABLE AS $$
    WITH selector AS MATERIALIZED (
        SELECT store.like_pattern(given ->> 'slice') AS pattern,
               store.chosen_threads(trace, (array_agg(given))[1]) AS threads,
               array_agg(definition_id) AS users, array_agg(role) AS roles
        FROM unnest(definitions), LATERAL (VALUES
            ('slice', spec), ('during', spec -> 'during'), ('from', spec -> 'from'),
            ('to', spec -> 'to')) AS key (role, given)
        WHERE given ? 'slice' GROUP BY given ->> 'slice', given -> 'process', given -> 'thread'),
    named AS MATERIALIZED (
        SELECT name COLLATE "C" AS name, ts, dur, itid
        FROM store.slices_like(trace, ARRAY(SELECT DISTINCT pattern FROM selector))),
    matched AS (
        SELECT unnest(users) AS definition_id, (unnest(roles), ts, dur, itid)::store.match AS match
        FROM selector, LATERAL (
            SELECT * FROM named WHERE name LIKE pattern AND (threads IS NULL OR itid = ANY (threads))
            OFFSET 0) AS slice)
    SELECT own, coalesce(gathered.matches, '{}')
    FROM unnest(definitions) AS own
    LEFT JOIN (SELECT definition_id, array_agg(match) AS matches FROM matched GROUP BY definition_id)
        AS gathered USING (definition_id)
$$;

-- The time that `during`, or `from` and `to`, stand for, and the threads that marked it. It is NULL
-- if they have no match, and all time if the definition has neither.
CREATE OR REPLACE FUNCTION store.scope_of(
    spec jsonb, matches store.match[], OUT spans int8multirange, OUT threads bigint[])
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    first store.match;
BEGIN
    IF spec ? 'during' THEN
        SELECT range_agg(int8range(ts, ts + dur)), array_agg(DISTINCT itid) INTO spans, threads
        FROM unnest(matches) WHERE role = 'during' AND dur > 0;
    ELSIF spec ? 'from' THEN
        SELECT * INTO first FROM unnest(matches) WHERE role = 'from' ORDER BY ts, itid LIMIT 1;
        SELECT int8multirange(int8range(first.ts, ts)), ARRAY[first.itid] INTO spans, threads
        FROM unnest(matches) WHERE role = 'to' AND ts > first.ts ORDER BY ts LIMIT 1;
    ELSE
        spans := '{(,)}';
    END IF;
END $$;

-- Of the slices that start within `spans`. A count of 0 needs a sign that the trace could have had
-- some: a matched scope, or the user's word and any slice at all.
CREATE OR REPLACE FUNCTION store.slice_statistic(
    trace bigint, spec jsonb, matches store.match[], spans int8multirange,
    OUT value double precision, OUT weight double precision)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    measure text := spec ->> 'measure';
BEGIN
    IF measure = 'count' THEN
        SELECT count(*), 1 INTO value, weight FROM unnest(matches) WHERE role = 'slice' AND ts <@ spans;
        IF value = 0 AND upper_inf(spans) AND NOT (
            spec ? 'allow_zero' AND EXISTS (SELECT FROM store.slice WHERE trace_id = trace)) THEN
            value := NULL;
        END IF;
    ELSIF measure = 'duration' THEN
        SELECT sum(store.length_of(covered)), 1 INTO value, weight
        FROM (SELECT range_agg(int8range(ts, ts + dur)) AS covered FROM unnest(matches)
              WHERE role = 'slice' AND ts <@ spans AND dur >= 0 GROUP BY itid) AS thread;
    ELSE
        SELECT CASE measure WHEN 'mean' THEN avg(dur) ELSE percentile_disc(
                   coalesce((spec ->> 'percentile')::numeric / 100, 1)) WITHIN GROUP (ORDER BY dur) END,
               count(*) INTO value, weight
        FROM unnest(matches) WHERE role = 'slice' AND ts <@ spans AND dur >= 0;
    END IF;
END $$;

-- The samples of a definition's counters or memory, at least those that bear on `spans`.
DO $do$ BEGIN EXECUTE format($function$
CREATE OR REPLACE FUNCTION store.gauge_readings(
    trace bigint, spec jsonb, processes bigint[], spans int8multirange)
RETURNS TABLE (name text, kind smallint, cpu smallint, ipid bigint, ts bigint, dur bigint,
               value double precision)
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
DECLARE
    pattern text := store.pattern_of(spec, 'counter');
    memory text := spec ->> 'memory';
    from_ts bigint := coalesce(lower(spans) - 1, -9223372036854775807);
    to_ts bigint := coalesce(upper(spans), 9223372036854775807);
BEGIN
    IF spec ? 'counter' THEN
        RETURN QUERY
        SELECT name, kind, cpu, ipid, ts, dur,
               coalesce(value::double precision, exact_value::numeric::double precision)
        FROM %s
        WHERE group_min_ts < to_ts AND group_max_end >= from_ts AND name LIKE pattern AND ts < to_ts
          AND (processes IS NULL OR ipid = ANY (processes))
          AND (ts >= from_ts OR dur IS NULL OR ts + dur > from_ts);
    ELSE
        RETURN QUERY
        SELECT NULL, NULL::smallint, NULL::smallint, ipid, ts, NULL::bigint,
               1024::double precision * CASE memory
                   WHEN 'rss' THEN vm_rss_kb WHEN 'anon' THEN rss_anon_kb WHEN 'file' THEN rss_file_kb
                   WHEN 'swap' THEN vm_swap_kb WHEN 'virtual' THEN vm_size_kb END
        FROM tracedock.process_memory WHERE trace_id = trace AND ipid = ANY (processes);
    END IF;
END $$ $function$, store.unpacked('counter',
    'store.counter WHERE trace_id = trace AND min_ts < to_ts AND max_end >= from_ts'));
END $do$;

-- The same, each with the time for which it holds. Of a counter's samples at one instant, all but
-- the last have a dur of 0.
CREATE OR REPLACE FUNCTION store.gauge_samples(
    trace bigint, spec jsonb, processes bigint[], spans int8multirange)
RETURNS TABLE (ts bigint, held int8range, value double precision, change double precision)
LANGUAGE sql STABLE AS $$
    SELECT ts, int8range(ts, coalesce(lead(ts) OVER series, greatest(
               ts + 1, (SELECT end_ts FROM store.trace AS own WHERE trace_id = trace)))),
           value, value - lag(value) OVER series
    FROM store.gauge_readings(trace, spec, processes, spans) WHERE value IS NOT NULL
    WINDOW series AS (PARTITION BY cpu, ipid, kind, name COLLATE "C" ORDER BY ts, dur)
$$;

-- A counter holds its value until it is set again. Memory is polled, and may have been anything in
-- between, so it needs a poll within `spans`.
CREATE OR REPLACE FUNCTION store.gauge_statistic(
    trace bigint, spec jsonb, spans int8multirange, marking_threads bigint[],
    OUT value double precision, OUT weight double precision)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    measure text := spec ->> 'measure';
    processes bigint[];
BEGIN
    IF spec ? 'process' THEN
        processes := store.chosen_processes(trace, spec);
    ELSIF spec ? 'memory' THEN
        processes := store.processes_of(trace, marking_threads);
    END IF;
    SELECT CASE measure
               WHEN 'max' THEN max(sample.value)
               WHEN 'mean' THEN sum(sample.value * length) / nullif(sum(length), 0)
               WHEN 'last' THEN (max(ARRAY[ts, sample.value])
                                 FILTER (WHERE measure = 'last' AND NOT isempty(held)))[2]
               WHEN 'growth' THEN CASE WHEN bool_or(change IS NOT NULL OR NOT is_within)
                   THEN coalesce(sum(change) FILTER (WHERE is_within), 0) END END,
           CASE measure WHEN 'mean' THEN sum(length) WHEN 'last' THEN max(ts) ELSE 1 END
    INTO value, weight
    FROM (SELECT *, ts <@ spans AS is_within,
                 CASE WHEN measure <> 'mean' THEN NULL
                      WHEN held <@ spans THEN upper(held) - lower(held)
                      ELSE store.length_of(spans * int8multirange(held)) END AS length
          FROM store.gauge_samples(trace, spec, processes, spans)
          WHERE held && spans OR ts <@ spans OFFSET 0) AS sample
    HAVING spec ? 'counter' OR bool_or(is_within);
END $$;

-- The threads are those that the definition names; or else, during a slice its own, and between
-- markers those of the first marker's process.
CREATE OR REPLACE FUNCTION store.watches_of(
    trace bigint, definition store.metric_definition, matches store.match[],
    spans int8multirange, marking_threads bigint[]) RETURNS store.watch[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    threads bigint[] := store.chosen_threads(trace, definition.spec);
    states smallint[] := CASE definition.spec ->> 'measure'
        WHEN 'cpu_time' THEN '{1}' WHEN 'runnable_time' THEN '{2,3}'
        WHEN 'blocked_time' THEN '{5,6,7,8,9,10}' WHEN 'sleeping_time' THEN '{4,16}' END;
BEGIN
    IF threads IS NULL AND definition.spec ? 'during' THEN
        RETURN ARRAY(
            SELECT (definition.definition_id, itid, range_agg(int8range(ts, ts + dur)), states)::store.watch
            FROM unnest(matches) WHERE dur > 0 AND itid IS NOT NULL GROUP BY itid);
    ELSIF threads IS NULL THEN
        threads := ARRAY(SELECT itid FROM store.thread WHERE trace_id = trace AND itid <> 0
                         AND ipid = ANY ((SELECT store.processes_of(trace, marking_threads))::bigint[]));
    END IF;
    RETURN ARRAY(SELECT (definition.definition_id, itid, spans, states)::store.watch
                 FROM unnest(threads) AS itid);
END $$;

-- store.own_states and store.repeated_states give the states that `watches` touch, from
-- thread_state's blocks and from sched_slice's. A NULL for `wanted` or `at_most` sets no limit.
-- OFFSET 0 has each column unpacked once.
DO $do$
DECLARE
    blocks text := 'store.thread_state WHERE trace_id = trace AND int8range(min_ts, max_end) && during';
    columns text := (SELECT string_agg(name, ', ') FROM store.block_columns('thread_state'));
    source record;
BEGIN
    FOR source IN VALUES ('own_states', store.own_rows('thread_state', blocks)),
                         ('repeated_states', store.repeated_rows('thread_state', blocks)) LOOP
        EXECUTE format($function$
CREATE OR REPLACE FUNCTION store.%I(trace bigint, watches store.watch[], wanted smallint[], at_most integer)
RETURNS TABLE (itid bigint, state smallint, span int8range)
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
DECLARE
    threads bigint[];
    thread_set int8multirange; -- searched by halves, and tested before any other column
    times int8multirange[];
    during int8multirange;
BEGIN
    SELECT array_agg(itid), range_agg(int8range(itid, itid, '[]')), array_agg(spans), range_agg(spans)
    INTO threads, thread_set, times, during
    FROM (SELECT itid, range_agg(spans) AS spans FROM unnest(watches) GROUP BY itid) AS thread;
    IF threads IS NULL THEN
        RETURN;
    END IF;
    RETURN QUERY SELECT * FROM (
        SELECT itid, state, int8range(ts, ts + greatest(dur, 0)) AS span FROM (
            SELECT itid, state, ts, dur
            FROM (%s) AS event (trace_id, group_min_ts, group_max_end, %s)
            WHERE int8range(least(group_min_ts, group_max_end), group_max_end) && during
              AND itid <@ thread_set AND (wanted IS NULL OR state = ANY (wanted))
            OFFSET 0) AS unpacked OFFSET 0) AS near
    WHERE span && times[array_position(threads, itid)] LIMIT at_most;
END $$ $function$, source.column1, source.column2, columns);
    END LOOP;
END $do$;

-- By definition, the watched time that was spent in its states. There is no row unless the trace
-- shows some state of a watched thread at a watched time.
--
-- A thread is in one state at a time. So where it is found running, as it is for the whole of most
-- short slices, the larger table need not be read.
CREATE OR REPLACE FUNCTION store.thread_times(trace bigint, watches store.watch[])
RETURNS TABLE (definition_id integer, total numeric)
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH running AS MATERIALIZED (
        SELECT itid, range_agg(span) AS spans
        FROM store.repeated_states(
            trace, ARRAY(SELECT watch FROM unnest(watches) AS watch WHERE 1 = ANY (states)), NULL, NULL)
        GROUP BY itid),
    rest AS MATERIALIZED (
        SELECT definition_id, itid, watch.spans - coalesce(running.spans, '{}') AS spans, states
        FROM unnest(watches) AS watch LEFT JOIN running USING (itid)
        WHERE (watch.spans <@ running.spans) IS NOT TRUE),
    seen AS (
        SELECT itid, 1 AS state, spans FROM running
        UNION ALL
        SELECT itid, state, range_agg(span)
        FROM store.own_states(trace, ARRAY(SELECT rest::store.watch FROM rest),
                              ARRAY(SELECT DISTINCT unnest(states) FROM rest), NULL)
        GROUP BY itid, state)
    SELECT definition_id, coalesce(
        sum(store.length_of(seen.spans * watch.spans)) FILTER (WHERE state = ANY (states)), 0)
    FROM unnest(watches) AS watch LEFT JOIN seen ON seen.itid = watch.itid AND seen.spans && watch.spans
    GROUP BY definition_id
    HAVING CASE WHEN count(state) > 0 THEN true ELSE store.shows_a_state(trace, array_agg(watch)) END;
END $$;

-- Whether a watched thread has any state at a watched time, which tells 0 from not measured.
CREATE OR REPLACE FUNCTION store.shows_a_state(trace bigint, watches store.watch[]) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM store.own_states(trace, watches, NULL, 1))
        OR EXISTS (SELECT FROM store.repeated_states(trace, watches, NULL, 1));
END $$;

-- Whether a trace would show all of a measure's time, as in codec/metrics/by_task.c. Without
-- wake-ups, the wait for a CPU looks like a part of the sleep before it.
CREATE OR REPLACE FUNCTION store.shows_all(trace bigint, measure text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN measure = 'cpu_time'
        OR (measure = 'blocked_time' OR EXISTS (SELECT FROM store.wakeup WHERE trace_id = trace))
           AND NOT EXISTS (SELECT FROM store.quality WHERE trace_id = trace AND kind = 'bad_values'
                           AND subject = 'prev_state');
END $$;

-- Every kind but profile and sql.
CREATE OR REPLACE FUNCTION store.measure_timeline(trace bigint, definitions store.metric_definition[])
RETURNS SETOF store.metric_value
LANGUAGE plpgsql STABLE AS $$
DECLARE
    definition store.metric_definition;
    matches store.match[];
    found_for record;
    scope record;
    result record;
    timed record;
    is_whole boolean;
    watches store.watch[] := '{}';
    watching store.metric_definition[] := '{}';
BEGIN
    FOR found_for IN SELECT * FROM store.matches(trace, definitions) LOOP
        definition := found_for.definition;
        matches := found_for.matches;
        scope := store.scope_of(definition.spec, matches);
        CASE WHEN scope.spans IS NULL THEN
            RETURN NEXT store.reading_of(trace, definition, NULL);
        WHEN definition.spec ->> 'kind' = 'elapsed' THEN
            RETURN NEXT store.reading_of(trace, definition, upper(scope.spans) - lower(scope.spans));
        WHEN definition.spec ->> 'kind' = 'slice' THEN
            result := store.slice_statistic(trace, definition.spec, matches, scope.spans);
            RETURN NEXT store.reading_of(trace, definition, result.value, result.weight);
        WHEN definition.spec ->> 'kind' IN ('counter', 'memory') THEN
            result := store.gauge_statistic(trace, definition.spec, scope.spans, scope.threads);
            RETURN NEXT store.reading_of(trace, definition, result.value, result.weight);
        WHEN definition.spec ->> 'kind' = 'thread_time' THEN
            watching := watching || definition;
            watches := watches || store.watches_of(trace, definition, matches, scope.spans, scope.threads);
        END CASE;
    END LOOP;
    IF watching <> '{}' THEN
        FOR timed IN SELECT own, total FROM unnest(watching) AS own
                      LEFT JOIN store.thread_times(trace, watches) USING (definition_id) LOOP
            definition := timed.own;
            is_whole := store.shows_all(trace, definition.spec ->> 'measure');
            RETURN NEXT store.reading_of(trace, definition, CASE WHEN is_whole THEN timed.total END);
        END LOOP;
    END IF;
END $$;
