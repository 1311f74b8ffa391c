-- The uploads that `serve` has sent, until they have an outcome. Kafka holds the upload itself: a
-- receipt only lets any server tell one that is queued from one that never was. It is written just
-- before the sending. If that fails, no client learns the id, and so none asks for it.

CREATE TABLE IF NOT EXISTS store.receipt (
    upload_id text COLLATE "C" PRIMARY KEY,
    project text NOT NULL,
    sha256 text COLLATE "C" NOT NULL,
    size bigint NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now()
);

-- Whether Kafka can still have it, going by the retention that the upload topic is created with.
CREATE OR REPLACE FUNCTION store.is_fresh(receipt store.receipt) RETURNS boolean
LANGUAGE sql STABLE
RETURN (receipt).received_at >= store.today() - 7;

-- Clears those that are of no more use, among a few that follow an id: never a whole backlog.
CREATE OR REPLACE PROCEDURE store.sweep_receipts(after_id text)
LANGUAGE sql AS $$
    DELETE FROM store.receipt WHERE upload_id IN (
        SELECT upload_id FROM store.receipt
        WHERE upload_id IN (SELECT upload_id FROM store.receipt WHERE upload_id > after_id
                            ORDER BY upload_id LIMIT 128)
          AND (NOT store.is_fresh(receipt)
               OR EXISTS (SELECT FROM store.upload WHERE upload_id = receipt.upload_id OFFSET 0))
        FOR UPDATE SKIP LOCKED);
$$;

-- An upload's outcome, or else what is known of it while it is queued. NULL if it is none of this
-- project's.
CREATE OR REPLACE FUNCTION store.upload_state(id text, of_project text) RETURNS json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    outcome json := store.outcome(id);
BEGIN
    IF outcome IS NOT NULL THEN
        RETURN CASE WHEN outcome ->> 'project' = of_project THEN outcome END;
    END IF;
    RETURN (
        SELECT json_build_object(
            'upload_id', id, 'status', 'queued', 'sha256', sha256, 'size', size,
            'uploaded_at', store.iso_time(received_at),
            'state', coalesce((SELECT state FROM tracedock.unfinished_upload WHERE upload_id = id),
                              'waiting'))
        FROM store.receipt WHERE upload_id = id AND project = of_project AND store.is_fresh(receipt));
END $$;

-- Whether sending a file under the id of this outcome would be in vain. A worker answers a known id
-- with its stored outcome, so whatever another upload of the file could mend needs another id.
-- Results are never sent anew for their file's sake, which would double their runs.
CREATE OR REPLACE FUNCTION store.is_spent(
    outcome jsonb, of_project text, has_values boolean, has_archive boolean)
RETURNS boolean
LANGUAGE sql STABLE
RETURN outcome ? 'deleted' OR outcome ->> 'project' <> of_project OR outcome ->> 'status' = 'rejected'
    OR NOT store.holds_results((outcome ->> 'trace_id')::bigint) AND (
        (outcome ->> 'expired')::boolean OR (has_values AND NOT outcome ? 'metrics')
        OR (has_archive AND outcome ->> 'original' <> 'archived'));

-- Gives 'new', 'repeat' or 'spent', and sees to it that the first two have a state.
CREATE OR REPLACE FUNCTION store.open_receipt(
    id text, of_project text, hash text, bytes bigint, has_values boolean, has_archive boolean)
RETURNS text
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
DECLARE
    outcome jsonb := store.outcome(id);
BEGIN
    IF outcome IS NOT NULL THEN
        RETURN CASE WHEN store.is_spent(outcome, of_project, has_values, has_archive)
                    THEN 'spent' ELSE 'repeat' END;
    END IF;
    SET LOCAL synchronous_commit = off;
    INSERT INTO store.receipt VALUES (id, of_project, hash, bytes) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        UPDATE store.receipt SET received_at = now() WHERE upload_id = id;
        RETURN 'repeat';
    END IF;
    IF id LIKE '%0' THEN -- one upload in 16
        CALL store.sweep_receipts(id);
    END IF;
    RETURN 'new';
END $$;
