-- The record of the archive: what loads add to it, and what retention takes out.

CALL store.declare_view('tracedock.original', $$
SELECT sha256, stored_size, archived_at, uploaded_on, removed_at FROM store.original
$$);

CALL store.describe_view('original', 'One row per file that the archive holds, or held.', ARRAY[
    ['sha256', 'Of the file as given, in hex. Joins to trace.sha256.'],
    ['stored_size', 'Its bytes in the archive, compressed.'],
    ['archived_at', 'When it was written there.'],
    ['uploaded_on', 'The last day (UTC) on which it was uploaded, or a reload left its events to it. '
                    'Its retention counts from then.'],
    ['removed_at', 'When retention removed it; NULL while it is there.']]);

-- What this database is called in an archive: its name, and when it was first migrated. A restored
-- backup thus has the same mark, and a copy under another name has its own.
CREATE OR REPLACE FUNCTION store.archive_mark() RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN regexp_replace(current_database(), '[^A-Za-z0-9_-]', '_', 'g') || to_char(
        (SELECT min(applied_at) FROM store.schema_version) AT TIME ZONE 'UTC', '-YYYYMMDD"T"HH24MISS.US"Z"');
END $$;

-- A load calls this before it writes the object, and commits after.
CREATE OR REPLACE PROCEDURE store.record_original(hash text, new_size bigint)
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO store.original VALUES (hash, new_size, now(), store.today())
    ON CONFLICT (sha256) DO UPDATE SET stored_size = new_size, archived_at = now(),
                                       uploaded_on = store.today(), removed_at = NULL;
END $$;

-- Starts an original's retention anew; false unless it is archived. It waits for a removal that is
-- under way.
CREATE OR REPLACE FUNCTION store.renew_original(hash text) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '60s' AS $$
BEGIN
    UPDATE store.original SET uploaded_on = store.today() WHERE sha256 = hash AND removed_at IS NULL;
    RETURN FOUND;
END $$;

-- The content of the traces that are still on record, with or without their detail.
CALL store.declare_view('store.loaded_content', $$
SELECT sha256, trace_id FROM store.upload WHERE trace_id IS NOT NULL
$$);

-- Originals whose traces are gone, and those from before `first_day` that no pinned build has.
-- With NULL, only the former. One that has a trace's only events lasts as long as stored ones would.
CREATE OR REPLACE FUNCTION store.due_originals(first_day date) RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    SELECT sha256 FROM store.original WHERE removed_at IS NULL AND NOT EXISTS (
        SELECT FROM store.loaded_content WHERE sha256 = original.sha256)
    UNION
    SELECT sha256 FROM store.original WHERE removed_at IS NULL AND uploaded_on < first_day AND NOT EXISTS (
        SELECT FROM store.loaded_content JOIN store.run_file USING (trace_id)
        JOIN store.run USING (run_id) JOIN store.pin USING (project, build)
        WHERE sha256 = original.sha256)
      AND NOT EXISTS (SELECT FROM store.trace
                      WHERE sha256 = original.sha256 AND NOT expired AND store.detail_of(trace) = 'on-demand')
$$;

-- Marks those of `hashes` that are due and not in use as removed, and returns them. The caller
-- removes the objects before it commits.
CREATE OR REPLACE FUNCTION store.take_due_originals(hashes text[], first_day date) RETURNS SETOF text
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET jit = off AS $$
BEGIN
    -- Locked first, so that the next statement sees any upload that has just renewed one.
    hashes := ARRAY(SELECT sha256 FROM store.original WHERE sha256 = ANY (hashes) FOR UPDATE SKIP LOCKED);
    hashes := ARRAY(SELECT hash FROM store.due_originals(first_day) AS hash WHERE hash = ANY (hashes));
    UPDATE store.original SET removed_at = now() WHERE sha256 = ANY (hashes);
    RETURN QUERY SELECT unnest(hashes);
END $$;

-- A removed original's row only tells `fetch` why it is gone, so it goes with its traces.
CREATE OR REPLACE PROCEDURE store.forget_originals()
LANGUAGE sql AS $$
    DELETE FROM store.original WHERE removed_at IS NOT NULL AND sha256 IN (
        SELECT sha256 FROM store.original AS old WHERE removed_at IS NOT NULL
          AND NOT EXISTS (SELECT FROM store.loaded_content WHERE sha256 = old.sha256)
        FOR UPDATE SKIP LOCKED)
$$;

-- Puts objects that have no record, as after a crash just before a commit, on record, so that
-- retention removes them like any other. Returns how many there are.
CREATE OR REPLACE FUNCTION store.adopt_originals(hashes text[], sizes bigint[], seconds bigint[],
                                                 dry_run boolean)
RETURNS bigint
LANGUAGE sql AS $$
    WITH stray AS (
        SELECT hash, size, to_timestamp(second) AS written_at
        FROM unnest(hashes, sizes, seconds) AS object (hash, size, second)
        WHERE NOT EXISTS (SELECT FROM store.original WHERE sha256 = hash AND removed_at IS NULL)),
    adopted AS (
        INSERT INTO store.original
        SELECT hash, size, written_at, (written_at AT TIME ZONE 'UTC')::date FROM stray WHERE NOT dry_run
        ON CONFLICT (sha256) DO UPDATE SET removed_at = NULL)
    SELECT count(*) FROM stray
$$;
