-- Trace ids and the day partitions that they select. An id reads as YYYYMMDD (UTC) and seven
-- digits, which keeps it exact in JSON. 085_ids.sql gives them out.

CREATE SEQUENCE IF NOT EXISTS store.trace_serial MAXVALUE 9999999 CYCLE;

CREATE OR REPLACE FUNCTION store.first_trace_id(day date) RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN to_char(day::timestamp, 'YYYYMMDD')::bigint * 10000000;

CREATE OR REPLACE FUNCTION store.day_of(trace_id bigint) RETURNS date
LANGUAGE sql STABLE PARALLEL SAFE
RETURN to_date(left(trace_id::text, 8), 'YYYYMMDD');

CREATE OR REPLACE FUNCTION store.today() RETURNS date
LANGUAGE sql STABLE
RETURN (now() AT TIME ZONE 'UTC')::date;

-- The days that take loads, and how many partitions each has. A table declared later makes the
-- count fall short.
CREATE TABLE IF NOT EXISTS store.day (
    day date PRIMARY KEY,
    partitions integer NOT NULL
);

CREATE OR REPLACE FUNCTION store.day_is_ready(wanted date) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce((SELECT partitions FROM store.day WHERE day = wanted), 0)
           = (SELECT count(*) FROM store.relation WHERE storage <> 'rollup');
END $$;

-- LIKE and ATTACH, because CREATE ... PARTITION OF would wait for every running load.
--
-- Statistics on arrays are costly and useless here. Those on a row table's trace_id are harmful:
-- a trace newer than the last ANALYZE would be estimated at one row, which invites a nested loop
-- that unpacks its blocks once per thread. Analyzing a nearly empty table gives the same estimate.
CREATE OR REPLACE PROCEDURE store.create_partition(table_name text, storage text, day date)
LANGUAGE plpgsql AS $$
DECLARE
    parent text := format('store.%I', table_name);
    child text := format('store.%I', table_name || to_char(day, '_YYYYMMDD'));
    no_statistics text;
BEGIN
    IF to_regclass(child) IS NOT NULL THEN
        RETURN;
    END IF;
    SELECT string_agg(format('ALTER %I SET STATISTICS 0', attname), ', ') INTO no_statistics
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = parent::regclass
      AND CASE storage WHEN 'blocks' THEN typcategory = 'A' ELSE attname = 'trace_id' END;

    EXECUTE format('CREATE TABLE %s (LIKE %s INCLUDING COMPRESSION INCLUDING STORAGE) %s',
                   child, parent,
                   CASE storage WHEN 'rows' THEN 'WITH (autovacuum_analyze_threshold = 2000)' END);
    EXECUTE format('ALTER TABLE %s %s', child, no_statistics);
    EXECUTE format('ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (%s) TO (%s)',
                   parent, child, store.first_trace_id(day), store.first_trace_id(day + 1));
END $$;

CREATE OR REPLACE PROCEDURE store.create_day(wanted date)
LANGUAGE plpgsql AS $$
DECLARE
    detail record;
    made integer := 0;
BEGIN
    -- Unlike an advisory lock, this one cannot be taken by a role that only reads.
    LOCK TABLE store.day IN SHARE ROW EXCLUSIVE MODE;
    FOR detail IN SELECT * FROM store.relation WHERE storage <> 'rollup' ORDER BY name LOOP
        CALL store.create_partition(detail.name, detail.storage, wanted);
        made := made + 1;
    END LOOP;
    INSERT INTO store.day VALUES (wanted, made)
    ON CONFLICT (day) DO UPDATE SET partitions = excluded.partitions;
END $$;

-- Gives a day the partitions of the tables that were declared after it, unless retention has
-- closed it meanwhile.
CREATE OR REPLACE PROCEDURE store.complete_day(wanted date)
LANGUAGE plpgsql SET lock_timeout = '30s' AS $$
BEGIN
    LOCK TABLE store.day IN SHARE ROW EXCLUSIVE MODE;
    IF EXISTS (SELECT FROM store.day WHERE day = wanted) THEN
        CALL store.create_day(wanted);
    END IF;
END $$;

-- Makes sure of today's partitions, and of tomorrow's if that needs no waiting. Returns today.
-- Call it in a transaction of its own, never inside a load. Attaching needs the owner's rights.
CREATE OR REPLACE FUNCTION store.prepare_days() RETURNS date
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '30s' AS $$
DECLARE
    today date := store.today();
BEGIN
    IF NOT store.day_is_ready(today) THEN
        CALL store.create_day(today);
    END IF;
    IF NOT store.day_is_ready(today + 1) THEN
        BEGIN
            SET LOCAL lock_timeout = '20ms';
            CALL store.create_day(today + 1);
        EXCEPTION WHEN lock_not_available THEN
            NULL; -- the next load tries again
        END;
    END IF;
    RETURN today;
END $$;
REVOKE ALL ON FUNCTION store.prepare_days FROM PUBLIC;

-- Until the transaction ends, no migration changes the schema and retention leaves the id's day
-- open. Retention cannot see an uncommitted trace, and would drop its rows without marking it.
CREATE OR REPLACE FUNCTION store.begin_load(this_id bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    LOCK TABLE store.migration IN ROW SHARE MODE;
    PERFORM FROM store.day WHERE day = store.day_of(this_id) FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = 'retention has closed the load''s day';
    END IF;
END $$;
REVOKE ALL ON FUNCTION store.begin_load FROM PUBLIC;
