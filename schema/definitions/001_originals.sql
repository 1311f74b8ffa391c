-- What the archive holds. 076_archive.sql keeps this table, and has its view.

-- Keyed by content, as the archive is: an expired trace and its successor share one original.
-- Whoever writes or removes an object holds its row's lock, so the two never cross.
CREATE TABLE IF NOT EXISTS store.original (
    sha256 text COLLATE "C" PRIMARY KEY,
    stored_size bigint NOT NULL,
    archived_at timestamptz NOT NULL,
    uploaded_on date NOT NULL, -- last; retention counts from here
    removed_at timestamptz
);

CREATE OR REPLACE FUNCTION store.original_state(hash text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT CASE WHEN removed_at IS NULL THEN 'archived' ELSE 'expired' END
                     FROM store.original WHERE sha256 = hash), 'not_archived');
END $$;
