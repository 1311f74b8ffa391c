-- Call stacks of all recorders, from codec/model/stacks. The tables are named after perf, which
-- used them first. `source` is the recorder, and NULL for perf.

-- One row per location, followed by one for each function that was inlined there.
CALL store.declare_table('perf_frame', 'rows', NULL, ARRAY[
    ['frame_id', 'integer'],
    ['ip', 'bigint'],
    ['is_kernel', 'boolean'],
    ['path', 'text'],
    ['build_id', 'text'],
    ['file_offset', 'bigint'],
    ['file_id', 'integer'],
    ['symbol_id', 'integer'],
    ['vaddr_in_file', 'bigint'],
    ['offset_to_vaddr', 'bigint'], -- NULL if the location has no symbol
    ['anchor', 'smallint'], -- enum td_anchor; NULL if stored symbols do not apply
    ['anchor_offset', 'bigint'],
    ['name', 'text'],
    ['symbol_offset', 'bigint'], -- as a plugin gave it
    ['is_return_address', 'boolean'],
    ['is_embedded', 'boolean'], -- the recording gave the name
    ['inlined', 'boolean'],
    ['line', 'integer'],
    ['source_file', 'text']],
    key => 'frame_id');

-- One row per distinct stack. perf counts its callchain ids from 1, and the plugins together count
-- theirs. frame_ids has the outermost caller first, and first_row is the perf_callchain.id of that
-- frame; NULL for a plugin's.
CALL store.declare_table('perf_chain', 'rows', NULL, ARRAY[
    ['callchain_id', 'integer'],
    ['first_row', 'bigint'],
    ['frame_ids', 'integer[]'],
    ['source', 'text'],
    ['cut_short', 'boolean']],
    key => 'callchain_id');

-- What the profile roll-ups and allocation_site are made from, kept so that symbols that arrive
-- later can remake them.
CALL store.declare_table('perf_weight', 'blocks', NULL, ARRAY[
    ['event', 'text'],
    ['process', 'text'],
    ['thread', 'text'],
    ['callchain_id', 'integer'],
    ['period', 'bigint'],
    ['samples', 'bigint'],
    ['source', 'text']]);

CALL store.declare_table('allocation_stack', 'blocks', NULL, ARRAY[
    ['process', 'text'],
    ['kind', 'smallint'],
    ['allocated_bytes', 'bigint'],
    ['allocated_count', 'bigint'],
    ['live_bytes', 'bigint'],
    ['live_count', 'bigint'],
    ['callchain_id', 'integer']]);

-- Where format 1 kept the plugins' stacks. Nothing adds to these.
CALL store.declare_table('stack_frame', 'rows', NULL, ARRAY[
    ['frame_id', 'integer'], ['ip', 'bigint'], ['name', 'text'], ['path', 'text'],
    ['file_offset', 'bigint'], ['symbol_offset', 'bigint']],
    key => 'frame_id');

CALL store.declare_table('stack', 'rows', NULL, ARRAY[
    ['callchain_id', 'integer'], ['source', 'text'], ['frame_ids', 'integer[]']],
    key => 'callchain_id');

CALL store.declare_table('stack_weight', 'rows', NULL, ARRAY[
    ['event', 'text'], ['process', 'text'], ['thread', 'text'], ['callchain_id', 'integer'],
    ['period', 'bigint'], ['samples', 'bigint']]);

-- Readers use the next three, which cover both layouts. Frame ids count apart in each `layout`.
CALL store.declare_view('store.any_frame', $$
SELECT trace_id, 2 AS layout, frame_id, ip, is_kernel, path, build_id, file_offset, file_id,
       symbol_id, vaddr_in_file, offset_to_vaddr, anchor, anchor_offset, name, symbol_offset,
       is_return_address,
       coalesce(is_embedded, anchor IS NULL AND offset_to_vaddr IS NOT NULL) AS is_embedded,
       coalesce(inlined, false) AS inlined, line, source_file,
       CASE WHEN inlined OR offset_to_vaddr IS NOT NULL THEN name END AS function
FROM store.perf_frame
UNION ALL
SELECT trace_id, 1, frame_id, ip, false, path, NULL, file_offset, -1, -1, 0::bigint,
       CASE WHEN name <> '' THEN symbol_offset END, NULL, NULL, name, symbol_offset, false,
       name <> '', false, NULL, NULL, nullif(name, '')
FROM store.stack_frame
$$);

CALL store.declare_view('store.any_stack', $$
SELECT trace_id, 2 AS layout, coalesce(source, 'perf') AS source, callchain_id, frame_ids,
       coalesce(cut_short, false) AS cut_short
FROM store.perf_chain
UNION ALL
SELECT trace_id, 1, source, callchain_id, frame_ids, false FROM store.stack
$$);

CALL store.declare_scan('perf_weight');
CALL store.declare_scan('stack_weight');
CALL store.declare_view('store.any_weight', format($$
SELECT chosen_id AS trace_id, weight.*
FROM store.catalogue, LATERAL (
    SELECT row_number, coalesce(source, 'perf') AS source, event, process, thread, callchain_id,
           period, samples
    FROM %s
    UNION ALL
    SELECT -1 - callchain_id::bigint, 'arkts', event, process, thread, callchain_id, period, samples
    FROM store_scan.stack_weight(chosen_id)) AS weight
$$, store.chosen_events('perf_weight')));

-- A flame graph asks this of every trace, and planning takes far longer than the answer.
CREATE OR REPLACE FUNCTION store.has_weights(trace bigint) RETURNS boolean
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN EXISTS (SELECT FROM store.any_weight WHERE trace_id = trace);
END $$;

CALL store.declare_view('store.allocation_row',
    'SELECT * FROM ' || store.unpacked('allocation_stack', 'store.allocation_stack'));

-- One row per frame of each stack, for the plugins' views. WITH keeps the subquery whole, so that
-- it runs once for each trace, and still lets filters in.
CALL store.declare_scan('any_stack');
CALL store.declare_scan('any_frame');
CALL store.declare_view('store.stack_row', format($$
SELECT chosen_id AS trace_id, frame.*
FROM store.catalogue, LATERAL (
    WITH s AS (
        SELECT layout, source, callchain_id, cardinality(frame_ids) AS frame_count,
               generate_series(0, cardinality(frame_ids) - 1) AS depth, unnest(frame_ids) AS frame_id
        FROM %s AS stack)
    SELECT s.source, s.callchain_id, s.depth, s.depth = s.frame_count - 1 AS is_leaf,
           f.ip, f.name, f.path, f.file_offset,
           coalesce(f.offset_to_vaddr, f.symbol_offset) AS symbol_offset,
           f.build_id, f.inlined, f.source_file, f.line
    FROM s JOIN %s AS f USING (layout, frame_id)) AS frame
$$, store.chosen_rows('any_stack'), store.chosen_rows('any_frame')));
