-- What a sample of a CPU profile carries besides its stack.

CALL store.declare_table('perf_counter', 'blocks',
    'One row per counter value that a sample read, as with perf record -e ''{a,b}:S''.', ARRAY[
    ['ts', 'bigint', 'The sample''s time, ns on the trace''s timeline.'],
    ['sample_id', 'bigint', 'Joins to perf_sample.id.'],
    ['event_type_id', 'integer', 'The counted event; NULL if the recording does not describe it.'],
    ['counter_id', 'bigint', 'An event has a counter for each CPU or thread; NULL if not recorded.'],
    ['value', 'bigint', 'The counter''s running total.'],
    ['increase', 'bigint', 'Since that counter''s last value. Sum this.'],
    ['time_enabled', 'bigint', 'Running total, ns; NULL if not recorded.'],
    ['time_running', 'bigint', 'Less than time_enabled if events took turns on the CPU.']]);

CALL store.declare_table('perf_branch', 'blocks',
    'One row per branch that the CPU took last before a sample.', ARRAY[
    ['ts', 'bigint', 'The sample''s time, ns on the trace''s timeline.'],
    ['sample_id', 'bigint', 'Joins to perf_sample.id.'],
    ['age', 'smallint', '0 is the latest.'],
    ['from_ip', 'bigint', 'Run-time address. Those from 2^63 up are negative.'],
    ['to_ip', 'bigint', 'Its target.'],
    ['mispredicted', 'boolean', 'NULL if the CPU does not say.'],
    ['cycles', 'integer', 'Since the branch before; NULL if the CPU does not say.']]);
