-- Tracepoint samples of CPU profiles.

CALL store.declare_table('perf_tracepoint_format', 'rows',
    'One row per tracepoint that a CPU profile describes.', ARRAY[
    ['id', 'bigint', 'The kernel''s number for it; joins to perf_event.config.'],
    ['system', 'text', 'Its group, such as sched.'],
    ['name', 'text', 'Its name, such as sched_switch.'],
    ['format', 'text', 'Its tracefs format file.']],
    key => 'id');

CALL store.declare_table('perf_tracepoint_field', 'blocks',
    'One row per field of each tracepoint sample, without the common_ fields.', ARRAY[
    ['ts', 'bigint', 'The sample''s time, ns on the trace''s timeline.'],
    ['sample_id', 'bigint', 'Joins to perf_sample.id.'],
    ['name', 'text', 'The field, such as next_pid.'],
    ['value', 'bigint', 'A number; unsigned ones from 2^63 up are negative. NULL for the rest.'],
    ['text', 'text', 'A string, or an array as {1,2,3}. NULL for a number.']]);
