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

-- `original` is NULL if there is no row. The caller looks it up, so that a view does so with its
-- owner's rights.
CREATE OR REPLACE FUNCTION store.original_state(original store.original) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN (original).sha256 IS NULL THEN 'not_archived'
            WHEN (original).removed_at IS NULL THEN 'archived' ELSE 'expired' END;
