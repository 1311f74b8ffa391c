-- The outbox of notifications, which `gate` and `detect` fill and `serve` relays, and the memory
-- that tells a new change point from one that was found again.

-- A row for each event and channel, so that neither channel waits for the other.
CREATE TABLE IF NOT EXISTS store.notification (
    event_id uuid NOT NULL,
    channel text NOT NULL CHECK (channel IN ('kafka', 'webhook')),
    created_at timestamptz NOT NULL DEFAULT now(),
    type text NOT NULL,
    project text NOT NULL,
    build text NOT NULL,
    data json NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now(), -- while a server is sending it, the end of its lease
    delivered_at timestamptz,
    last_error text,
    PRIMARY KEY (event_id, channel)
);
CREATE INDEX IF NOT EXISTS notification_undelivered_idx
    ON store.notification (channel, created_at) WHERE delivered_at IS NULL;

-- The channels that a server has ever relayed. Events from before `since` were nobody's to send.
CREATE TABLE IF NOT EXISTS store.notification_channel (
    channel text PRIMARY KEY,
    since timestamptz NOT NULL DEFAULT now() - interval '1 hour'
);

CALL store.declare_view('tracedock.notification', $$
SELECT event_id, channel, created_at, type, project, build, data,
       CASE WHEN delivered_at IS NOT NULL THEN 'delivered'
            WHEN (created_at >= since) IS NOT TRUE THEN 'unrelayed'
            WHEN created_at < now() - interval '7 days' THEN 'expired'
            ELSE 'pending' END AS state,
       attempts, CASE WHEN delivered_at IS NULL THEN due_at END AS due_at, delivered_at, last_error
FROM store.notification LEFT JOIN store.notification_channel USING (channel)
$$);

CALL store.describe_view('notification',
    'One row per channel of each red verdict and new change point of the last 30 days.', ARRAY[
    ['event_id', 'The CloudEvent''s id, the same on both channels and in every attempt.'],
    ['channel', 'kafka or webhook.'],
    ['created_at', 'When the verdict or change point was stored.'],
    ['type', 'tracedock.verdict.failed or tracedock.change_point.detected.'],
    ['project', 'The project of its build.'],
    ['build', 'The candidate, or the first build at the new level.'],
    ['data', 'The event''s data, without the url that the server adds.'],
    ['state', 'pending, delivered, expired after 7 days, or unrelayed: no server had the channel yet.'],
    ['attempts', 'How often a server has begun to send it.'],
    ['due_at', 'The earliest time for the next attempt; NULL once it is delivered.'],
    ['delivered_at', 'When it was acknowledged.'],
    ['last_error', 'Why the latest failed attempt failed.']]);

CREATE OR REPLACE PROCEDURE store.queue_notification(
    of_type text, of_project text, of_build text, its_data json)
LANGUAGE sql AS $$
    WITH event AS MATERIALIZED (SELECT gen_random_uuid() AS id)
    INSERT INTO store.notification (event_id, channel, type, project, build, data)
    SELECT id, unnest('{kafka,webhook}'::text[]), of_type, of_project, of_build, its_data FROM event;
$$;

CREATE TABLE IF NOT EXISTS store.searched_track (
    track_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project text NOT NULL,
    branch text NOT NULL,
    scenario text NOT NULL,
    model text NOT NULL,
    searched_at timestamptz NOT NULL DEFAULT now()
);
-- Four long labels would not fit in an index.
CREATE INDEX IF NOT EXISTS searched_track_project_idx ON store.searched_track (project);

-- Unlike store.change_point, this keeps what a later search withdraws: a doubtful step comes and goes.
CREATE TABLE IF NOT EXISTS store.noticed_change (
    track_id bigint NOT NULL REFERENCES store.searched_track ON DELETE CASCADE,
    metric text NOT NULL,
    kind text NOT NULL,
    verdict text NOT NULL,
    build text NOT NULL,
    previous_build text NOT NULL,
    found_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX IF NOT EXISTS noticed_change_track_id_idx ON store.noticed_change (track_id);

-- Notes a search of the track. What was stored before its first one counts as noticed.
CREATE OR REPLACE FUNCTION store.note_search(
    of_project text, of_branch text, of_scenario text, of_model text, OUT id bigint, OUT is_first boolean)
LANGUAGE plpgsql AS $$
BEGIN
    LOCK store.change_point IN SHARE ROW EXCLUSIVE MODE; -- one search at a time
    UPDATE store.searched_track SET searched_at = now()
    WHERE (project, branch, scenario, model) = (of_project, of_branch, of_scenario, of_model)
    RETURNING track_id INTO id;
    is_first := NOT FOUND;
    IF is_first THEN
        INSERT INTO store.searched_track (project, branch, scenario, model)
        VALUES (of_project, of_branch, of_scenario, of_model) RETURNING track_id INTO id;
        INSERT INTO store.noticed_change
        SELECT id, metric, kind, verdict, build, previous_build FROM store.change_point
        WHERE (project, branch, scenario, model) = (of_project, of_branch, of_scenario, of_model);
    END IF;
END $$;

-- Remembers the changes, and gives the positions, from 1, of those that are news. It takes the
-- arguments of store.replace_change_points(), and comes before that in its transaction.
--
-- A step is the one that was noticed nearest to it, within 4 builds: a level lasts at least 5.
-- Drift is the same while its pinned build is. Of the rest, old ones are history and no news. Later
-- searches look further back than the first, since a small step can take 40 builds to show.
CREATE OR REPLACE FUNCTION store.notice_changes(
    of_project text, of_branch text, of_scenario text, of_model text, scope jsonb, changes jsonb)
RETURNS SETOF bigint
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    track record := store.note_search(of_project, of_branch, of_scenario, of_model);
BEGIN
    RETURN QUERY
    WITH read AS MATERIALIZED (
        SELECT build, min(run_at) AS run_at, row_number() OVER (ORDER BY min(position) DESC) AS age
        FROM jsonb_array_elements(scope -> 'runs') WITH ORDINALITY AS given (id, position)
        JOIN store.run ON run_id = id::bigint
        GROUP BY build),
    fresh AS MATERIALIZED (
        SELECT ordinality, metric, kind, verdict, build, previous_build, read.run_at, age
        FROM jsonb_populate_recordset(NULL::store.change_point, changes) WITH ORDINALITY AS change
        JOIN read USING (build)),
    matched AS MATERIALIZED (
        SELECT DISTINCT ON (noticed.ctid) noticed.ctid AS old_row, ordinality
        FROM store.noticed_change AS noticed JOIN fresh USING (metric, kind, verdict)
        LEFT JOIN read AS later ON later.build = noticed.build
        LEFT JOIN read AS earlier ON earlier.build = noticed.previous_build,
        LATERAL abs(fresh.age - coalesce(later.age, earlier.age - 1)) AS distance
        WHERE track_id = track.id
          AND CASE kind WHEN 'step' THEN distance < 5
                        ELSE fresh.previous_build = noticed.previous_build END
        ORDER BY noticed.ctid, distance),
    forgotten AS (
        DELETE FROM store.noticed_change
        WHERE track_id = track.id
          AND (ctid IN (SELECT old_row FROM matched) OR found_at < now() - interval '90 days'
               AND (kind = 'drift' OR build NOT IN (SELECT build FROM read)))),
    remembered AS (
        INSERT INTO store.noticed_change
        SELECT track.id, metric, kind, verdict, build, previous_build FROM fresh)
    SELECT ordinality FROM fresh
    WHERE ordinality NOT IN (SELECT ordinality FROM matched)
      AND CASE WHEN track.is_first THEN age <= 20 AND run_at >= now() - interval '7 days'
               ELSE age <= 50 END;
END $$;
