-- What `tracedock serve` accepts as a login. A removed token stays, so that a deployment which
-- adds its token at every start cannot bring it back.

CREATE TABLE IF NOT EXISTS store.token (
    token_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project text NOT NULL,
    name text NOT NULL,
    scopes text[] NOT NULL CHECK (scopes <> '{}' AND scopes <@ '{upload, read, write}'),
    sha256 text COLLATE "C" NOT NULL UNIQUE, -- 256 random bits need neither salt nor a slow hash
    added_by text NOT NULL DEFAULT session_user,
    added_at timestamptz NOT NULL DEFAULT now(),
    removed_at timestamptz
);
CREATE UNIQUE INDEX IF NOT EXISTS token_name_key
    ON store.token (project, name) WHERE removed_at IS NULL;

-- The id of the token with this hash, which is added if it is new; NULL if another has the name.
-- It has the owner's rights, since its callers may not read hashes.
CREATE OR REPLACE FUNCTION store.add_token(
    of_project text, token_name text, with_scopes text[], hash text)
RETURNS bigint
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO store.token (project, name, scopes, sha256)
    VALUES (of_project, token_name, with_scopes, hash) ON CONFLICT DO NOTHING;
    SELECT token_id FROM store.token WHERE sha256 = hash;
$$;
REVOKE ALL ON FUNCTION store.add_token FROM PUBLIC;
