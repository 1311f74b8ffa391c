-- Ids leave the database, in events and reports, and must never come to name something else. But a
-- failover to an asynchronous standby, or a restore, takes every sequence back by an unknown amount.
-- The clock is all that does not go back, so ids are kept at or ahead of it.

CREATE TABLE IF NOT EXISTS store.id_state (
    one_row boolean PRIMARY KEY DEFAULT true CHECK (one_row),
    history text NOT NULL, -- store.history() when the last id was given
    day date NOT NULL      -- that store.trace_serial counts in
);

-- Differs on a promoted standby and after any restore. It does after a restart too, since one from
-- a disk's snapshot looks the same.
CREATE OR REPLACE FUNCTION store.history() RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT extract(epoch FROM pg_postmaster_start_time()) || '/' || 'store.id_state'::regclass::oid
$$;

INSERT INTO store.id_state (history, day) VALUES (store.history(), store.today())
ON CONFLICT DO NOTHING;

-- The day's next serial, at least `step` after both the last one and the hundredths of a second
-- since midnight.
CREATE OR REPLACE FUNCTION store.next_trace_serial(today date, step integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    serial bigint := floor(extract(epoch FROM now()) % 86400 * 100);
BEGIN
    IF today = (SELECT day FROM store.id_state FOR UPDATE) THEN
        serial := greatest(serial, (SELECT last_value FROM store.trace_serial));
    ELSE
        UPDATE store.id_state SET day = today;
    END IF;
    RETURN setval('store.trace_serial', (serial + step - 1) % 9999999 + 1);
END $$;

-- The margin covers ids that had run ahead of the clock, and a new server whose clock is behind.
CREATE OR REPLACE PROCEDURE store.skip_lost_ids()
LANGUAGE plpgsql AS $$
DECLARE
    margin constant integer := 10000;
    seconds bigint := extract(epoch FROM now() - timestamptz '2025-01-01 00:00Z');
BEGIN
    UPDATE store.id_state SET history = store.history() WHERE history <> store.history();
    IF FOUND THEN
        PERFORM store.next_trace_serial(store.today(), margin);
        PERFORM setval(name, greatest(nextval(name), seconds * per_second) + margin)
        FROM (VALUES (pg_get_serial_sequence('store.run', 'run_id'), 100),
                     (pg_get_serial_sequence('store.verdict', 'verdict_id'), 1),
                     (pg_get_serial_sequence('store.correction', 'correction_id'), 1))
             AS sequence (name, per_second);
    END IF;
END $$;

-- An id whose partitions exist, even if the load that uses it runs past midnight. Call it in a
-- transaction of its own.
CREATE OR REPLACE FUNCTION store.new_trace_id() RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '30s' AS $$
DECLARE
    today date := store.prepare_days();
    id bigint;
BEGIN
    SET LOCAL synchronous_commit = off; -- the load's commit covers this one
    CALL store.skip_lost_ids();
    LOOP
        id := store.first_trace_id(today) + store.next_trace_serial(today, 1);
        EXIT WHEN NOT EXISTS (SELECT FROM store.trace WHERE trace_id = id);
    END LOOP;
    RETURN id;
END $$;

CREATE OR REPLACE FUNCTION store.before_new_ids() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    CALL store.skip_lost_ids();
    RETURN NULL;
END $$;
REVOKE ALL ON ROUTINE store.next_trace_serial, store.skip_lost_ids, store.new_trace_id,
    store.before_new_ids FROM PUBLIC;

CREATE OR REPLACE TRIGGER new_ids BEFORE INSERT ON store.run
EXECUTE FUNCTION store.before_new_ids();
CREATE OR REPLACE TRIGGER new_ids BEFORE INSERT ON store.verdict
EXECUTE FUNCTION store.before_new_ids();
CREATE OR REPLACE TRIGGER new_ids BEFORE INSERT ON store.correction
EXECUTE FUNCTION store.before_new_ids();
