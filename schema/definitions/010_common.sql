-- What any kind of trace can hold.

CALL store.declare_table('quality', 'rollup',
    'What a trace lacks, by kind and subject. The totals are in trace.', ARRAY[
    ['kind', 'text', 'Such as lost_events, unmatched_slices or skipped_events.'],
    ['subject', 'text', 'The plugin, event, field, CPU or table concerned.'],
    ['count', 'bigint', 'How many.']]);

CALL store.declare_table('process', 'rows',
    'One row per process. A reused pid gives several.', ARRAY[
    ['pid', '= store.device_id(ipid)', 'Process id on the device; idle is 0.'],
    ['ipid', 'bigint', 'Unique in the trace. Equal to pid for the first process with that pid.'],
    ['name', 'text', 'Its last name.'],
    ['start_ts', 'bigint', 'When it was forked, ns; NULL if before the trace.'],
    ['end_ts', 'bigint', 'When its main thread exited, ns; NULL if not in the trace.']],
    key => 'ipid');

CALL store.declare_table('thread', 'rows',
    'One row per thread. A reused tid gives several.', ARRAY[
    ['tid', '= store.device_id(itid)', 'Thread id on the device; idle is 0.'],
    ['itid', 'bigint', 'Unique in the trace. Equal to tid for the first thread with that tid.'],
    ['ipid', 'process', 'Its process; NULL if the trace never says.'],
    ['name', 'text', 'Its last name.'],
    ['start_ts', 'bigint', 'When it was created, ns; NULL if before the trace.'],
    ['end_ts', 'bigint', 'When it exited, ns; NULL if not in the trace.']],
    key => 'itid');
