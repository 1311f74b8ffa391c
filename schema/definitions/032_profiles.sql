-- Roll-ups of CPU profiles, from codec/metrics/profile.c. Their names hold no ids or addresses,
-- so rows of different runs and builds can be compared.

CALL store.declare_table('profile_function', 'rollup',
    'One row per event, process and function of a CPU profile.', ARRAY[
    ['event', 'text', 'The sampled event. Never add periods across events: their units differ.'],
    ['process', 'text', 'The process''s last name, with ids replaced by #.'],
    ['library', 'text', 'The base name of the function''s file, or [unknown].'],
    ['function', 'text', 'Without compiler suffixes; [unknown] for all frames without a symbol.'],
    ['self_period', 'bigint', 'Summed period of the samples taken in the function itself.'],
    ['total_period', 'bigint', 'The same with its callees. Recursion counts once per sample.'],
    ['samples', 'bigint', 'How many samples make up self_period.'],
    ['total_samples', 'bigint', 'How many make up total_period.']]);

CALL store.declare_table('profile_line', 'rollup',
    'One row per event, process, function and source line, for the 1,000 heaviest of an event.',
    ARRAY[
    ['event', 'text', 'The sampled event.'],
    ['process', 'text', 'The process, as in profile_function.'],
    ['library', 'text', 'The library, as in profile_function.'],
    ['function', 'text', 'The function, as in profile_function.'],
    ['source_file', 'text', 'Its file, as in perf_callchain; NULL if unknown.'],
    ['line', 'integer', 'The line in that file.'],
    ['self_period', 'bigint', 'Summed period of the samples taken on the line itself.'],
    ['total_period', 'bigint', 'The same with what it calls. Recursion counts once per sample.']]);

CALL store.declare_table('profile_library', 'rollup',
    'One row per event, process and library of a CPU profile.', ARRAY[
    ['event', 'text', 'The sampled event.'],
    ['process', 'text', 'The process''s last name, with ids replaced by #.'],
    ['library', 'text', 'The file''s base name, or [unknown].'],
    ['self_period', 'bigint', 'Summed period of the samples taken in the library itself.'],
    ['total_period', 'bigint', 'That of the samples with the library anywhere in their stack.'],
    ['samples', 'bigint', 'How many samples make up self_period.'],
    ['total_samples', 'bigint', 'How many make up total_period.']]);

CALL store.declare_table('profile_thread', 'rollup',
    'One row per event, process and thread name of a CPU profile.', ARRAY[
    ['event', 'text', 'The sampled event.'],
    ['process', 'text', 'The process''s last name, with ids replaced by #.'],
    ['thread', 'text', 'The thread''s last name, with ids replaced by #.'],
    ['period', 'bigint', 'Summed period of the threads of that name.'],
    ['samples', 'bigint', 'How many samples make it up.']]);

CALL store.declare_table('profile_process', 'rollup',
    'One row per event and process name of a CPU profile.', ARRAY[
    ['event', 'text', 'The sampled event.'],
    ['process', 'text', 'The process''s last name, with ids replaced by #.'],
    ['period', 'bigint', 'Summed period of the processes of that name.'],
    ['samples', 'bigint', 'How many samples make it up.']]);

CALL store.declare_table('profile_gap', 'rollup',
    'The samples of a CPU profile that lack a name or callers, by event, process, cause and file.',
    ARRAY[
    ['event', 'text', 'The sampled event.'],
    ['process', 'text', 'The process, as in profile_function.'],
    ['lacks', 'text', 'name (of the sampled function) or callers. A sample can lack both.'],
    ['cause', 'text', 'Why, such as no_build_id, no_symbols, no_jit_map or cut_no_binary.'],
    ['path', 'text', 'The file that was sampled, or where the stack ends; NULL if none is to blame.'],
    ['build_id', 'text', 'Its build id in hex; NULL if unknown.'],
    ['period', 'bigint', 'Summed period.'],
    ['samples', 'bigint', 'How many samples make it up.']]);

-- Call trees. A root has an event and a process; every other node a parent and a function.
CALL store.declare_table('profile_node', 'rollup', NULL, ARRAY[
    ['period', 'bigint'],
    ['folded_period', 'bigint'],
    ['samples', 'bigint'],
    ['node_id', 'integer'],
    ['parent_id', 'integer'],
    ['event', 'text'],
    ['process', 'text'],
    ['library', 'text'],
    ['function', 'text']],
    key => 'parent_id');

-- In PL/pgSQL so that it is not inlined: the planner's guess at a recursion's size would cost
-- more in JIT compilation than the walk takes. OFFSET 0 keeps each step an index lookup.
CREATE OR REPLACE FUNCTION store.profile_paths(trace bigint, root integer)
RETURNS TABLE (stack text[], libraries text[], period bigint, folded_period bigint, samples bigint)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 200 SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH RECURSIVE path AS (
        SELECT node_id, '{}'::text[] AS stack, '{}'::text[] AS libraries, period, folded_period,
               samples
        FROM store.profile_node WHERE trace_id = trace AND parent_id IS NULL AND node_id = root
        UNION ALL
        SELECT callee.node_id, stack || callee.function, libraries || callee.library,
               callee.period, callee.folded_period, callee.samples
        FROM path CROSS JOIN LATERAL (
            SELECT * FROM store.profile_node
            WHERE trace_id = trace AND parent_id = path.node_id OFFSET 0) AS callee)
    SELECT stack, libraries, period, folded_period, samples FROM path WHERE samples > 0;
END $$;

CALL store.declare_view('tracedock.profile_stack', $$
SELECT root.trace_id, root.event, root.process, path.*
FROM store.profile_node AS root
CROSS JOIN LATERAL store.profile_paths(root.trace_id, root.node_id) AS path
WHERE root.parent_id IS NULL
$$);

CALL store.describe_view('profile_stack',
    'One row per event, process and stack of a CPU profile, for flame graphs. Beyond the 2,000 '
    'heaviest call-tree nodes of an event, stacks are cut short; the sums stay exact.', ARRAY[
    ['event', 'The sampled event.'],
    ['process', 'The process''s last name, with ids replaced by #.'],
    ['stack', 'Functions as in profile_function, outermost first. Empty if all were cut.'],
    ['libraries', 'The library of each of them.'],
    ['period', 'Summed period of the samples with this stack, or cut short to it.'],
    ['folded_period', 'The part of period that comes from stacks that were cut short.'],
    ['samples', 'How many samples make up period.']]);

-- The planner expects <> to keep nearly all rows, and = nearly none.
CALL store.declare_view('tracedock.perf_weight', $$
SELECT trace_id, event, process, thread, callchain_id, period, samples
FROM store.any_weight WHERE source <> 'arkts'
$$);

CALL store.describe_view('perf_weight',
    'One row per event, thread and stack of a CPU profile: the roll-ups'' input, never cut short.',
    ARRAY[
    ['event', 'The sampled event, as in profile_function.'],
    ['process', 'The process, as in profile_function.'],
    ['thread', 'The thread, as in profile_thread.'],
    ['callchain_id', 'The stack; joins to perf_callchain. NULL if it has no address.'],
    ['period', 'Summed period.'],
    ['samples', 'How many samples make it up.']]);
