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

-- By name, so that one that somebody has detached is not forgotten. Look one up by `relname`: by
-- `name` it reads the whole catalogue, which has 100,000 rows for a year.
CALL store.declare_view('store.partition', $$
SELECT relname::text AS name, relation.name AS parent, to_date(right(relname, 8), 'YYYYMMDD') AS day,
       relname
FROM pg_class JOIN store.relation ON relation.name = left(relname, -9)
WHERE relnamespace = 'store'::regnamespace AND relkind = 'r' AND relname ~ '_[0-9]{8}$'
$$);

CREATE INDEX IF NOT EXISTS trace_unexpired_idx ON store.trace (trace_id) WHERE NOT expired;

-- A run goes whole, once its newest trace is old: a part of it would give wrong sums.
CREATE OR REPLACE FUNCTION store.run_is_due(run store.run, first_kept_id bigint) RETURNS boolean
LANGUAGE sql STABLE
RETURN NOT EXISTS (SELECT FROM store.pin WHERE project = (run).project AND build = (run).build)
   AND NOT EXISTS (SELECT FROM store.run_file
                   WHERE run_id = (run).run_id AND trace_id >= first_kept_id);

-- For each project, the lowest place of a commit that a build names. A pin keeps only its own
-- commit: the way from there to today would grow for as long as the pin lasts.
CREATE OR REPLACE FUNCTION store.first_needed_places() RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_object_agg(project, place) FROM (
        SELECT project, min(place) AS place
        FROM (SELECT DISTINCT project, commit FROM store.run
              WHERE NOT EXISTS (SELECT FROM store.pin
                                WHERE (project, build) = (run.project, run.build))) AS measured,
             store.commit_named(project, commit)
        GROUP BY project) AS needed
$$;

-- The chores that only delete rows of one table: those for which `condition` holds, where `old` is
-- the row and $1 the first moment that is kept. Their items are the rows' ctids.
-- To give a new table a retention, add a row here and one in store/maintain.c.
CREATE OR REPLACE FUNCTION store.deletion(wanted text, OUT table_name text, OUT condition text)
LANGUAGE sql IMMUTABLE AS $$
    SELECT table_name, condition FROM (VALUES
    ('rejections_deleted', 'upload', $if$ status = 'rejected' AND finished_at < $1 $if$),

    ('verdicts_deleted', 'verdict', $if$ decided_at < $1 AND NOT (
        EXISTS (SELECT FROM store.pin WHERE (project, build) = (old.project, old.candidate))
        AND NOT EXISTS (SELECT FROM store.verdict WHERE verdict_id > old.verdict_id
                          AND (project, candidate) = (old.project, old.candidate))) $if$),

    -- A regression is open while it is not accepted, no later step has followed, and its scenario
    -- still runs on that branch and model.
    ('change_points_deleted', 'change_point', $if$ detected_at < $1
        AND NOT EXISTS (SELECT FROM store.run WHERE (project, build) = (old.project, old.build))
        AND NOT EXISTS (
            SELECT FROM tracedock.change_point AS latest
            WHERE (project, branch, scenario, model, metric, kind, build)
                = (old.project, old.branch, old.scenario, old.model, old.metric, old.kind, old.build)
              AND verdict = 'regression' AND NOT accepted
              AND NOT EXISTS (SELECT FROM store.change_point WHERE run_at > old.run_at
                                AND (project, branch, scenario, model, metric, kind) = (
                                    old.project, old.branch, old.scenario, old.model, old.metric, 'step'))
              AND EXISTS (SELECT FROM store.run WHERE project = old.project AND run_at >= $1
                            AND coalesce(scenario, '') = old.scenario AND coalesce(model, '') = old.model
                            AND coalesce(branch, '') = old.branch)) $if$),

    -- A merge can come long after the acceptance, so its commit and its step keep it in force too.
    ('acceptances_deleted', 'acceptance', $if$ accepted_at < $1
        AND NOT EXISTS (SELECT FROM store.run WHERE (project, build) = (old.project, old.build))
        AND NOT EXISTS (SELECT FROM store.commit_named(old.project, merged_as))
        AND NOT EXISTS (SELECT FROM store.run WHERE (project, commit) = (old.project, old.merged_as))
        AND NOT EXISTS (SELECT FROM store.change_point
                        WHERE (project, build, metric) = (old.project, old.build, old.metric)) $if$),

    ('commits_deleted', 'commit', $if$ added_at < $1
        AND (place >= ((SELECT store.first_needed_places()) -> project)::integer) IS NOT TRUE
        AND (project, hash) NOT IN (
            SELECT project, store.build_commit(project, build) COLLATE "C" FROM store.pin
            WHERE store.build_commit(project, build) IS NOT NULL) $if$),

    ('branch_commits_deleted', 'branch_commit', $if$
        NOT EXISTS (SELECT FROM store.commit WHERE (project, hash) = (old.project, old.hash)) $if$),

    -- A device's last quarantine tells from when its next one starts, so any run keeps that.
    ('quarantines_deleted', 'quarantine', $if$ until < $1 AND NOT EXISTS (
        SELECT FROM store.run WHERE device = old.device AND (
            run_at BETWEEN old.since AND old.until
            OR NOT EXISTS (SELECT FROM store.quarantine
                           WHERE device = old.device AND until > old.until))) $if$),

    ('notifications_deleted', 'notification', $if$ created_at < store.today() - 30 $if$),

    ('searched_tracks_deleted', 'searched_track', $if$ searched_at < $1 $if$),

    ('device_ranks_deleted', 'device_rank', $if$ ranked_at < $1 $if$),

    -- The record of a deleted upload must outlast its message in Kafka, however short the retention.
    ('corrections_deleted', 'correction', $if$ corrected_at < least($1, store.today() - 30)
        AND NOT EXISTS (SELECT FROM store.upload WHERE upload_id = old.upload_id) $if$),

    ('symbols_deleted', 'symbol_file', $if$ used_at < $1 AND NOT EXISTS (
        SELECT FROM store.symbol_use
        WHERE store.build_key(build_id) = store.build_key(old.build_id)) $if$)
    ) AS deletion (chore, table_name, condition)
    WHERE chore = wanted
$$;

CREATE OR REPLACE FUNCTION store.midnight(day date) RETURNS timestamptz
LANGUAGE sql STABLE
RETURN day::timestamp AT TIME ZONE 'UTC';

CREATE OR REPLACE FUNCTION store.due(chore text, days integer) RETURNS SETOF text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    first_day date := store.first_kept_day(days);
    first_id bigint := store.first_trace_id(first_day);
    deletion record := store.deletion(chore);
BEGIN
    CASE chore
    WHEN 'days_prepared' THEN RETURN QUERY
        SELECT to_char(store.today() + ahead, 'YYYY-MM-DD') FROM generate_series(0, 2) AS ahead
        WHERE NOT store.day_is_ready(store.today() + ahead);
    WHEN 'days_closed' THEN RETURN QUERY
        SELECT to_char(day, 'YYYY-MM-DD') FROM store.day WHERE day < first_day ORDER BY day;
    WHEN 'traces_expired' THEN RETURN QUERY
        SELECT trace_id::text FROM store.trace WHERE trace_id < first_id AND NOT expired
        UNION ALL
        SELECT trace_id::text FROM store.trace WHERE expired AND restored_on < first_day;
    WHEN 'partitions_dropped' THEN RETURN QUERY
        SELECT name FROM store.partition WHERE day < first_day AND day NOT IN (
            SELECT store.day_of(trace_id) FROM store.trace WHERE expired AND restored_on >= first_day)
        ORDER BY parent, day;
    WHEN 'runs_deleted' THEN RETURN QUERY
        SELECT run_id::text FROM store.run
        WHERE run_id IN (SELECT run_id FROM store.run_file WHERE trace_id < first_id)
          AND store.run_is_due(run, first_id);
    WHEN 'traces_deleted' THEN RETURN QUERY
        SELECT trace_id::text FROM store.trace WHERE trace_id < first_id AND NOT EXISTS (
            SELECT FROM store.run_file AS part JOIN store.run USING (run_id)
            WHERE part.trace_id = trace.trace_id AND NOT store.run_is_due(run, first_id));
    WHEN 'tables_analyzed' THEN RETURN QUERY
        SELECT name FROM store.relation WHERE storage = 'blocks' ORDER BY name;
    ELSE RETURN QUERY
        EXECUTE format('SELECT ctid::text FROM store.%I AS old WHERE %s',
                       deletion.table_name, deletion.condition) USING store.midnight(first_day);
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
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$ -- a generic plan locks every day
BEGIN
    ids := ARRAY(SELECT trace_id FROM store.trace
                 WHERE trace_id = ANY (ids) AND trace_id < first_kept_id AND NOT expired
                 FOR NO KEY UPDATE SKIP LOCKED);
    CALL store.keep_named_metrics(ids);
    CALL store.keep_defined_waits(ids);
    CALL store.note_symbol_use(ids);
    UPDATE store.trace SET expired = true, restored_on = NULL WHERE trace_id = ANY (ids);
    RETURN cardinality(ids);
END $$;

-- False if the lock was not to be had.
CREATE OR REPLACE FUNCTION store.try_lock(table_name text, waits boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('LOCK TABLE ONLY store.%I %s', table_name, CASE WHEN NOT waits THEN 'NOWAIT' END);
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- Drops some partitions of one table. It waits once, for that table, and for nothing while it holds it.
--
-- DETACH CONCURRENTLY cannot run in a function, so it would need a role that owns the tables. DROP
-- needs the parent for an instant. Where that is never free, TRUNCATE gives the space back: it
-- locks only the partition, which no load and no query on a newer trace touches.
CREATE OR REPLACE FUNCTION store.drop_partitions(wanted name[], first_kept_day date) RETURNS bigint
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    of_parent text := left(wanted[1], -9);
    children text[];
    child text;
    has_parent boolean;
    dropped bigint := 0;
BEGIN
    -- Keeps out a second `maintain`, and whoever would open the day again.
    LOCK TABLE store.day IN SHARE UPDATE EXCLUSIVE MODE;
    children := ARRAY(
        SELECT name FROM store.partition AS old
        WHERE relname = ANY (wanted) AND parent = of_parent AND day < first_kept_day
          AND NOT EXISTS (SELECT FROM store.day WHERE day = old.day)
          AND NOT EXISTS (SELECT FROM store.trace WHERE (NOT expired OR restored_on IS NOT NULL)
                          AND trace_id >= store.first_trace_id(old.day)
                          AND trace_id < store.first_trace_id(old.day + 1)));
    IF children = '{}' THEN
        RETURN 0;
    END IF;
    has_parent := store.try_lock(of_parent, waits => true);
    FOREACH child IN ARRAY children LOOP
        CONTINUE WHEN NOT store.try_lock(child, waits => false);
        child := format('store.%I', child);
        IF has_parent THEN
            IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = child::regclass AND inhdetachpending) THEN
                EXECUTE format('ALTER TABLE store.%I DETACH PARTITION %s FINALIZE', of_parent, child);
            END IF;
            EXECUTE format('DROP TABLE %s', child);
            dropped := dropped + 1;
        ELSIF pg_relation_size(child) > 0 THEN
            EXECUTE format('TRUNCATE %s', child);
        END IF;
    END LOOP;
    RETURN dropped;
END $$;

CREATE OR REPLACE FUNCTION store.delete_due_rows(chore text, places tid[], first_kept_day date)
RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    deletion record := store.deletion(chore);
    deleted bigint;
BEGIN
    IF deletion.table_name = 'symbol_file' THEN
        -- Until it commits, nobody can see that a load is reading a file's symbols.
        LOCK TABLE ONLY store.symbol_use IN SHARE MODE;
    END IF;
    EXECUTE format('DELETE FROM store.%I AS old WHERE ctid = ANY ($2) AND (%s)',
                   deletion.table_name, deletion.condition)
    USING store.midnight(first_kept_day), places;
    GET DIAGNOSTICS deleted = ROW_COUNT;
    RETURN deleted;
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
                   AND NOT EXISTS (SELECT FROM store.run_file WHERE trace_id = trace.trace_id)
                 FOR UPDATE SKIP LOCKED);
    PERFORM store.drop_restored(ids, 'infinity');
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

-- Returns how many of the items it did. A chore on days, or on whole tables, takes one at a time.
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
        done := store.expire_traces(items::bigint[], first_id)
              + store.drop_restored(items::bigint[], first_day);
    WHEN 'partitions_dropped' THEN
        done := store.drop_partitions(items::name[], first_day);
    WHEN 'runs_deleted' THEN
        done := store.delete_runs(items::bigint[], first_id);
    WHEN 'traces_deleted' THEN
        done := store.delete_traces(items::bigint[], first_id);
    WHEN 'tables_analyzed' THEN
        done := store.analyze_blocks(items[1]);
    ELSE
        done := store.delete_due_rows(chore, items::tid[], first_day);
    END CASE;
    RETURN done;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    RETURN 0;
END $$;
REVOKE ALL ON FUNCTION store.due, store.do_chore FROM PUBLIC;
