-- Who is working on an upload, and how earlier tries ended. A row is committed before the blob is
-- read, so it outlives a worker that the blob kills. It goes once the upload has an outcome.
--
-- A holder is 'tracedock/<worker>/<serial>'. Its load runs with that as its application_name.
-- These commits do not wait for the disk: if the server crashes, a count is at worst too low.

CREATE TABLE IF NOT EXISTS store.attempt (
    upload_id text COLLATE "C" PRIMARY KEY,
    holder text,                         -- NULL between tries
    expires_at timestamptz NOT NULL,     -- unless a heartbeat comes first
    failures integer NOT NULL DEFAULT 0, -- tries that the blob is blamed for
    takeovers integer NOT NULL DEFAULT 0 -- tries whose whole worker died or froze
);

-- Comes before anything that a load may wait for, so that the heartbeat sees the wait.
CREATE OR REPLACE FUNCTION store.name_transaction(holder text) RETURNS text
LANGUAGE sql STRICT
RETURN set_config('application_name', holder, true);

-- Ends each load whose attempt has passed to another worker, or has expired and is in someone's
-- way. Nothing else would: a client that is frozen in the middle of a COPY escapes all of the
-- server's timeouts.
CREATE OR REPLACE PROCEDURE store.end_stale_loads()
LANGUAGE plpgsql AS $$
DECLARE
    load record;
    expiry timestamptz;
BEGIN
    PERFORM pg_stat_clear_snapshot();
    FOR load IN SELECT pid, application_name FROM pg_stat_activity
                WHERE datname = current_database() AND application_name LIKE 'tracedock/%/%' LOOP
        SELECT expires_at INTO expiry FROM store.attempt WHERE holder = load.application_name;
        CONTINUE WHEN expiry > clock_timestamp();
        -- After a stall of the server, every heartbeat is late.
        CONTINUE WHEN expiry IS NOT NULL AND NOT EXISTS (
            SELECT FROM pg_locks WHERE NOT granted AND load.pid = ANY (pg_blocking_pids(pid)));
        -- It may just have ended in order, and its connection gone on to other work.
        PERFORM pg_stat_clear_snapshot();
        BEGIN
            PERFORM pg_terminate_backend(pid) FROM pg_stat_get_activity(load.pid)
            WHERE application_name = load.application_name;
        EXCEPTION WHEN insufficient_privilege THEN
            RAISE WARNING 'cannot end the stale load in backend % of another role', load.pid;
        END;
    END LOOP;
END $$;

-- Gives {failures, takeovers}, or NULL while another worker's attempt is alive.
CREATE OR REPLACE FUNCTION store.begin_attempt(id text, new_holder text, lifetime interval)
RETURNS json
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
DECLARE
    worker text := split_part(new_holder, '/', 2);
    begun store.attempt;
BEGIN
    SET LOCAL synchronous_commit = off;
    INSERT INTO store.attempt AS earlier (upload_id, holder, expires_at)
    VALUES (id, new_holder, clock_timestamp() + lifetime)
    ON CONFLICT (upload_id) DO UPDATE SET
        holder = excluded.holder,
        expires_at = excluded.expires_at,
        takeovers = earlier.takeovers
                    + coalesce(split_part(earlier.holder, '/', 2) <> worker, false)::integer
    -- A worker finds its own row after an outage in which it could not release it.
    WHERE earlier.holder IS NULL OR split_part(earlier.holder, '/', 2) = worker
       OR earlier.expires_at <= clock_timestamp()
    RETURNING * INTO begun;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF begun.failures + begun.takeovers > 0 THEN
        CALL store.end_stale_loads();
    END IF;
    RETURN json_build_object('failures', begun.failures, 'takeovers', begun.takeovers);
END $$;

-- The heartbeat. Gives 'lost' if the upload is no longer the holder's, 'waiting' if its load
-- waits for a lock, the server's disk or a standby, and otherwise 'working'.
CREATE OR REPLACE FUNCTION store.renew_attempt(id text, own_holder text, lifetime interval)
RETURNS text
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    UPDATE store.attempt SET expires_at = clock_timestamp() + lifetime
    WHERE upload_id = id AND holder = own_holder;
    IF NOT FOUND THEN
        RETURN 'lost';
    END IF;
    -- The load may be waiting for a frozen one of the same content, under another upload id.
    CALL store.end_stale_loads();
    RETURN CASE WHEN EXISTS (SELECT FROM pg_stat_activity WHERE application_name = own_holder
                             AND wait_event_type IN ('Lock', 'LWLock', 'IO', 'IPC'))
                THEN 'waiting' ELSE 'working' END;
END $$;

-- In place of the heartbeat while a worker holds nothing. It may be recording a duplicate, and
-- waiting for a run that a frozen load has locked.
CREATE OR REPLACE FUNCTION store.sweep_attempts() RETURNS void
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
BEGIN
    CALL store.end_stale_loads();
    -- Brought back by a crash of the server, or left by uploads that Kafka has dropped.
    DELETE FROM store.attempt
    WHERE expires_at < now()
      AND (EXISTS (SELECT FROM store.upload WHERE upload.upload_id = attempt.upload_id)
           OR expires_at < now() - interval '30 days');
END $$;

-- After a try without an outcome.
CREATE OR REPLACE FUNCTION store.release_attempt(id text, own_holder text, blamed boolean)
RETURNS void
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    UPDATE store.attempt SET holder = NULL, failures = failures + blamed::integer
    WHERE upload_id = id AND holder = own_holder;
    DELETE FROM store.attempt WHERE upload_id = id AND holder IS NULL AND failures + takeovers = 0;
END $$;

-- After the outcome, whoever brought it about.
CREATE OR REPLACE FUNCTION store.finish_attempt(id text, own_holder text) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
DECLARE
    last_holder text;
BEGIN
    SET LOCAL synchronous_commit = off;
    DELETE FROM store.attempt WHERE upload_id = id RETURNING holder INTO last_holder;
    IF last_holder <> own_holder THEN
        CALL store.end_stale_loads();
    END IF;
END $$;
