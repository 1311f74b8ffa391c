-- Kernel events and markers. The numbers are those of the enums in codec/model.

CREATE OR REPLACE FUNCTION store.state_name(state smallint) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ('{Running,R,R+,S,D,D-IO,D-NIO,DK,DK-IO,DK-NIO,T,t,X,Z,P,I,?}'::text[])[state];

CREATE OR REPLACE FUNCTION store.category_name(category smallint) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ('{marker,binder,workqueue,ffrt,instant,async,irq,softirq,ipi,syscall}'::text[])[category];

CALL store.declare_table('sched_slice', 'blocks',
    'One row per context switch: a thread''s turn on a CPU. Idle has rows too, with tid 0.', ARRAY[
    ['ts', 'bigint', 'When the thread was switched in, ns.'],
    ['dur', 'bigint', 'Until the CPU''s next switch, less any suspend, ns; NULL if that was not seen.'],
    ['cpu', 'smallint', 'The CPU.'],
    ['itid', 'thread', 'The thread that ran.'],
    -- Stored with 32 added if the row also stands for one of thread_state.
    ['end_state', 'smallint = store.state_name(end_state & 31::smallint)',
     'The state it left in: R, R+ (preempted), S, D, DK, T, t, X, Z, P or I.'],
    ['priority', 'smallint', 'Its priority, on the kernel''s own scale.']]);

CALL store.declare_table('thread_state', 'blocks',
    'What each thread was doing, from one switch or wake-up to the next. Idle has no rows.', ARRAY[
    ['ts', 'bigint', 'When the state began, ns.'],
    ['dur', 'bigint', 'How long it lasted, less any suspend, ns; NULL if its end was not seen.'],
    ['itid', 'thread', 'The thread.'],
    ['state', 'smallint = store.state_name(state)',
     'Running, or as sched_slice.end_state. D and DK end in -IO or -NIO if the reason is known.'],
    ['cpu', 'smallint', 'The CPU, for Running.'],
    ['blocked_function', 'text', 'The kernel function that it slept or blocked in, if known.'],
    ['io_wait', 'boolean', 'Whether it waited for I/O, if known.']]);

CALL store.declare_table('wakeup', 'blocks', 'One row per wake-up event.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['itid', 'thread', 'The thread that was woken.'],
    ['waker_itid', 'thread', 'The thread that emitted the event; NULL if the recording does not tell.'],
    -- Stored with 2 added for in_interrupt, which spares every load a column.
    ['name', $$smallint = ('{sched_wakeup,sched_waking}'::text[])[name % 2 + 1]$$,
     'sched_wakeup (also for sched_wakeup_new) or sched_waking.'],
    ['target_cpu', 'smallint', 'The CPU that it was to run on; for sched_waking, its last one.'],
    ['in_interrupt', '= CASE WHEN name >= 2 THEN true END',
     'True if it is known to come from an interrupt, and not from the thread that emitted it.']]);

CALL store.declare_table('slice', 'blocks',
    'Named spans of time: trace markers, binder calls, work items, interrupts and system calls.', ARRAY[
    ['ts', 'bigint', 'Start, ns.'],
    ['dur', 'bigint', 'Duration, ns; NULL if its end was not seen, or may have been lost.'],
    ['itid', 'thread',
     'Its thread: the main one for async markers; NULL for interrupts, and on a track of no thread.'],
    ['depth', 'integer', 'How many slices enclose it on its thread or track, or interrupts on its CPU.'],
    ['name', 'text', 'The name, without a marker''s level, tags and call-chain id.'],
    ['category', 'smallint = store.category_name(category)',
     'marker, async, instant, binder, workqueue, ffrt, irq, softirq, ipi or syscall.'],
    ['cpu', 'smallint', 'The CPU, for interrupts.'],
    ['cookie', 'bigint', 'The id of an async slice, or of a binder call on both its sides.'],
    ['args', 'text', 'A marker''s own category and arguments, or its track.'],
    ['id', 'integer', 'Unique in the trace.'],
    ['parent_id', 'integer', 'The id of the slice that directly encloses it; NULL at depth 0.'],
    -- Stored only where it differs from dur. A row without an id is of a decoder that lacked both.
    ['self_dur', 'bigint = CASE WHEN id IS NOT NULL THEN coalesce(self_dur, dur) END',
     'The part of dur in which it was the innermost slice, ns; NULL without a dur.'],
    -- Not ipid, which would break the joins of slice to thread and process with USING.
    ['pid', 'integer', 'Its process; NULL if that is unknown, and for interrupts.'],
    -- Stored as the marker has both, such as M3062.
    ['level', 'text = left(level, 1)', 'A marker''s level: D, I, C or M.'],
    ['tags', $$= rtrim(regexp_replace(substr(level, 2), '..', '\&,', 'g'), ',')$$,
     'A marker''s tags: the two-digit numbers of their bits, with commas between them.'],
    ['irq', 'integer', 'The number of an irq, or the vector of a softirq.'],
    ['code', 'bigint', 'The method that a binder call asks for, on both its sides.'],
    ['flags', 'bigint', 'A binder call''s flags; 1 is one-way.'],
    ['dest_node', 'integer', 'The binder object that is called.'],
    ['dest_proc', 'integer', 'The pid that a binder call is sent to.'],
    ['dest_thread', 'integer', 'The tid that a binder call is sent to; 0 if any may take it.'],
    ['ret', 'bigint', 'What a system call returned; an error is a negative errno.']]);

CALL store.declare_table('counter', 'blocks', 'One row per sample of a counter.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['dur', 'bigint', 'Until the next sample of the same counter, ns; NULL for the last.'],
    ['name', 'text',
     'cpu_frequency, cpu_frequency_limits_min, _max, cpu_idle, or a clock''s or marker''s name.'],
    ['value', 'bigint',
     'NULL unless it is a whole number: see exact_value. CPU frequencies are in kHz. cpu_idle is '
     'the idle state plus 1, and 0 when not idle.'],
    ['kind', $$smallint = ('{cpu,clock_rate,clock_state,marker,memory}'::text[])[kind]$$,
     'cpu, clock_rate, clock_state (1 enabled, 0 disabled), marker, or memory (bytes).'],
    ['cpu', 'smallint', 'The CPU that it describes, for kind cpu; for a clock, the event''s cpu_id.'],
    ['ipid', 'process', 'The process, for kinds marker and memory.'],
    -- Stored only where value is NULL, as the digits that were recorded.
    ['exact_value', 'text = coalesce(value::numeric, exact_value::numeric)',
     'Every value, whole or not, as it was recorded.']]);

CALL store.declare_table('block_request', 'blocks',
    'One row each time that a request is issued to a block device''s driver.', ARRAY[
    ['ts', 'bigint', 'When it was issued, ns.'],
    ['dur', 'bigint', 'Its latency: until it completed, ns; NULL if that was not seen.'],
    ['itid', 'thread', 'The thread that issued it, which can be a kernel worker.'],
    ['device', $$bigint = (device >> 20) || ':' || (device & 1048575)$$,
     'The major and minor number, such as 8:0.'],
    ['sector', 'bigint', 'The first sector, in units of 512 bytes; NULL for a flush or a command.'],
    ['bytes', 'bigint', 'The size.'],
    ['operation', 'text', 'read, write, discard, flush or other.'],
    ['rwbs', 'text', 'The kernel''s letters for the operation and its flags, such as WS.'],
    ['error', 'integer', '0, or a negative errno; NULL if not seen.'],
    ['queue_dur', 'bigint', 'From block_rq_insert until it was issued, ns; NULL without that event.'],
    ['submitter_itid', 'thread', 'The thread that inserted it; NULL without that event.']]);
