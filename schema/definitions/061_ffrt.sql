CALL store.declare_table('ffrt_event', 'blocks',
    'One row per trace event of the FFRT task runtime, paired into a slice or not.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['itid', 'thread', 'The thread that emitted it.'],
    ['cpu', 'smallint', 'The CPU that it ran on.'],
    ['type', 'text', 'A marker letter: B and E, S and F, or C.'],
    ['label', 'text', 'The name.'],
    ['cookie', 'bigint', 'The id of S and F, or the value of C; otherwise 0.']]);

CALL store.declare_table('ffrt_state', 'blocks',
    'One row per state that a task of the FFRT runtime was in.', ARRAY[
    ['ts', 'bigint', 'Start, ns.'],
    ['dur', 'bigint', 'Duration, ns; 0 for done, and NULL if its end was not seen.'],
    ['itid', 'thread', 'The thread that ran the task, or that put it in this state.'],
    ['ipid', 'process', 'The process of the task.'],
    ['task_id', 'bigint', 'The runtime''s number for the task, within its process.'],
    ['name', 'text', 'The task''s label; NULL until the trace shows it running.'],
    ['state', $$smallint = ('{submitted,ready,running,blocked,done}'::text[])[state]$$,
     'submitted, ready, running, blocked or done.']]);
