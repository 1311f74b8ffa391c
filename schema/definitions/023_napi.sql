-- Asynchronous N-API work, from nativehook, markers and samples in one trace.

CALL store.declare_table('perf_napi_async', 'blocks',
    'One row per sample taken inside asynchronous N-API work, with the stack that queued the work.',
    ARRAY[
    ['id', '= row_number', 'Row number in the trace, from 0.'],
    ['ts', 'bigint', 'When the sample was taken, ns.'],
    ['traceid', 'text', 'The id that the runtime gave the work.'],
    ['cpu_id', 'integer', 'The sample''s CPU; NULL if not recorded.'],
    ['thread_id', 'integer', 'The thread that ran the work.'],
    ['process_id', 'integer', 'Its process.'],
    ['caller_callchainid', 'integer', 'Where the work was queued; joins to native_hook_frame.'],
    ['callee_callchainid', 'integer', 'The sample''s stack; joins to perf_callchain.'],
    ['perf_sample_id', 'bigint', 'Joins to perf_sample.id.'],
    ['event_count', 'bigint', 'The sample''s period.'],
    ['event_type_id', 'integer', 'Its event; joins to perf_report.id.']]);
