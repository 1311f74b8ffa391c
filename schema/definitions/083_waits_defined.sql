-- The waits of a defined time between two markers. The codec knows no definitions, so these come
-- from the events, by the rules of codec/model/turns.c: when a gate asks, or before they expire.

CREATE OR REPLACE FUNCTION store.defined_split_name(definition store.metric_definition) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN (definition).name || '/' || (definition).definition_id;

-- Near to codec/metrics/names.c: without the numbers that differ between runs.
CREATE OR REPLACE FUNCTION store.without_ids(name text, id integer) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN regexp_replace(name, '\d{5,}' || CASE WHEN id >= 100 THEN format('|(?<!\d)%s(?!\d)', id) ELSE '' END,
                      '#', 'g');

CREATE OR REPLACE FUNCTION store.names_of_thread(trace bigint, wanted bigint, OUT process text, OUT thread text)
LANGUAGE sql STABLE AS $$
    SELECT coalesce(store.without_ids(p.name, p.pid), '[unknown]'),
           coalesce(store.without_ids(t.name, t.tid), '[unknown]')
    FROM tracedock.thread t
    LEFT JOIN tracedock.process p ON (p.trace_id, p.ipid) = (trace, t.ipid)
    WHERE t.trace_id = trace AND t.itid = wanted
$$;

-- The time, and the thread that ends it. An async marker does not tell its thread.
CREATE OR REPLACE FUNCTION store.defined_span(
    trace bigint, definition store.metric_definition, OUT span int8range, OUT ender bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    matches store.match[] := (SELECT m.matches FROM store.matches(trace, ARRAY[definition]) AS m);
BEGIN
    span := range_merge((store.scope_of(definition.spec, matches)).spans);
    SELECT min(itid) INTO ender FROM tracedock.slice_window(trace, upper(span), upper(span) + 1)
    WHERE ts = upper(span) AND category <> 'async'
      AND (ts, itid) IN (SELECT ts, itid FROM unnest(matches) WHERE role = 'to');
END $$;

-- A thread's states that reach into `span`. It runs at the end, even if that turn's end was not
-- seen. Rows do not say when events were lost, so with any loss no wait is certain. What
-- Perfetto's buffers lose can be of any source.
CREATE OR REPLACE FUNCTION store.states_within(trace bigint, of_thread bigint, span int8range)
RETURNS TABLE (part text, whole int8range, dur bigint)
LANGUAGE sql STABLE AS $$
    WITH state AS (
        SELECT CASE WHEN state = 'Running' THEN 'running' WHEN state IN ('R', 'R+') THEN 'runnable'
                    WHEN state IN ('D-IO', 'DK-IO') THEN 'io' WHEN state LIKE 'D%' THEN 'blocked'
                    WHEN state IN ('S', 'I', 'T', 't', 'P') THEN 'sleeping' END AS part,
               ts, dur, ts = max(ts) OVER () AS is_last
        FROM tracedock.thread_state_window(trace, lower(span), upper(span))
        WHERE itid = of_thread AND ts < upper(span))
    SELECT part, whole, upper(whole * span) - lower(whole * span)
    FROM state, int8range(ts, greatest(ts, coalesce(ts + dur, upper(span)))) AS whole
    WHERE (dur IS NOT NULL OR is_last AND part = 'running') AND whole && span
      AND (part = 'running' OR NOT EXISTS (
          SELECT FROM store.quality JOIN store.trace AS file USING (trace_id)
          WHERE trace_id = trace AND kind = 'lost_events'
            AND (subject LIKE 'ftrace%' OR file.format = 'tracedat'
                 OR file.format = 'perfetto' AND subject !~ '^(perf|heap)')))
$$;

-- No row if the markers have no match, or their events have expired.
CREATE OR REPLACE FUNCTION store.defined_split(trace bigint, definition store.metric_definition)
RETURNS SETOF tracedock.wait_split
LANGUAGE sql STABLE AS $$
    SELECT trace, 1::bigint, whole, running, runnable, io, blocked, sleeping, 0::bigint,
           whole - running - runnable - io - blocked - sleeping, -definition.definition_id, 'defined',
           store.defined_split_name(definition), (store.names_of_thread(trace, ender)).process
    FROM store.defined_span(trace, definition), LATERAL (
        SELECT upper(span) - lower(span) AS whole,
               coalesce(sum(dur) FILTER (WHERE part = 'running'), 0)::bigint AS running,
               coalesce(sum(dur) FILTER (WHERE part = 'runnable'), 0)::bigint AS runnable,
               coalesce(sum(dur) FILTER (WHERE part = 'io'), 0)::bigint AS io,
               coalesce(sum(dur) FILTER (WHERE part = 'blocked'), 0)::bigint AS blocked,
               coalesce(sum(dur) FILTER (WHERE part = 'sleeping'), 0)::bigint AS sleeping
        FROM store.states_within(trace, ender, span)) AS parts
    WHERE span IS NOT NULL
$$;

-- Of the 100 longest waits. They are not followed beyond their waker.
CREATE OR REPLACE FUNCTION store.defined_causes(trace bigint, definition store.metric_definition)
RETURNS SETOF tracedock.wait_cause
LANGUAGE sql STABLE AS $$
    WITH defined AS MATERIALIZED (SELECT * FROM store.defined_span(trace, definition)),
    wait AS MATERIALIZED (
        SELECT whole, dur FROM defined, store.states_within(trace, ender, span)
        WHERE part IN ('sleeping', 'blocked') ORDER BY dur DESC, whole LIMIT 100),
    wakeup AS MATERIALIZED (
        SELECT event.* FROM defined, tracedock.wakeup_window(trace, lower(span), upper(span)) AS event
        WHERE itid = ender),
    woken AS MATERIALIZED (
        SELECT DISTINCT ON (whole) whole, dur, wakeup.ts, in_interrupt,
               CASE WHEN in_interrupt IS NULL THEN waker_itid END AS waker
        FROM wait LEFT JOIN wakeup ON ts BETWEEN lower(whole) AND upper(whole)
        ORDER BY whole, name = 'sched_waking' DESC, ts),
    slice AS MATERIALIZED (
        SELECT itid, name, category, int8range(ts, ts + coalesce(dur, greatest(upper(span) - ts, 0))) AS held
        FROM defined, tracedock.slice_window(trace, lower(span), upper(span))
        WHERE category IN ('marker', 'binder', 'workqueue', 'ffrt')
          AND (itid IN (SELECT waker FROM woken) OR itid = ender AND category = 'binder')),
    named AS (
        SELECT dur, (store.names_of_thread(trace, waker)).*,
               CASE WHEN ts IS NULL THEN 'unseen' WHEN in_interrupt THEN 'interrupt'
                    WHEN EXISTS (SELECT FROM slice, defined WHERE itid = ender AND held @> whole
                                 AND name = 'binder transaction') THEN 'binder'
                    WHEN EXISTS (SELECT FROM tracedock.wait_split WHERE trace_id = trace
                                 AND subject = 'trace' AND name = 'marks interrupts') THEN 'thread'
                    ELSE 'thread_or_interrupt' END AS kind,
               (SELECT regexp_replace(name, '(?<![[:alnum:]])\d+|\d{5,}', '#', 'g') FROM slice
                WHERE itid = waker
                  AND 2 * (upper(held * whole) - lower(held * whole)) > upper(whole) - lower(whole)
                ORDER BY upper(held) - lower(held), name LIMIT 1) AS slice
        FROM woken)
    SELECT trace, sum(dur)::bigint, -definition.definition_id, kind, NULL, process, thread, slice,
           NULL, NULL, NULL
    FROM named GROUP BY kind, process, thread, slice ORDER BY 2 DESC, 4, 6, 7, 8 LIMIT 8
$$;

-- Before these traces' events go, to retention or at the end of a loan. Safe to repeat.
CREATE OR REPLACE PROCEDURE store.keep_defined_waits(trace_ids bigint[])
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    due record;
BEGIN
    FOR due IN
        SELECT trace_id, definition
        FROM store.metric_value JOIN store.metric_definition AS definition USING (definition_id)
        WHERE trace_id = ANY (trace_ids) AND status = 'measured' AND is_current
          AND spec ->> 'kind' = 'elapsed' AND NOT store.lacks_input(trace_id, spec)
          AND NOT EXISTS (SELECT FROM tracedock.wait_split AS kept
                          WHERE kept.trace_id = metric_value.trace_id AND split_id = -definition_id)
          AND EXISTS (SELECT FROM tracedock.wait_split AS whole
                      WHERE whole.trace_id = metric_value.trace_id AND subject = 'trace' AND count > 0)
    LOOP
        INSERT INTO store.wait_split (trace_id, count, dur, running, runnable, io, blocked, sleeping,
                                      split_id, subject, name, process)
        SELECT trace_id, count, dur, running, runnable, io, blocked, sleeping, split_id,
               8, name, process -- 8 is store.wait_subject_name's `defined`
        FROM store.defined_split(due.trace_id, due.definition);
        INSERT INTO store.wait_cause (trace_id, dur, split_id, waker, process, thread, slice)
        SELECT trace_id, dur, split_id, store.waker_number(waker), process, thread, slice
        FROM store.defined_causes(due.trace_id, due.definition);
    END LOOP;
END $$;
