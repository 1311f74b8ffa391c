-- Links to the server's pages, for dashboards. They are those of base/links.h.

-- `migrate --public-url` writes it. Without a row there are no links.
CREATE TABLE IF NOT EXISTS store.public_url (
    one_row boolean PRIMARY KEY DEFAULT true CHECK (one_row),
    root text NOT NULL -- ends in a slash
);

CREATE OR REPLACE FUNCTION tracedock.to_url(plain text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN (SELECT coalesce(string_agg(
                   coalesce(part[1], upper(regexp_replace(encode(convert_to(part[2], 'UTF8'), 'hex'),
                                                          '..', '%\&', 'g'))),
                   '' ORDER BY place), '')
        FROM regexp_matches(plain, '([A-Za-z0-9._~-]+)|(.)', 'g') WITH ORDINALITY AS found (part, place));
COMMENT ON FUNCTION tracedock.to_url(text) IS 'Percent-encodes. The reverse of from_url.';

CREATE OR REPLACE FUNCTION tracedock.verdict_url(verdict_id bigint) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT root || 'verdicts/' || verdict_id FROM store.public_url
$$;
COMMENT ON FUNCTION tracedock.verdict_url(bigint) IS
    'The address of a verdict''s page; NULL without a public URL.';

CREATE OR REPLACE FUNCTION tracedock.trace_url(trace_id bigint) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT root || 'traces/' || trace_id FROM store.public_url
$$;
COMMENT ON FUNCTION tracedock.trace_url(bigint) IS
    'The address of a trace''s page; NULL without a public URL.';

CREATE OR REPLACE FUNCTION tracedock.history_url(
    metric text, project text, branch text, scenario text, model text, build text DEFAULT NULL)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT root || 'metrics/' || tracedock.to_url(regexp_replace(metric, '^\.+$', '..\&'))
           || coalesce('?' || nullif(concat_ws('&',
               'project=' || tracedock.to_url(project), 'branch=' || tracedock.to_url(branch),
               'scenario=' || tracedock.to_url(scenario), 'model=' || tracedock.to_url(model),
               'build=' || tracedock.to_url(build)), ''), '')
    FROM store.public_url
$$;
COMMENT ON FUNCTION tracedock.history_url(text, text, text, text, text, text) IS
    'The address of a metric''s page, with the runs of a build; NULL without a public URL. '
    'A NULL is left to the page, and an empty scenario or model means the runs that name none.';
