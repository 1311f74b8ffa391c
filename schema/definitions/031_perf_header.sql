-- What a perf.data says about the machine, its events and how it was recorded.

CALL store.declare_table('perf_header', 'rollup',
    'One row per CPU profile: its machine and recorder. NULL where the file does not say.', ARRAY[
    ['dialect', 'text', 'Whose layout the file has: hiperf, linux or simpleperf.'],
    ['byte_order', 'text', 'little or big.'],
    ['hostname', 'text', 'The machine''s name.'],
    ['os_release', 'text', 'The kernel''s release.'],
    ['perf_version', 'text', 'The version of Linux perf.'],
    ['arch', 'text', 'The kernel''s architecture; a process can be 32-bit under a 64-bit one.'],
    ['nr_cpus_available', 'bigint', 'As stored: all CPUs, but for hiperf the offline ones.'],
    ['nr_cpus_online', 'bigint', 'CPUs that were online.'],
    ['nr_cpus',
     $$= nr_cpus_available + CASE dialect WHEN 'hiperf' THEN nr_cpus_online ELSE 0 END$$,
     'All CPUs, in every dialect.'],
    ['cpu_desc', 'text', 'The CPU''s model name.'],
    ['cpu_id', 'text', 'Its vendor, family, model and stepping, or its id register.'],
    ['total_mem_kb', 'bigint', 'Memory, in units of 1,024 bytes.'],
    ['cmdline', 'text', 'The recorder''s arguments, joined by spaces.'],
    ['workload_cmd', 'text', 'The program that hiperf launched.'],
    ['record_time', 'text', 'hiperf''s start by the device''s clock, which is often unset.'],
    ['compression_version', 'bigint', 'Version of the compression header of perf record -z.'],
    ['compression_type', 'bigint', '1 is zstd.'],
    ['compression_level', 'bigint', 'The compressor''s level.'],
    ['compression_ratio', 'bigint', 'Original size over compressed size; 0 in pipe mode.'],
    ['compression_mmap_len', 'bigint', 'Size of the buffers that were compressed, bytes.']]);

CALL store.declare_table('perf_event', 'rollup', 'One row per event of a CPU profile.', ARRAY[
    ['event_type_id', 'integer', 'Position in the file, from 0; joins to perf_sample.'],
    ['name', 'text', 'stored_name, or canonical_name where there is none.'],
    ['stored_name', 'text', 'The recorder''s name for it; NULL if the file gives none.'],
    ['canonical_name', 'text', 'The same for every recorder and spelling, such as cycles:u.'],
    ['type', 'bigint', '0 hardware, 1 software, 2 tracepoint, 3 cache, 4 raw; see perf_pmu.'],
    ['config', 'bigint', 'Which event of that type.'],
    ['frequency', 'bigint', 'Samples per second asked for; NULL if sampled by period.'],
    ['period', 'bigint', 'Events per sample; NULL if sampled by frequency, or only counted.'],
    ['call_stack', 'text', 'How stacks were taken: none, fp, dwarf or lbr.'],
    ['sample_type', 'bigint', 'The PERF_SAMPLE_* bits: what each sample holds.'],
    ['read_format', 'bigint', 'The PERF_FORMAT_* bits: what a counter reading holds.'],
    ['flags', 'bigint', 'The flags of perf_event_attr; bit 0 is disabled.'],
    ['clock_id', 'integer', 'The Linux clock id of its times; NULL for the kernel''s perf clock.'],
    ['combined_name', 'text', 'On a hybrid CPU, the event that sums it over all types of core.']],
    key => 'event_type_id');

CALL store.declare_table('perf_build_id', 'rows',
    'One row per file that Linux perf or simpleperf lists with its build id.', ARRAY[
    ['path', 'text', 'The file''s path on the device, or [kernel.kallsyms].'],
    ['build_id', 'text', 'In hex, without padding; NULL if it is all zeros.'],
    ['is_kernel', 'boolean', 'Whether it is a kernel or a module.'],
    ['is_guest', 'boolean', 'Whether it belongs to a virtual machine''s guest.']]);

CALL store.declare_table('perf_cpu', 'rows',
    'One row per CPU of a profiled machine. Only Linux perf records this, and old versions do not.',
    ARRAY[
    ['cpu', 'integer', 'Joins to perf_sample.cpu.'],
    ['core_id', 'integer', 'Its core within the socket; NULL if it is offline.'],
    ['die_id', 'integer', 'Its die; NULL if not recorded.'],
    ['socket_id', 'integer', 'Its socket; NULL if it is offline.']]);

CALL store.declare_table('perf_cpu_siblings', 'rows',
    'One row per set of CPUs that share a socket, a die or a core.', ARRAY[
    ['level', 'text', 'What they share: socket (core siblings), die or core (thread siblings).'],
    ['position', 'integer', 'Position among the sets of that level, from 0.'],
    ['cpus', 'text', 'The CPUs, such as 0-3,8.']]);

CALL store.declare_table('perf_numa_node', 'rows',
    'One row per NUMA node of a profiled machine.', ARRAY[
    ['node', 'integer', 'The node''s number.'],
    ['total_mem_kb', 'bigint', 'Its memory, in units of 1,024 bytes.'],
    ['free_mem_kb', 'bigint', 'How much of that was free.'],
    ['cpus', 'text', 'Its CPUs, such as 0-3,8.']]);

CALL store.declare_table('perf_pmu', 'rows',
    'One row per source of events on a profiled machine.', ARRAY[
    ['type', 'bigint', 'Joins to perf_event.type.'],
    ['name', 'text', 'Its name, such as cpu or intel_pt.']]);

CALL store.declare_table('perf_group', 'rows',
    'One row per group of events that were counted together.', ARRAY[
    ['name', 'text', 'Its name, or {anon_group}.'],
    ['leader', 'integer', 'The event_type_id of its first event; the others follow it.'],
    ['members', 'integer', 'How many events it has, the leader included.']]);

CALL store.declare_table('perf_meta_info', 'rows',
    'One row per fact that simpleperf notes about a recording.', ARRAY[
    ['key', 'text', 'Such as android_version, product_props or simpleperf_version.'],
    ['value', 'text', 'As stored.']]);

CALL store.declare_table('recording_config', 'rollup',
    'How a trace was recorded: one row per recorder or plugin.', ARRAY[
    ['source', 'text', 'The recorder or plugin, such as hiperf, perf or simpleperf.'],
    ['config', 'jsonb', 'Every setting, with defaults filled in.'],
    ['comparable', 'text',
     'The settings that change the numbers, as key=value sorted by key and joined by "; ". Runs '
     'are comparable if these are equal.']],
    key => 'source');
