-- What slices, frames and start-ups spent their time on, from codec/metrics/by_wait.c.

CREATE OR REPLACE FUNCTION store.wait_subject_name(subject smallint) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ('{trace,slice,startup,frame,frame_p50,frame_p90,frame_p99}'::text[])[subject];

CREATE OR REPLACE FUNCTION store.waker_name(kind smallint) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ('{unseen,thread,thread_or_interrupt,binder,interrupt,io,cpu}'::text[])[kind];

-- A part of no length is stored as NULL, which takes no room.
DO $$
DECLARE
    split text[][] := ARRAY[
    ['count', 'bigint', 'How many there were. For the trace, its context switches.'],
    ['dur', 'bigint', 'Their summed length, ns. The seven parts add up to it.'],
    ['running', 'bigint = coalesce(running, 0)', 'On a CPU, ns.'],
    ['runnable', 'bigint = coalesce(runnable, 0)', 'Waiting for a CPU, ns.'],
    ['io', 'bigint = coalesce(io, 0)', 'In uninterruptible sleep that is flagged as I/O, ns.'],
    ['blocked', 'bigint = coalesce(blocked, 0)', 'In other uninterruptible sleep, ns.'],
    ['sleeping', 'bigint = coalesce(sleeping, 0)', 'In any other sleep, ns.'],
    ['gpu', 'bigint = coalesce(gpu, 0)', 'Of a render frame: after its thread had finished, ns.'],
    ['not_recorded', '= dur - coalesce(running, 0) - coalesce(runnable, 0) - coalesce(io, 0) '
                     '- coalesce(blocked, 0) - coalesce(sleeping, 0) - coalesce(gpu, 0)',
     'In a state that the trace does not show, ns.'],
    ['split_id', 'integer', 'Unique in the trace.'],
    ['subject', 'smallint = store.wait_subject_name(subject)',
     'slice, startup, frame, frame_p50, frame_p90, frame_p99; or trace, for one row without times.'],
    ['name', 'text', 'As in the name of its metric, after the family.'],
    ['process', 'text', 'Whose threads it was on; NULL if unknown or several.']];
    cause text[][] := ARRAY[
    ['dur', 'bigint', 'The part of sleeping and blocked that it ended, ns.'],
    ['split_id', 'integer', 'Joins to wait_split.split_id, or to that of its overflow.'],
    ['waker', 'smallint = store.waker_name(waker)',
     'thread, binder, interrupt, thread_or_interrupt, or unseen.'],
    ['origin', 'smallint = store.waker_name(origin)',
     'What the waker spent half of the wait waiting for, followed to the end: the same, io or cpu.'],
    ['process', 'text', 'Of the waker.'],
    ['thread', 'text', 'That woke it, or replied to its binder call.'],
    ['slice', 'text', 'The waker''s shortest one that covers half of the wait, or the interrupt.'],
    ['origin_process', 'text', 'Of the origin.'],
    ['origin_thread', 'text', 'Of the origin.'],
    ['origin_slice', 'text', 'Of the origin.']];
BEGIN
    CALL store.declare_table('wait_split', 'rollup',
        'One row for each of the weightiest slices, frames and start-ups of a trace: the states of '
        'its thread. wait_split_overflow has more.', split);
    CALL store.declare_table('wait_split_overflow', 'blocks',
        'One row per split that found no room in wait_split. Expires with the detail.', split);
    CALL store.declare_table('wait_cause', 'rollup',
        'One row for each of the longest waits of a trace, by split and by what ended them. '
        'wait_cause_overflow has more.', cause);
    CALL store.declare_table('wait_cause_overflow', 'blocks',
        'One row per wait that found no room in wait_cause. Expires with the detail.', cause);
END $$;

CALL store.declare_table('cpu_speed', 'rollup',
    'One row per CPU whose frequency is known for at least half of its busy time.', ARRAY[
    ['dur', 'bigint', 'Its busy time at a known frequency, ns. Without switches, all time is busy.'],
    ['khz', 'double precision', 'Its mean frequency over that time.'],
    ['cpu', 'smallint', 'From 0.']]);

-- What the gate reads. `place` is that of the run in `run_ids`, from 1.
-- OFFSET 0 keeps each trace an index lookup, however much history there is.

CREATE OR REPLACE FUNCTION store.splits_of_trace(trace bigint, wanted smallint, wanted_name text)
RETURNS SETOF tracedock.wait_split
LANGUAGE sql STABLE AS $$
    SELECT * FROM (SELECT * FROM tracedock.wait_split WHERE trace_id = trace
                   UNION ALL
                   SELECT * FROM tracedock.wait_split_overflow WHERE trace_id = trace OFFSET 0) AS s
    WHERE subject = store.wait_subject_name(wanted) AND name = wanted_name
$$;

-- A trace without the row `trace` has no slices or scheduler events, or an older release loaded it.
CREATE OR REPLACE FUNCTION store.splits_of_runs(run_ids bigint[], wanted smallint, wanted_name text)
RETURNS TABLE (place bigint, model text, is_rolled_up boolean, has_scheduler boolean,
               has_expired boolean, process text, count numeric, dur numeric, running numeric,
               runnable numeric, io numeric, blocked numeric, sleeping numeric, gpu numeric,
               not_recorded numeric)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT place, min(run.model),
           every(whole.count IS NOT NULL OR NOT trace.row_counts ?| '{slice,sched_slice}'),
           bool_or(whole.count > 0), bool_or(trace.expired),
           CASE WHEN min(s.process) = max(s.process) THEN min(s.process) END,
           sum(s.count), sum(s.dur), sum(s.running), sum(s.runnable), sum(s.io), sum(s.blocked),
           sum(s.sleeping), sum(s.gpu), sum(s.not_recorded)
    FROM unnest(run_ids) WITH ORDINALITY AS given (run_id, place)
    LEFT JOIN store.run USING (run_id) LEFT JOIN store.run_trace USING (run_id)
    LEFT JOIN store.trace USING (trace_id)
    LEFT JOIN LATERAL (SELECT count FROM tracedock.wait_split
                       WHERE trace_id = trace.trace_id AND subject = 'trace' OFFSET 0) AS whole ON true
    LEFT JOIN LATERAL store.splits_of_trace(trace.trace_id, wanted, wanted_name) AS s ON true
    GROUP BY place
$$;

CREATE OR REPLACE FUNCTION store.waker_number(name text) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN array_position('{unseen,thread,thread_or_interrupt,binder,interrupt,io,cpu}', name);

CREATE OR REPLACE FUNCTION store.waits_of_runs(run_ids bigint[], wanted smallint, wanted_name text)
RETURNS TABLE (place bigint, waker integer, process text, thread text, slice text, origin integer,
               origin_process text, origin_thread text, origin_slice text, dur bigint)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT place, store.waker_number(c.waker), c.process, c.thread, c.slice,
           store.waker_number(c.origin), c.origin_process, c.origin_thread, c.origin_slice, c.dur
    FROM unnest(run_ids) WITH ORDINALITY AS given (run_id, place)
    JOIN store.run_trace part USING (run_id),
    LATERAL store.splits_of_trace(part.trace_id, wanted, wanted_name) AS s,
    LATERAL (SELECT * FROM tracedock.wait_cause WHERE trace_id = part.trace_id
             UNION ALL
             SELECT * FROM tracedock.wait_cause_overflow WHERE trace_id = part.trace_id OFFSET 0) AS c
    WHERE c.split_id = s.split_id
$$;

CREATE OR REPLACE FUNCTION store.cpus_of_runs(run_ids bigint[])
RETURNS TABLE (place bigint, cpu smallint, dur numeric, khz double precision)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT place, cpu, sum(dur), sum(khz * dur) / sum(dur)
    FROM unnest(run_ids) WITH ORDINALITY AS given (run_id, place)
    JOIN store.run_trace part USING (run_id),
    LATERAL (SELECT * FROM store.cpu_speed WHERE trace_id = part.trace_id OFFSET 0) AS speed
    GROUP BY place, cpu
$$;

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
