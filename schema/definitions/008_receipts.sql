-- The uploads that `serve` has acknowledged, until they have an outcome. Kafka holds the upload
-- itself: a receipt only lets any server tell one that is queued from one that never was.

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
RETURN (receipt).received_at > now() - interval '7 days';

CREATE OR REPLACE FUNCTION store.keep_receipt(id text, of_project text, hash text, bytes bigint)
RETURNS void
LANGUAGE plpgsql SET lock_timeout = '10s' AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    INSERT INTO store.receipt VALUES (id, of_project, hash, bytes)
    ON CONFLICT (upload_id) DO UPDATE SET received_at = now();
    -- Each upload clears more than it adds, and never reads a whole backlog.
    DELETE FROM store.receipt WHERE upload_id IN (
        SELECT upload_id FROM store.receipt
        WHERE upload_id IN (SELECT upload_id FROM store.receipt WHERE upload_id > id
                            ORDER BY upload_id LIMIT 8)
          AND (NOT store.is_fresh(receipt)
               OR EXISTS (SELECT FROM store.upload WHERE upload_id = receipt.upload_id OFFSET 0))
        FOR UPDATE SKIP LOCKED);
END $$;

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

-- What sending a file under this id would be: 'new', a 'repeat', or in vain, since the id is
-- 'spent'. A worker answers a known id with its stored outcome, so whatever another upload of the
-- file could mend needs another id. Results are never sent anew for their file's sake, which would
-- double their runs.
CREATE OR REPLACE FUNCTION store.id_standing(
    id text, of_project text, has_values boolean, has_archive boolean)
RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    sent store.upload;
    outcome json := store.outcome(id);
BEGIN
    IF outcome IS NULL THEN
        RETURN CASE WHEN EXISTS (SELECT FROM store.receipt WHERE upload_id = id)
                    THEN 'repeat' ELSE 'new' END;
    END IF;
    SELECT * INTO sent FROM store.upload WHERE upload_id = id AND project = of_project;
    IF NOT FOUND OR sent.status = 'rejected' THEN
        RETURN 'spent';
    ELSIF store.holds_results(sent.trace_id) THEN
        RETURN 'repeat';
    END IF;
    RETURN CASE WHEN (outcome ->> 'expired')::boolean OR (has_values AND sent.metrics IS NULL)
                     OR (has_archive AND outcome ->> 'original' <> 'archived')
                THEN 'spent' ELSE 'repeat' END;
END $$;
