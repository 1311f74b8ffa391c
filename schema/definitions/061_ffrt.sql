CALL store.declare_table('ffrt_event', 'blocks',
    'One row per trace event of the FFRT task runtime, paired into a slice or not.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['itid', 'thread', 'The thread that emitted it.'],
    ['cpu', 'smallint', 'The CPU that it ran on.'],
    ['type', 'text', 'A marker letter: B and E, S and F, or C.'],
    ['label', 'text', 'The name.'],
    ['cookie', 'bigint', 'The id of S and F, or the value of C; otherwise 0.']]);
