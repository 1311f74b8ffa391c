-- Roll-ups of CPU profiles, from codec/metrics/profile.c. Their names hold no ids or addresses,
-- so rows of different runs and builds can be compared.

CALL store.declare_bundled_table('profile_function', 'rollup',
    'One row per event, process and function of a CPU profile.', ARRAY[
    ['event', 'text', 'The sampled event. Never add periods across events: their units differ.'],
    ['process', 'text', 'The process''s last name, with ids replaced by #.'],
    ['library', 'text', 'The base name of the function''s file, or [unknown].'],
    ['function', 'text', 'Without compiler suffixes; [unknown] for all frames without a symbol.'],
    ['self_period', 'bigint', 'Summed period of the samples taken in the function itself.'],
    ['total_period', 'bigint', 'The same with its callees. Recursion counts once per sample.'],
    ['samples', 'bigint', 'How many samples make up self_period.'],
    ['total_samples', 'bigint', 'How many make up total_period.']]);

CALL store.declare_bundled_table('profile_line', 'rollup',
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

CALL store.declare_bundled_table('profile_library', 'rollup',
    'One row per event, process and library of a CPU profile.', ARRAY[
    ['event', 'text', 'The sampled event.'],
    ['process', 'text', 'The process''s last name, with ids replaced by #.'],
    ['library', 'text', 'The file''s base name, or [unknown].'],
    ['self_period', 'bigint', 'Summed period of the samples taken in the library itself.'],
    ['total_period', 'bigint', 'That of the samples with the library anywhere in their stack.'],
    ['samples', 'bigint', 'How many samples make up self_period.'],
    ['total_samples', 'bigint', 'How many make up total_period.']]);

CALL store.declare_bundled_table('profile_thread', 'rollup',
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

-- Call trees. Every node but a root has a function, and a parent with a lower id. Among plain rows,
-- only a root has its event and process.
CALL store.declare_bundled_table('profile_node', 'rollup', NULL, ARRAY[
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

DO $$
BEGIN
    CREATE TYPE store.call_path AS (process text, stack text[], libraries text[]);
EXCEPTION WHEN duplicate_object THEN
    NULL; -- CREATE TYPE has no IF NOT EXISTS
END $$;

-- One pass over an event's nodes, since a bundle has no index to find a node's callees by.
CREATE OR REPLACE FUNCTION store.profile_paths(trace bigint, of_event text)
RETURNS TABLE (process text, stack text[], libraries text[], period bigint, folded_period bigint,
               samples bigint)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 200 SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    paths store.call_path[]; -- by node id
    path store.call_path;
    node store.any_profile_node;
BEGIN
    FOR node IN SELECT * FROM store.any_profile_node
                WHERE trace_id = trace AND (event = of_event OR event IS NULL) ORDER BY node_id LOOP
        IF node.parent_id IS NULL THEN
            path := (node.process, '{}'::text[], '{}'::text[]);
        ELSE
            path := paths[node.parent_id];
            CONTINUE WHEN path.stack IS NULL; -- of another event
            path := (path.process, path.stack || node.function, path.libraries || node.library);
        END IF;
        paths[node.node_id] := path;
        CONTINUE WHEN (node.samples > 0) IS NOT TRUE;
        process := path.process;
        stack := path.stack;
        libraries := path.libraries;
        period := node.period;
        folded_period := node.folded_period;
        samples := node.samples;
        RETURN NEXT;
    END LOOP;
END $$;

CALL store.declare_view('tracedock.profile_stack', $$
SELECT trace.trace_id, sampled.event, path.*
FROM store.trace,
LATERAL (SELECT DISTINCT event FROM store.profile_process WHERE trace_id = trace.trace_id) AS sampled,
LATERAL store.profile_paths(trace.trace_id, sampled.event) AS path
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
