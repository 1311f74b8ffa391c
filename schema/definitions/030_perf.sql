-- CPU profiles, from perf.data.

CALL store.declare_table('perf_sample', 'blocks',
    'One row per sample of a CPU profile. Weigh samples by event_count, within one event_type_id.',
    ARRAY[
    ['id', '= row_number', 'Position among the samples of the file, from 0.'],
    ['ts', 'bigint', 'When it was taken, ns on the trace''s timeline.'],
    ['tid', 'integer', 'The sampled thread; with pid, joins to perf_thread if it has a name.'],
    ['pid', 'integer', 'Its process.'],
    ['cpu', 'integer', 'The CPU it ran on; NULL if not recorded.'],
    ['event_type_id', 'integer = coalesce(event_type_id, 0)', 'The event; joins to perf_report.id.'],
    ['event_count', 'bigint', 'The period: how many events this sample stands for.'],
    ['callchain_id', 'integer', 'Its stack; joins to perf_callchain. NULL if it has no address.'],
    ['thread_state',
     $$smallint = CASE thread_state WHEN 1 THEN 'Running' WHEN 2 THEN 'Suspend' ELSE '-' END$$,
     'Running for sched:sched_waking, Suspend for sched:sched_switch, otherwise -.'],
    ['clock_shift', 'bigint = coalesce(clock_shift, 0)',
     'What was added to the recorded time to give ts, ns.'],
    ['timestamp', '= ts - coalesce(clock_shift, 0)', 'The time as recorded, ns.'],
    ['timestamp_trace', '= ts', 'Same as ts.'],
    ['thread_id', '= tid', 'Same as tid.'],
    ['cpu_id', '= cpu', 'Same as cpu.']]);

-- The planner knows little about a new trace, and this shape keeps it from quadratic plans. It
-- expects 1,000 rows from generate_series but 10 from unnest, so a filter on depth does not come
-- out as a single row. DISTINCT ON makes each frame one index lookup, and lets the planner drop
-- that lookup from queries such as max(depth). A filter on first_row, unlike one on source, is
-- expected to keep nearly all rows. Stacks are looked up by id at any age, so they are not read
-- through store.chosen_rows; WITH keeps the planner from scanning those of all traces instead.
-- A WITH around the frames too would speed up joins over many traces, but a join to a few samples
-- would then look up the frames of all the trace's stacks.
CALL store.declare_view('tracedock.perf_callchain', $$
SELECT chosen_id AS trace_id, chain.first_row + link.depth AS id, chain.callchain_id, link.depth,
       link.depth = cardinality(chain.frame_ids) - 1 AS is_leaf,
       frame.name, frame.path, frame.ip, frame.is_kernel, frame.vaddr_in_file,
       frame.offset_to_vaddr, frame.file_id, frame.symbol_id, frame.build_id, frame.file_offset,
       NULL::integer AS source_file_id, frame.line AS line_number,
       coalesce(frame.inlined, false) AS inlined, frame.source_file, frame.line,
       coalesce(chain.cut_short, false) AS cut_short
FROM store.catalogue
CROSS JOIN LATERAL (WITH own AS (SELECT * FROM store.perf_chain WHERE trace_id = chosen_id)
                    TABLE own) AS chain
CROSS JOIN LATERAL generate_series(0, cardinality(chain.frame_ids) - 1) AS link (depth)
LEFT JOIN LATERAL (
    SELECT DISTINCT ON (frame_id) * FROM store.perf_frame
    WHERE trace_id = chosen_id AND frame_id = chain.frame_ids[link.depth + 1]
) AS frame ON frame.frame_id = chain.frame_ids[link.depth + 1]
WHERE chain.first_row IS NOT NULL
$$);

CALL store.describe_view('perf_callchain',
    'One row per frame of each distinct stack of a process. Many samples can share a stack.', ARRAY[
    ['id', 'Row number in the trace, from 0.'],
    ['callchain_id', 'The stack, from 1; joins to perf_sample.'],
    ['depth', '0 is the outermost caller; the sampled function is deepest.'],
    ['is_leaf', 'Whether this is the deepest frame, where the sample was taken.'],
    ['name', 'The function; FILE+0xVADDR without a symbol; @0xIP without a file.'],
    ['path', 'The file mapped at ip, or [kernel.kallsyms]; NULL if there is none.'],
    ['ip', 'Run-time address. Those from 2^63 up are negative: show them with to_hex.'],
    ['is_kernel', 'Whether the address is the kernel''s or a module''s.'],
    ['vaddr_in_file', 'Where the symbol starts in its file; 0 without a symbol.'],
    ['offset_to_vaddr', 'Bytes from there to this address; NULL without a symbol.'],
    ['file_id', 'Joins to perf_files.file_id; -1 if the recording lists no such file.'],
    ['symbol_id', 'Joins to perf_files.serial_id; -1 unless the recording embeds the symbol.'],
    ['build_id', 'The file''s build id in hex; NULL if unknown.'],
    ['file_offset', 'The address as an offset in the file; for the kernel itself, ip.'],
    ['source_file_id', 'Always NULL: see source_file.'],
    ['line_number', 'Same as line.'],
    ['inlined', 'Whether the function was inlined into the frame before, whose address it shares.'],
    ['source_file', 'Its source file; NULL without stored debug information.'],
    ['line', 'The line there: of the address, or of the call to the next frame. NULL if unknown.'],
    ['cut_short', 'Whether the stack lacks its outer callers, since unwinding stopped early.']]);

CALL store.declare_table('perf_files', 'rows',
    'One row per symbol embedded in a CPU profile, and one for each listed file without any.', ARRAY[
    ['id', 'bigint', 'Row number in the trace, from 0.'],
    ['file_id', 'integer', 'The file, from 0. It means nothing in another trace.'],
    ['serial_id', 'integer', 'The symbol, from 0 in order of address; -1 if the file has none.'],
    ['symbol', 'text', 'Its demangled name; NULL if the file has none.'],
    ['path', 'text', 'The file''s path on the device.']],
    key => 'file_id, serial_id');

CALL store.declare_table('perf_thread', 'rows',
    'One row per thread that a CPU profile names. A sampled thread can be missing.', ARRAY[
    ['id', 'integer', 'Row number in the trace, from 0.'],
    ['thread_id', 'integer', 'Thread id on the device.'],
    ['process_id', 'integer', 'Its process.'],
    ['thread_name', 'text', 'Its last name.'],
    ['tid', '= thread_id', 'Same as thread_id.'],
    ['pid', '= process_id', 'Same as process_id.']],
    key => 'thread_id');

CALL store.declare_table('perf_report', 'rows',
    'The events and the command line of a CPU profile.', ARRAY[
    ['id', 'integer', 'Row number in the trace, from 0. For an event, its event_type_id.'],
    ['report_type', 'text', 'config_name (an event), workload_cmd or cmdline.'],
    ['report_value', 'text', 'The event''s name, as in perf_event, or the command.']],
    key => 'id');
