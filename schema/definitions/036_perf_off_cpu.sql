-- Off-CPU time, from hiperf record --offcpu.

CALL store.declare_table('perf_off_cpu', 'blocks',
    'One row per sampled wait of a thread. The roll-ups sum dur as the event off-cpu.', ARRAY[
    ['ts', 'bigint', 'When the thread left the CPU, ns on the trace''s timeline.'],
    ['dur', 'bigint', 'Until its next sample, ns; NULL if there is none.'],
    ['tid', 'integer', 'The thread; with pid, joins to perf_thread if it has a name.'],
    ['pid', 'integer', 'Its process.'],
    ['callchain_id', 'integer', 'The stack at which it left; joins to perf_callchain.'],
    ['sample_id', 'bigint', 'The sample of sched:sched_switch; joins to perf_sample.id.']]);
