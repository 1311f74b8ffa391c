-- What slices, frames and start-ups spent their time on, from codec/metrics/by_wait.c.

CREATE OR REPLACE FUNCTION store.wait_subject_name(subject smallint) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ('{trace,slice,startup,frame,frame_p50,frame_p90,frame_p99,defined}'::text[])[subject];

CREATE OR REPLACE FUNCTION store.waker_name(kind smallint) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ('{unseen,thread,thread_or_interrupt,binder,interrupt,io,cpu}'::text[])[kind];

CREATE OR REPLACE FUNCTION store.waker_number(name text) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN array_position('{unseen,thread,thread_or_interrupt,binder,interrupt,io,cpu}', name);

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
     'slice, startup, frame, frame_p50, frame_p90, frame_p99 or defined; or trace, without times.'],
    ['name', 'text', 'As in the name of its metric, after the family; a defined one gets / and a '
                     'number. For the trace, "marks interrupts" if its wake-ups do.'],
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
