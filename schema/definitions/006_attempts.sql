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
    takeovers integer NOT NULL DEFAULT 0, -- tries whose whole worker died or froze
    -- For the operator.
    since timestamptz NOT NULL DEFAULT now(),
    source text,
    last_error text,
    -- For a trial, which worker/job/trial.h explains.
    stage text CHECK (stage IN ('pausing', 'alone')),
    stage_since timestamptz,
    is_held_up boolean NOT NULL DEFAULT false, -- by a lock, at the last heartbeat
    strikes integer NOT NULL DEFAULT 0,        -- deaths in stage alone, since the last in a pause
    survived interval NOT NULL DEFAULT '0'     -- the longest that one of those tries lasted
);

-- The uploads that an operator wants workers to give up.
CREATE TABLE IF NOT EXISTS store.skip (
    upload_id text COLLATE "C" PRIMARY KEY,
    requested_at timestamptz NOT NULL DEFAULT now(),
    who text NOT NULL,
    reason text
);

CALL store.declare_view('tracedock.unfinished_upload', $$
SELECT upload_id,
       CASE WHEN holder IS NOT NULL AND expires_at > now() THEN 'loading'
            WHEN since IS NOT NULL THEN 'retrying' ELSE 'waiting' END AS state,
       coalesce(since, requested_at) AS since, source, last_error,
       coalesce(failures, 0) AS failures, coalesce(takeovers, 0) AS takeovers, who AS skipped_by
FROM store.attempt FULL JOIN store.skip USING (upload_id)
WHERE store.outcome(upload_id) IS NULL
$$);

CALL store.describe_view('unfinished_upload',
    'The uploads without an outcome that a worker has taken, or that are to be skipped.', ARRAY[
    ['upload_id', 'As in the receipt; tracedock skip takes it.'],
    ['state', 'loading, retrying (between tries), or waiting (no worker has taken it).'],
    ['since', 'When a worker first took it, or else when the skip was asked for.'],
    ['source', 'The Kafka message that carries it.'],
    ['last_error', 'The code and the message of its last failed try.'],
    ['failures', 'Failed tries that count against it.'],
    ['takeovers', 'Workers that died or froze while they had it.'],
    ['skipped_by', 'Who asked to skip it; NULL if nobody did.']]);

-- Comes before anything that a load may wait for, so that the heartbeat sees the wait.
CREATE OR REPLACE FUNCTION store.name_transaction(holder text) RETURNS text
LANGUAGE sql STRICT
RETURN set_config('application_name', holder, true);

-- Ends each load whose attempt has passed to another worker, or has expired and is in someone's
-- way. Nothing else would: a client that is frozen in the middle of a COPY escapes all of the
-- server's timeouts. False if one is left that the current role may not end.
CREATE OR REPLACE FUNCTION store.end_stale_loads_as_caller() RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    all_ended boolean := true;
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
            all_ended := false;
        END;
    END LOOP;
    RETURN all_ended;
END $$;

-- It takes no argument, so a worker cannot turn the owner's rights on any session but a stale load.
CREATE OR REPLACE FUNCTION store.end_stale_loads_as_owner() RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN store.end_stale_loads_as_caller();
REVOKE ALL ON FUNCTION store.end_stale_loads_as_owner FROM PUBLIC;

-- A login may end its own sessions. The owner may end those of the logins that were granted to it.
CREATE OR REPLACE FUNCTION store.try_ending_stale_loads() RETURNS boolean
LANGUAGE sql
RETURN CASE WHEN store.end_stale_loads_as_caller() THEN true
            ELSE store.end_stale_loads_as_owner() END;

-- Every role sees this much of another's sessions.
CREATE OR REPLACE FUNCTION store.waits_for_lock(holder text) RETURNS boolean
LANGUAGE sql
RETURN EXISTS (SELECT FROM pg_stat_activity
               WHERE application_name = holder AND pg_blocking_pids(pid) <> '{}');

-- Gives {failures, takeovers, strikes, survived_ms, rival_remains}, or NULL while another worker's
-- attempt is alive.
CREATE OR REPLACE FUNCTION store.begin_attempt(
    id text, new_holder text, lifetime interval, message text DEFAULT NULL)
RETURNS json
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
DECLARE
    try store.attempt;
    died boolean;
    rival_remains boolean := false;
BEGIN
    SET LOCAL synchronous_commit = off;
    INSERT INTO store.attempt AS earlier (upload_id, expires_at, source)
    VALUES (id, clock_timestamp(), message)
    ON CONFLICT (upload_id) DO UPDATE SET source = coalesce(earlier.source, message)
    RETURNING * INTO try;
    -- A worker finds its own row after an outage in which it could not release it.
    died := coalesce(split_part(try.holder, '/', 2) <> split_part(new_holder, '/', 2), false);
    IF died AND try.expires_at > clock_timestamp() THEN
        RETURN NULL;
    ELSIF died AND try.stage = 'pausing' THEN
        try.strikes := 0;
        try.survived := '0';
    ELSIF died AND try.stage = 'alone' AND NOT try.is_held_up
          AND NOT store.waits_for_lock(try.holder) THEN
        try.strikes := try.strikes + 1;
    END IF;

    UPDATE store.attempt SET
        holder = new_holder, expires_at = clock_timestamp() + lifetime, stage = NULL,
        is_held_up = false, takeovers = takeovers + died::integer, strikes = try.strikes,
        survived = try.survived
    WHERE upload_id = id RETURNING * INTO try;
    IF try.failures + try.takeovers > 0 THEN
        rival_remains := NOT store.try_ending_stale_loads();
    END IF;
    RETURN json_build_object(
        'failures', try.failures, 'takeovers', try.takeovers, 'strikes', try.strikes,
        'survived_ms', floor(extract(epoch FROM try.survived) * 1000),
        'rival_remains', rival_remains);
END $$;

CREATE OR REPLACE FUNCTION store.enter_stage(id text, own_holder text, new_stage text) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    UPDATE store.attempt SET stage = new_stage, stage_since = clock_timestamp()
    WHERE upload_id = id AND holder = own_holder;
END $$;

-- The heartbeat. Gives 'lost' if the upload is no longer the holder's or is to be skipped,
-- 'waiting' if its load waits for a lock, the server's disk or a standby, and otherwise 'working'.
CREATE OR REPLACE FUNCTION store.renew_attempt(id text, own_holder text, lifetime interval)
RETURNS text
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    UPDATE store.attempt SET
        expires_at = clock_timestamp() + lifetime,
        is_held_up = stage IS NOT NULL AND store.waits_for_lock(holder),
        survived = greatest(survived, CASE stage WHEN 'alone' THEN now() - stage_since END)
    WHERE upload_id = id AND holder = own_holder;
    IF NOT FOUND OR EXISTS (SELECT FROM store.skip WHERE upload_id = id) THEN
        RETURN 'lost';
    END IF;
    -- The load may be waiting for a frozen one of the same content, under another upload id.
    PERFORM store.try_ending_stale_loads();
    RETURN CASE WHEN EXISTS (SELECT FROM pg_stat_activity WHERE application_name = own_holder
                             AND wait_event_type IN ('Lock', 'LWLock', 'IO', 'IPC'))
                THEN 'waiting' ELSE 'working' END;
END $$;

-- In place of the heartbeat while a worker holds nothing. It may be recording a duplicate, and
-- waiting for a run that a frozen load has locked.
CREATE OR REPLACE FUNCTION store.sweep_attempts() RETURNS void
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
BEGIN
    PERFORM store.try_ending_stale_loads();
    -- Brought back by a crash of the server, or left by uploads that Kafka has dropped.
    DELETE FROM store.attempt
    WHERE expires_at < now()
      AND (EXISTS (SELECT FROM store.upload WHERE upload.upload_id = attempt.upload_id)
           OR expires_at < now() - interval '30 days');
    DELETE FROM store.skip
    WHERE EXISTS (SELECT FROM store.upload WHERE upload.upload_id = skip.upload_id)
       OR requested_at < now() - interval '30 days';
END $$;

-- After a try without an outcome. One that failed before it had a row gets one, so that it shows.
CREATE OR REPLACE FUNCTION store.release_attempt(
    id text, own_holder text, blamed boolean, message text DEFAULT NULL, error text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    UPDATE store.attempt SET holder = NULL, failures = failures + blamed::integer
    WHERE upload_id = id AND holder = own_holder;
    IF error IS NOT NULL THEN
        INSERT INTO store.attempt (upload_id, expires_at, source, last_error)
        VALUES (id, now(), message, error)
        ON CONFLICT (upload_id) DO UPDATE SET last_error = error;
    END IF;
    DELETE FROM store.attempt
    WHERE upload_id = id AND holder IS NULL AND failures + takeovers = 0 AND last_error IS NULL;
END $$;

-- After the outcome, whoever brought it about.
CREATE OR REPLACE FUNCTION store.finish_attempt(id text, own_holder text) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
DECLARE
    last_holder text;
BEGIN
    SET LOCAL synchronous_commit = off;
    DELETE FROM store.attempt WHERE upload_id = id RETURNING holder INTO last_holder;
    DELETE FROM store.skip WHERE upload_id = id;
    IF FOUND OR last_holder <> own_holder THEN
        PERFORM store.try_ending_stale_loads();
    END IF;
END $$;
