-- The ArkTS runtime's CPU profiles and heap snapshots.

CALL store.declare_table('js_cpu_sample', 'blocks',
    'One row per sample of an ArkTS CPU profile. Weigh samples by dur.', ARRAY[
    ['ts', 'bigint', 'When it was taken, ns.'],
    ['dur', 'bigint', 'Until the next sample or the end of the profile, ns.'],
    ['itid', 'thread', 'The sampled thread.'],
    ['ipid', 'process', 'Its process; NULL if the trace lacks the plugin''s configuration.'],
    ['callchain_id', 'integer', 'Its stack; joins to js_cpu_frame. NULL if it is empty.']]);

-- A script's frame has no addresses, so the two offsets hold its line and column.
CALL store.declare_view('tracedock.js_cpu_frame', $$
SELECT trace_id, callchain_id, depth, is_leaf, name, path AS url,
       nullif(file_offset, 0) AS line_number, nullif(symbol_offset, 0) AS column_number
FROM store.stack_row WHERE source = 'arkts'
$$);

CALL store.describe_view('js_cpu_frame', 'The frames of each distinct ArkTS stack.', ARRAY[
    ['callchain_id', 'The stack; joins to js_cpu_sample.callchain_id.'],
    ['depth', '0 is the outermost caller.'],
    ['is_leaf', 'Whether it is the innermost frame.'],
    ['name', 'The function; or (anonymous), (program), (idle) or (garbage collector).'],
    ['url', 'Its script; NULL if it has none.'],
    ['line_number', 'Where the function starts, from 1; NULL if unknown.'],
    ['column_number', 'The column there, from 1; NULL if unknown.']]);

CALL store.declare_table('js_heap_snapshot', 'rollup',
    'One row per whole ArkTS heap snapshot.', ARRAY[
    ['snapshot_id', 'integer', 'From 1, in the order taken.'],
    ['ts', 'bigint', 'When its first part arrived, ns.'],
    ['dur', 'bigint', 'Until its last part arrived, ns.'],
    ['ipid', 'process', 'The process; NULL if the trace lacks the plugin''s configuration.'],
    ['objects', 'bigint', 'How many objects it has.'],
    ['size', 'bigint', 'Their bytes.']],
    key => 'snapshot_id');

CALL store.declare_bundled_table('js_heap_class', 'rollup',
    'One row per ArkTS heap snapshot and class.', ARRAY[
    ['snapshot_id', 'integer', 'Joins to js_heap_snapshot.'],
    ['class', 'text', 'The constructor''s name; or a kind in brackets, such as (string).'],
    ['objects', 'bigint', 'How many objects.'],
    ['size', 'bigint', 'Their own bytes, without those of the objects that they refer to.']],
    key => 'snapshot_id');
