-- How a view reaches detail: through the catalogue, a trace at a time. Whatever narrows the
-- traces of a query then narrows the reading, be it a list of ids, a join or a subquery.
--
-- A view is SELECT chosen_id AS trace_id, ... FROM store.catalogue, LATERAL (that trace's rows).

CALL store.declare_view('store.catalogue', 'SELECT trace_id AS chosen_id FROM store.trace');

-- No role is given USAGE on this schema, so its functions are reached through views alone. They can
-- thus read with the owner's rights, as a view does, and a grant on the view is all that it takes.
CREATE SCHEMA IF NOT EXISTS store_scan;
COMMENT ON SCHEMA store_scan IS 'Internal. The functions through which views read a trace.';

-- Makes store_scan.NAME(trace): what store.NAME has of one trace.
--
-- A query that learns its traces as it runs would plan, lock and compile every day's partition.
-- This function is planned for each trace, so it opens one. ROWS gives all traces the same size,
-- with or without statistics. If one row were expected, a join would unpack the trace once per row.
CREATE OR REPLACE PROCEDURE store.declare_scan(relation text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($function$
        CREATE OR REPLACE FUNCTION store_scan.%1$I(bigint) RETURNS SETOF store.%1$I
        LANGUAGE plpgsql STABLE PARALLEL RESTRICTED ROWS 10 SECURITY DEFINER
        SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan
        AS 'BEGIN RETURN QUERY SELECT * FROM store.%1$I WHERE trace_id = $1;
                  IF NOT FOUND THEN PERFORM store.tell_of_absence($1, ''%1$s''); END IF; END'$function$,
        relation);
END $$;

-- The FROM item with the chosen trace's events in a block table.
CREATE OR REPLACE FUNCTION store.chosen_events(table_name text) RETURNS text
LANGUAGE sql STABLE
RETURN store.unpacked(table_name, format('store_scan.%I(chosen_id)', table_name));

-- The planner counts the catalogue joined to an IN or EXISTS subquery as one row, and would unpack
-- the trace once for each of the subquery's values. Columns that seem costly to compare make it
-- hash them instead. They cost nothing in fact, since a strict function is not called for NULL.
CREATE OR REPLACE FUNCTION store.costly(anyelement) RETURNS anyelement
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 100 AS 'BEGIN RETURN $1; END';

CREATE OR REPLACE FUNCTION store.costly_columns(columns text[][]) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT string_agg(format('coalesce(%1$s, store.costly(%1$s)) AS %2$I', shown, name), ', ')
        FROM store.parse_columns(columns));

-- It is declared immutable so that the planner works it out, and leaves out the older partitions.
-- A plan that is kept for days stays right: any id will do, as long as one plan has only one.
CREATE OR REPLACE FUNCTION store.first_recent_id() RETURNS bigint
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN to_char(now() AT TIME ZONE 'UTC' - interval '14 days', 'YYYYMMDD')::bigint * 10000000;
END $$;

-- The FROM item with the chosen trace's rows in an indexed table. A function hides the index from a
-- look-up by key, so the days that are kept by default are read without it.
CREATE OR REPLACE FUNCTION store.chosen_rows(relation text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN format(
    '(SELECT * FROM store.%1$I WHERE trace_id = chosen_id AND trace_id >= store.first_recent_id() '
    'UNION ALL SELECT * FROM store_scan.%1$I(chosen_id) WHERE chosen_id < store.first_recent_id())',
    relation);
