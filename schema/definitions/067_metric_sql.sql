-- Definitions in plain SQL. They run in a load's transaction, with the owner's rights, since a
-- worker may not read events. A role of their own would not do: every role may take advisory locks,
-- change its settings and write large objects, and an owner need not be able to create one.
--
-- So PostgreSQL parses the text before it is stored or tried, and every table, function, operator
-- and type in the parse tree must be one that is allowed here. 068_metric_evaluation.sql adds the
-- time limit, and a read-only subtransaction that is always rolled back.

-- What is checked and what is run. A subquery gives one column and at most one row.
CREATE OR REPLACE FUNCTION store.value_query(query text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN E'SELECT (\n' || query || E'\n)::double precision';

-- Our views of what traces hold. A view without a trace_id is not a definition's business.
CREATE OR REPLACE FUNCTION store.may_read(relation oid) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid AND attname = 'trace_id'
        JOIN store.defined_object ON kind = 'view' AND name = 'tracedock.' || relname
        WHERE pg_class.oid = relation AND relnamespace::regnamespace::text = 'tracedock'
          AND relname NOT IN ('upload', 'run_trace', 'defined_metric'));
END $$;

-- PostgreSQL's own functions that depend on nothing but their arguments, a few that also depend on
-- the locale, and our window functions.
CREATE OR REPLACE FUNCTION store.may_call(routine oid) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_proc WHERE oid = routine AND CASE
            WHEN oid < 16384 THEN provolatile = 'i' OR proname IN (
                'anytextcat', 'textanycat', 'array_to_string', 'concat', 'concat_ws', 'format', 'to_char',
                'to_number', 'to_jsonb', 'jsonb_build_array', 'jsonb_build_object', 'pg_sleep')
            ELSE EXISTS (SELECT FROM store.defined_object WHERE kind = 'routine'
                         AND name = format('tracedock.%s(bigint,bigint,bigint)', proname)
                         AND to_regprocedure(name) = routine AND proname LIKE '%\_window') END);
END $$;

-- The query as PostgreSQL parses it for the body of a function, which is made and undone, and the
-- first type or operator of someone else's that it uses. Nothing of it is run.
--
-- A semicolon could start a second statement. A brace in its place is a syntax error, unless it is
-- inside quotes or a comment, where the semicolon is harmless too.
CREATE OR REPLACE FUNCTION store.parse_query(query text, OUT tree text, OUT foreign_object text)
LANGUAGE plpgsql SET search_path = pg_catalog, tracedock, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    draft text := format('store.draft_metric_%s(bigint)', pg_backend_pid());
BEGIN
    EXECUTE format('CREATE FUNCTION %s RETURNS double precision BEGIN ATOMIC %s; END', draft,
                   store.value_query(replace(query, ';', '{')));
    SELECT prosqlbody::text INTO tree FROM pg_proc WHERE oid = to_regprocedure(draft);
    SELECT min(used.type || ' ' || used.identity) INTO foreign_object
    FROM pg_depend, pg_identify_object(refclassid, refobjid, 0) AS used
    WHERE classid = 'pg_proc'::regclass AND objid = to_regprocedure(draft)
      AND refclassid IN ('pg_type'::regclass, 'pg_operator'::regclass)
      AND used.schema NOT IN ('pg_catalog', 'tracedock');
    RAISE SQLSTATE 'TD000';
EXCEPTION WHEN SQLSTATE 'TD000' THEN
    RETURN;
END $$;

CREATE OR REPLACE FUNCTION store.relations_in(tree text) RETURNS SETOF oid
LANGUAGE sql IMMUTABLE AS $$
    SELECT id[1]::oid FROM regexp_matches(tree, ':relid ([1-9][0-9]*)', 'g') AS id
$$;

CREATE OR REPLACE FUNCTION store.routines_in(tree text) RETURNS SETOF oid
LANGUAGE sql IMMUTABLE AS $$
    SELECT id[1]::oid
    FROM regexp_matches(tree, ':(?:funcid|opfuncid|aggfnoid|winfnoid|tsmhandler) ([1-9][0-9]*)', 'g') AS id
$$;

-- The text of a parse tree is not promised. Should a release change it, finding nothing in a query
-- must not pass for its being harmless.
CREATE OR REPLACE FUNCTION store.can_read_trees() RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    tree text := (store.parse_query(
        'SELECT sum(pg_backend_pid() + 1) + rank() OVER () FROM pg_am TABLESAMPLE system (1)')).tree;
BEGIN
    RETURN 'pg_am'::regclass IN (SELECT store.relations_in(tree))
       AND ARRAY(SELECT proname::text FROM pg_proc WHERE oid IN (SELECT store.routines_in(tree)))
           @> '{sum, pg_backend_pid, int4pl, rank, system}';
END $$;

-- Why a query cannot be a definition, or NULL.
CREATE OR REPLACE FUNCTION store.query_fault(query text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    parsed record;
    refused text;
BEGIN
    IF query !~* '^(\s|\(|--[^\n]*\n|/\*.*\*/)*(select|with|values|table)\M' THEN
        RETURN 'it must be a SELECT';
    ELSIF NOT store.can_read_trees() THEN
        RETURN 'it cannot be checked on this version of PostgreSQL';
    END IF;
    parsed := store.parse_query(query);
    SELECT min(id::regclass::text) INTO refused
    FROM store.relations_in(parsed.tree) AS id WHERE NOT store.may_read(id);
    IF refused IS NOT NULL THEN
        RETURN format('it may not read %s, only the views of a trace''s contents', refused);
    END IF;
    SELECT min(id::regprocedure::text) INTO refused
    FROM store.routines_in(parsed.tree) AS id WHERE NOT store.may_call(id);
    RETURN CASE
        WHEN refused IS NOT NULL THEN format(
            'it may not call %s, only built-in functions that depend on their arguments alone', refused)
        WHEN parsed.foreign_object IS NOT NULL THEN format('it may not use the %s', parsed.foreign_object)
        WHEN parsed.tree LIKE '%:hasForUpdate true%' THEN 'it may not lock rows'
        WHEN parsed.tree ~ ':relid [1-9]' AND parsed.tree NOT LIKE '%:paramkind 0 :paramid 1 %' THEN
            'it would read all traces; add WHERE trace_id = $1' END;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR feature_not_supported
               OR invalid_schema_name OR program_limit_exceeded THEN
    RETURN CASE WHEN query LIKE '%;%' AND SQLERRM LIKE '%"{"%' THEN 'it must be one statement'
                ELSE SQLERRM END;
END $$;

CREATE OR REPLACE FUNCTION store.measure_sql(trace bigint, definition store.metric_definition)
RETURNS store.metric_value
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, tracedock, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    value double precision;
BEGIN
    EXECUTE store.value_query(definition.spec ->> 'sql') INTO value USING trace;
    IF NOT abs(value) < 1e100 THEN
        RAISE 'it gave %, which is no measurement', value;
    END IF;
    IF definition.spec ->> 'combine' = 'last' THEN
        RETURN store.reading_of(trace, definition, value,
                                (SELECT coalesce(end_ts, 0) FROM store.trace AS own WHERE trace_id = trace));
    END IF;
    RETURN store.reading_of(trace, definition, value);
END $$;
