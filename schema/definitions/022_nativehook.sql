-- Native allocations.

CALL store.declare_view('tracedock.native_hook_frame', $$
SELECT trace_id, callchain_id, depth, is_leaf, ip, name, path, file_offset, symbol_offset,
       build_id, inlined, source_file, line
FROM store.stack_row WHERE source = 'nativehook'
$$);

CALL store.describe_view('native_hook_frame', 'The frames of each distinct allocation stack.', ARRAY[
    ['callchain_id', 'The stack; joins to native_hook.callchain_id.'],
    ['depth', '0 is the outermost caller.'],
    ['is_leaf', 'Whether it is the innermost frame.'],
    ['ip', 'Its address, as two''s complement.'],
    ['name', 'The function; NULL if unknown.'],
    ['path', 'The file that holds it; NULL if unknown.'],
    ['file_offset', 'Its offset in that file, as the recorder gave it.'],
    ['symbol_offset', 'Its offset in the function.'],
    ['build_id', 'The file''s build id in hex; NULL if unknown.'],
    ['inlined', 'Whether the function was inlined into the frame before, whose address it shares.'],
    ['source_file', 'Its source file; NULL without stored debug information.'],
    ['line', 'The line there: of the address, or of the call to the next frame. NULL if unknown.']]);

CALL store.declare_table('native_hook_site', 'rows',
    'The allocation site of each stack: its innermost function outside the allocator.', ARRAY[
    ['callchain_id', 'integer', 'The stack; joins to native_hook.callchain_id.'],
    ['library', 'text', 'The stable name of the function''s file.'],
    ['function', 'text', 'Its stable name, or [unknown].']],
    key => 'callchain_id');

-- In the order of enum td_allocation_kind.
CREATE OR REPLACE FUNCTION store.allocation_kind(kind smallint) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (ARRAY['malloc', 'mmap', 'fd', 'thread', 'gpu_vk', 'gpu_gles', 'gpu_cl', 'other',
              'arkts_heap', 'js_heap', 'kmp_heap', 'rn_heap', 'ashmem', 'dma', 'so',
              'ark_global_handle'])[kind];

CALL store.declare_table('native_hook', 'blocks', 'One row per native allocation.', ARRAY[
    ['ts', 'bigint', 'When it was made, ns.'],
    ['dur', 'bigint', 'Until its last byte was released, ns; NULL if any is live at the end.'],
    ['kind', 'smallint = store.allocation_kind(kind)',
     'malloc, mmap, or a traced resource such as fd or gpu_vk.'],
    ['size', 'bigint', 'Bytes.'],
    ['live_size', 'bigint', 'How many of them are live at the end; a mapping can be in part.'],
    ['addr', 'bigint', 'Its address, as two''s complement; the last one if it was moved.'],
    ['itid', 'thread', 'The thread that made it.'],
    ['ipid', 'process', 'Its process.'],
    ['callchain_id', 'integer', 'Where it was made; joins to native_hook_frame.'],
    ['release_callchain_id', 'integer', 'Where it was released, if that was recorded.'],
    ['tag', 'text', 'What a mapping or a traced resource is for.'],
    ['live_bytes', 'bigint', 'The process''s live bytes of this kind, just after it.']]);

CALL store.declare_table('native_hook_unmatched', 'blocks',
    'One row per release of something that was allocated before this trace.', ARRAY[
    ['ts', 'bigint', 'When it was released, ns.'],
    ['kind', 'smallint = store.allocation_kind(kind)', 'As in native_hook.'],
    ['addr', 'bigint', 'Its address, as two''s complement.'],
    ['size', 'bigint', 'Bytes, of an munmap; otherwise NULL.'],
    ['ipid', 'process', 'Its process.']]);

CALL store.declare_table('native_hook_statistic', 'blocks',
    'In statistics mode, the running totals of a stack, in each report in which they changed.',
    ARRAY[
    ['ts', 'bigint', 'When they were reported, ns.'],
    ['ipid', 'process', 'The process.'],
    ['kind', 'smallint = store.allocation_kind(kind)', 'As in native_hook.'],
    ['stack_id', 'bigint', 'What the totals are of, in the process. Several can share a callchain_id.'],
    ['callchain_id', 'integer', 'The stack; joins to native_hook_frame. NULL if never defined.'],
    ['apply_count', 'bigint', 'Allocations since the recording began.'],
    ['release_count', 'bigint', 'How many of them have been released.'],
    ['apply_size', 'bigint', 'Bytes allocated since the recording began.'],
    ['release_size', 'bigint', 'How many of them have been released.'],
    ['tag', 'text', 'The mapped file or the library, where the recorder names one.']]);

CALL store.declare_bundled_table('allocation_site', 'rollup',
    'Native allocations by site, from single events or from statistics.', ARRAY[
    ['process', 'text', 'The stable name of the process.'],
    ['kind', 'smallint = store.allocation_kind(kind)', 'As in native_hook.'],
    ['library', 'text', 'As in native_hook_site; [other] for the sum of the smallest sites.'],
    ['function', 'text', 'As in native_hook_site; [other] for the sum of the smallest sites.'],
    ['allocated_bytes', 'bigint', 'Bytes allocated during the recording.'],
    ['allocated_count', 'bigint', 'In how many allocations.'],
    ['live_bytes', 'bigint', 'How many of those bytes are live at the end.'],
    ['live_count', 'bigint', 'In how many allocations.']]);

CALL store.declare_table('allocation_process', 'rollup',
    'Native allocations by process and kind, from single events or from statistics.', ARRAY[
    ['process', 'text', 'The stable name of the process. Several can share one.'],
    ['ipid', 'process', 'The process; NULL if the recording does not say.'],
    ['kind', 'smallint = store.allocation_kind(kind)', 'As in native_hook.'],
    ['allocated_bytes', 'bigint', 'Bytes allocated during the recording.'],
    ['allocated_count', 'bigint', 'In how many allocations.'],
    ['live_bytes', 'bigint', 'How many of those bytes are live at the end.'],
    ['live_count', 'bigint', 'In how many allocations.'],
    ['peak_bytes', 'bigint', 'The most bytes live at once; from statistics, at any report.'],
    ['peak_ts', 'bigint', 'When that was first reached, ns; NULL if nothing was ever live.'],
    ['from_statistics', 'boolean', 'Whether it was recorded in statistics mode.'],
    ['unmatched_releases', 'bigint', 'Releases of what came before the trace; NULL from statistics.']]);

-- The parts of a split recording cannot just be added up: a later part releases what an earlier one
-- left live, and statistics run on from part to part. Parts share the device's pids and stack ids.
-- The planner cannot know the sizes here, so nested loops are ruled out.
CREATE OR REPLACE FUNCTION tracedock.run_allocation_site(run bigint)
RETURNS TABLE (process text, kind text, library text, function text, allocated_bytes numeric,
               allocated_count numeric, live_bytes numeric, live_count numeric)
LANGUAGE sql STABLE SET enable_nestloop = off SET jit = off AS $$
WITH part AS (
    SELECT array_agg(trace_id) AS ids FROM store.run_trace JOIN tracedock.trace USING (trace_id)
    WHERE run_id = run HAVING every(detail IN ('kept', 'restored'))),
allocation AS MATERIALIZED (
    SELECT row_number() OVER () AS id, trace_id, coalesce(pid, 0) AS pid, kind, ts, dur, addr, size,
           live_size, callchain_id
    FROM tracedock.native_hook WHERE trace_id = ANY ((SELECT ids FROM part)::bigint[])),
unmatched AS MATERIALIZED (
    SELECT trace_id, coalesce(pid, 0) AS pid, kind, ts, addr, size
    FROM tracedock.native_hook_unmatched WHERE trace_id = ANY ((SELECT ids FROM part)::bigint[])),
released_later AS (
    SELECT a.id, max(a.live_size) AS bytes
    FROM allocation AS a JOIN unmatched AS u USING (pid, kind, addr)
    WHERE a.dur IS NULL AND u.size IS NULL AND u.trace_id <> a.trace_id AND u.ts >= a.ts
    GROUP BY a.id
    UNION ALL
    SELECT a.id, sum(least(a.addr::numeric + a.size, u.addr::numeric + u.size)
                     - greatest(a.addr, u.addr))
    FROM (SELECT * FROM allocation WHERE kind = 'mmap' AND dur IS NULL) AS a
    JOIN (SELECT * FROM unmatched WHERE size IS NOT NULL) AS u USING (pid, kind)
    WHERE u.trace_id <> a.trace_id AND u.ts >= a.ts
      AND u.addr < a.addr::numeric + a.size AND a.addr < u.addr::numeric + u.size
    GROUP BY a.id),
site AS (SELECT * FROM store.native_hook_site WHERE trace_id = ANY ((SELECT ids FROM part)::bigint[])),
latest AS (
    SELECT DISTINCT ON (pid, kind, stack_id) coalesce(pid, 0) AS pid, kind,
           min(library) OVER stack AS library, min(function) OVER stack AS function,
           apply_size, apply_count, release_size, release_count
    FROM tracedock.native_hook_statistic LEFT JOIN site USING (trace_id, callchain_id)
    WHERE trace_id = ANY ((SELECT ids FROM part)::bigint[])
    WINDOW stack AS (PARTITION BY pid, kind, stack_id)
    ORDER BY pid, kind, stack_id, ts DESC),
figures AS (
    SELECT pid, kind, library, function, size AS bytes, 1 AS count,
           greatest(live_size - coalesce(later.bytes, 0), 0) AS live_bytes,
           (dur IS NULL AND coalesce(later.bytes < live_size, true))::integer AS live_count
    FROM allocation LEFT JOIN site USING (trace_id, callchain_id)
    LEFT JOIN (SELECT id, sum(bytes) AS bytes FROM released_later GROUP BY id) AS later USING (id)
    UNION ALL
    SELECT pid, kind, library, function, apply_size, apply_count,
           greatest(apply_size - release_size, 0), greatest(apply_count - release_count, 0)
    FROM latest),
name AS (
    SELECT coalesce(pid, 0) AS pid, min(nullif(process, '[unknown]')) AS process
    FROM tracedock.allocation_process WHERE trace_id = ANY ((SELECT ids FROM part)::bigint[])
    GROUP BY 1)
SELECT coalesce(process, '[unknown]'), kind, coalesce(library, '[unknown]'),
       coalesce(function, '[unknown]'), sum(bytes), sum(count), sum(live_bytes), sum(live_count)
FROM figures LEFT JOIN name USING (pid) GROUP BY 1, 2, 3, 4
$$;

COMMENT ON FUNCTION tracedock.run_allocation_site(bigint) IS
    'As allocation_site, for all the parts of a run taken as one recording. No rows unless all have their events.';
