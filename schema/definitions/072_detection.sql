-- What `tracedock detect` found, and the devices that are left out of comparisons.

CREATE TABLE IF NOT EXISTS store.change_point (
    branch text NOT NULL,
    scenario text NOT NULL,
    model text NOT NULL,
    metric text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('step', 'drift')),
    verdict text NOT NULL CHECK (verdict IN ('regression', 'improvement', 'changed')),
    build text NOT NULL,
    previous_build text NOT NULL,
    run_at timestamptz NOT NULL,
    unit text NOT NULL,
    before double precision NOT NULL,
    after double precision NOT NULL,
    change_percent double precision,
    detected_at timestamptz NOT NULL DEFAULT now(),
    project text NOT NULL DEFAULT 'default',
    commit text,
    previous_commit text,
    decoder_changed boolean NOT NULL DEFAULT false
);
CREATE INDEX IF NOT EXISTS change_point_run_at_idx ON store.change_point (run_at);
CREATE INDEX IF NOT EXISTS change_point_branch_scenario_idx
    ON store.change_point (branch, scenario);
CREATE INDEX IF NOT EXISTS change_point_detected_at_idx ON store.change_point (detected_at);

CREATE TABLE IF NOT EXISTS store.device_rank (
    model text NOT NULL,
    device text NOT NULL,
    runs integer NOT NULL,
    peers integer NOT NULL,
    slower_percent double precision NOT NULL,
    is_outlier boolean NOT NULL,
    ranked_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (model, device)
);

CALL store.declare_view('tracedock.device_rank', $$SELECT * FROM store.device_rank$$);

CALL store.describe_view('device_rank', 'One row per device, against the others of its model.', ARRAY[
    ['model', 'The model.'],
    ['device', 'The device.'],
    ['runs', 'How many of its runs were compared.'],
    ['peers', 'How many other devices ran the same builds and scenarios.'],
    ['slower_percent', 'How much worse than theirs its metrics typically are.'],
    ['is_outlier', 'That is clearly more than noise: consider a quarantine.'],
    ['ranked_at', 'When.']]);

CREATE TABLE IF NOT EXISTS store.quarantine (
    device text NOT NULL,
    since timestamptz NOT NULL,
    until timestamptz,
    reason text
);
CREATE UNIQUE INDEX IF NOT EXISTS quarantine_device_idx
    ON store.quarantine (device) WHERE until IS NULL;

CALL store.declare_view('tracedock.quarantine', $$SELECT * FROM store.quarantine$$);

CALL store.describe_view('quarantine', 'The times in which a device''s runs are left out.', ARRAY[
    ['device', 'The device.'],
    ['since', 'From runs of this time on; -infinity for all.'],
    ['until', 'When it was released; NULL while it lasts.'],
    ['reason', 'As given.']]);

-- A pinned build is what drift is measured against, and keeps its roll-ups.
CREATE TABLE IF NOT EXISTS store.pin (
    build text NOT NULL,
    pinned_at timestamptz NOT NULL DEFAULT now(),
    project text NOT NULL DEFAULT 'default',
    PRIMARY KEY (project, build)
);

CALL store.declare_view('tracedock.pin', $$SELECT * FROM store.pin$$);

CALL store.describe_view('pin', 'Builds that drift is measured against. Retention spares them.',
    ARRAY[
    ['build', 'The build.'],
    ['pinned_at', 'When.'],
    ['project', 'The build''s project.']]);

CREATE OR REPLACE PROCEDURE store.replace_device_ranks(of_model text, ranks jsonb)
LANGUAGE sql AS $$
    LOCK store.device_rank IN SHARE ROW EXCLUSIVE MODE;
    DELETE FROM store.device_rank WHERE of_model IS NULL OR model = of_model;
    INSERT INTO store.device_rank
    SELECT model, device, runs, peers, slower_percent, is_outlier
    FROM jsonb_populate_recordset(NULL::store.device_rank, ranks);
$$;
