-- Retention and upkeep, as a list of chores. store.due lists a chore's items, and store.do_chore
-- does some of them. These two run with the owner's rights, so `maintain` needs no others; they
-- decide themselves what is due, whatever items they are handed.

-- The first day that is kept.
CREATE OR REPLACE FUNCTION store.first_kept_day(days integer) RETURNS date
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF (days >= 1) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'retention keeps at least one whole day';
    END IF;
    RETURN store.today() - days;
END $$;

-- By name, so that one that somebody has detached is not forgotten.
CALL store.declare_view('store.partition', $$
SELECT relname::text AS name, relation.name AS parent, to_date(right(relname, 8), 'YYYYMMDD') AS day
FROM pg_class JOIN store.relation ON relation.name = left(relname, -9)
WHERE relnamespace = 'store'::regnamespace AND relkind = 'r' AND relname ~ '_[0-9]{8}$'
$$);

-- A run goes whole, once its newest trace is old: a part of it would give wrong sums.
CREATE OR REPLACE FUNCTION store.run_is_due(run store.run, first_kept_id bigint) RETURNS boolean
LANGUAGE sql STABLE
RETURN NOT EXISTS (SELECT FROM store.pin WHERE project = (run).project AND build = (run).build)
   AND NOT EXISTS (SELECT FROM store.run_trace
                   WHERE run_id = (run).run_id AND trace_id >= first_kept_id);

CREATE OR REPLACE FUNCTION store.due(chore text, days integer) RETURNS SETOF text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    first_day date := store.first_kept_day(days);
    first_id bigint := store.first_trace_id(first_day);
BEGIN
    CASE chore
    WHEN 'days_prepared' THEN RETURN QUERY
        SELECT to_char(store.today() + ahead, 'YYYY-MM-DD') FROM generate_series(0, 2) AS ahead
        WHERE NOT store.day_is_ready(store.today() + ahead);
    WHEN 'days_closed' THEN RETURN QUERY
        SELECT to_char(day, 'YYYY-MM-DD') FROM store.day WHERE day < first_day ORDER BY day;
    WHEN 'traces_expired' THEN RETURN QUERY
        SELECT trace_id::text FROM store.trace WHERE trace_id < first_id AND NOT expired;
    WHEN 'partitions_dropped' THEN RETURN QUERY
        SELECT name FROM store.partition WHERE day < first_day ORDER BY day, name;
    WHEN 'runs_deleted' THEN RETURN QUERY
        SELECT run_id::text FROM store.run
        WHERE run_id IN (SELECT run_id FROM store.run_trace WHERE trace_id < first_id)
          AND store.run_is_due(run, first_id);
    WHEN 'traces_deleted' THEN RETURN QUERY
        SELECT trace_id::text FROM store.trace WHERE trace_id < first_id AND NOT EXISTS (
            SELECT FROM store.run_trace AS part JOIN store.run USING (run_id)
            WHERE part.trace_id = trace.trace_id AND NOT store.run_is_due(run, first_id));
    WHEN 'rejections_deleted' THEN RETURN QUERY
        SELECT upload_id FROM store.upload
        WHERE status = 'rejected' AND finished_at < first_day::timestamp AT TIME ZONE 'UTC';
    WHEN 'tables_analyzed' THEN RETURN QUERY
        SELECT name FROM store.relation WHERE storage = 'blocks' ORDER BY name;
    END CASE;
END $$;

CREATE OR REPLACE FUNCTION store.prepare_day_ahead(wanted date) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    IF wanted NOT BETWEEN store.today() AND store.today() + 2 THEN
        RETURN 0;
    END IF;
    CALL store.create_day(wanted);
    RETURN 1;
END $$;

-- Marking comes before dropping: an expired trace gives up its hash, so a new upload of the file is
-- loaded, rather than taken for a duplicate of a trace without rows.
CREATE OR REPLACE FUNCTION store.expire_traces(ids bigint[], first_kept_id bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    ids := ARRAY(SELECT trace_id FROM store.trace
                 WHERE trace_id = ANY (ids) AND trace_id < first_kept_id AND NOT expired
                 FOR NO KEY UPDATE SKIP LOCKED);
    CALL store.keep_named_metrics(ids);
    UPDATE store.trace SET expired = true WHERE trace_id = ANY (ids);
    RETURN cardinality(ids);
END $$;

-- DETACH CONCURRENTLY cannot run in a function, so it would need a role that owns the tables. DROP
-- needs the parent for an instant. Where that is never free, TRUNCATE gives the space back: it
-- locks only the partition, which no load and no query on a newer trace touches.
CREATE OR REPLACE FUNCTION store.drop_partition(wanted text, first_kept_day date) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    old store.partition;
    child text := format('store.%I', wanted);
BEGIN
    -- Keeps out a second `maintain`, and whoever would open the day again.
    LOCK TABLE store.day IN SHARE UPDATE EXCLUSIVE MODE;
    SELECT * INTO old FROM store.partition WHERE name = wanted AND day < first_kept_day;
    IF NOT FOUND OR EXISTS (SELECT FROM store.day WHERE day = old.day)
       OR EXISTS (SELECT FROM store.trace WHERE NOT expired
                  AND trace_id >= store.first_trace_id(old.day)
                  AND trace_id < store.first_trace_id(old.day + 1)) THEN
        RETURN 0;
    END IF;
    BEGIN
        IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = child::regclass AND inhdetachpending) THEN
            EXECUTE format('ALTER TABLE store.%I DETACH PARTITION %s FINALIZE', old.parent, child);
        END IF;
        EXECUTE format('DROP TABLE %s', child);
        RETURN 1;
    EXCEPTION WHEN lock_not_available THEN
        IF pg_relation_size(child) > 0 THEN
            EXECUTE format('TRUNCATE %s', child);
        END IF;
        RETURN 0;
    END;
END $$;

CREATE OR REPLACE FUNCTION store.delete_runs(ids bigint[], first_kept_id bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    deleted bigint;
BEGIN
    -- Locked first, so that the next statement sees any trace that has just joined one.
    ids := ARRAY(SELECT run_id FROM store.run WHERE run_id = ANY (ids) FOR UPDATE SKIP LOCKED);
    DELETE FROM store.run WHERE run_id = ANY (ids) AND store.run_is_due(run, first_kept_id);
    GET DIAGNOSTICS deleted = ROW_COUNT;
    RETURN deleted;
END $$;

CREATE OR REPLACE PROCEDURE store.delete_rows(ids bigint[], storages text[])
LANGUAGE plpgsql AS $$
DECLARE
    table_name text;
BEGIN
    FOR table_name IN SELECT name FROM store.relation WHERE storage = ANY (storages) ORDER BY name LOOP
        EXECUTE format('DELETE FROM store.%I WHERE trace_id = ANY ($1)', table_name) USING ids;
    END LOOP;
END $$;

-- Their uploads go with them.
CREATE OR REPLACE FUNCTION store.delete_traces(ids bigint[], first_kept_id bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    ids := ARRAY(SELECT trace_id FROM store.trace
                 WHERE trace_id = ANY (ids) AND trace_id < first_kept_id AND expired
                   AND NOT EXISTS (SELECT FROM store.run_trace WHERE trace_id = trace.trace_id)
                 FOR UPDATE SKIP LOCKED);
    CALL store.delete_rows(ids, '{rollup}');
    DELETE FROM store.trace WHERE trace_id = ANY (ids);
    RETURN cardinality(ids);
END $$;

-- Autovacuum never analyzes a partitioned table. This also analyzes each of its partitions, the
-- nearly empty ones too, which is why the row tables are left out: see store.create_partition.
CREATE OR REPLACE FUNCTION store.analyze_blocks(wanted text) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM store.relation WHERE name = wanted AND storage = 'blocks') THEN
        RETURN 0;
    END IF;
    EXECUTE format('ANALYZE store.%I (trace_id, first_row, row_count, min_ts, max_end)', wanted);
    RETURN 1;
END $$;

-- Returns how many of the items it did. A chore on days or tables takes one item at a time.
-- Others queue behind a lock that is waited for, so the wait is short. It is also well below
-- deadlock_timeout, so that this side is the one to give way.
CREATE OR REPLACE FUNCTION store.do_chore(chore text, days integer, items text[]) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms' SET jit = off AS $$
DECLARE
    first_day date := store.first_kept_day(days);
    first_id bigint := store.first_trace_id(first_day);
    done bigint;
BEGIN
    LOCK TABLE store.migration IN ROW SHARE MODE;
    CASE chore
    WHEN 'days_prepared' THEN
        done := store.prepare_day_ahead(items[1]::date);
    WHEN 'days_closed' THEN
        DELETE FROM store.day WHERE day = items[1]::date AND day < first_day;
        GET DIAGNOSTICS done = ROW_COUNT;
    WHEN 'traces_expired' THEN
        done := store.expire_traces(items::bigint[], first_id);
    WHEN 'partitions_dropped' THEN
        done := store.drop_partition(items[1], first_day);
    WHEN 'runs_deleted' THEN
        done := store.delete_runs(items::bigint[], first_id);
    WHEN 'traces_deleted' THEN
        done := store.delete_traces(items::bigint[], first_id);
    WHEN 'rejections_deleted' THEN
        DELETE FROM store.upload WHERE upload_id = ANY (items) AND status = 'rejected'
           AND finished_at < first_day::timestamp AT TIME ZONE 'UTC';
        GET DIAGNOSTICS done = ROW_COUNT;
    WHEN 'tables_analyzed' THEN
        done := store.analyze_blocks(items[1]);
    END CASE;
    RETURN done;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    RETURN 0;
END $$;
REVOKE ALL ON FUNCTION store.due, store.do_chore FROM PUBLIC;
