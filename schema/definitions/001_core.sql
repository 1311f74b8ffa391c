-- Traces, uploads and runs. Schema `store` holds the storage, and `tracedock` only what users
-- see: views and functions. The views in 005_views.sql describe these columns.

CREATE SCHEMA IF NOT EXISTS store;
CREATE SCHEMA IF NOT EXISTS tracedock;
COMMENT ON SCHEMA tracedock IS 'Traces as tables. Times are nanoseconds; filter on trace_id.';
COMMENT ON SCHEMA store IS 'Internal storage. Query the views in schema tracedock instead.';

-- A load claims its row first, with only the hash, and fills in the rest before it commits.
CREATE TABLE IF NOT EXISTS store.trace (
    trace_id bigint PRIMARY KEY,
    sha256 text COLLATE "C" NOT NULL,
    size bigint NOT NULL,
    loaded_at timestamptz NOT NULL DEFAULT now(),
    expired boolean NOT NULL DEFAULT false,
    format text,
    header_digest text CHECK (header_digest IN ('verified', 'absent', 'unverifiable')),
    decoder_version integer,
    unfinished boolean,
    clock text,
    start_ts bigint,
    end_ts bigint,
    events bigint,
    row_counts jsonb,
    quality jsonb,
    timings jsonb,
    no_events text, -- why; it is in store.quality too, which a worker may not read
    on_demand boolean NOT NULL DEFAULT false, -- its load left the events out
    restored_on date -- when absent detail was brought back, for as long as it stays
);
-- An expired trace gives up its hash, so that a new upload restores the detail under a new id.
CREATE UNIQUE INDEX IF NOT EXISTS trace_sha256_idx ON store.trace (sha256) WHERE NOT expired;

CREATE TABLE IF NOT EXISTS store.upload (
    upload_id text COLLATE "C" PRIMARY KEY,
    status text NOT NULL CHECK (status IN ('loaded', 'duplicate', 'rejected')),
    trace_id bigint REFERENCES store.trace ON DELETE CASCADE,
    sha256 text COLLATE "C",
    size bigint,
    source text,
    manifest text, -- where its blob lies, which may outlast the Kafka message
    replayed_as text COLLATE "C", -- the upload that `dlq replay` made of it
    labels jsonb NOT NULL,
    error_code text,
    error_message text,
    uploaded_at timestamptz NOT NULL,
    finished_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Not read from `labels`, where format 1 may have left free labels of these names.
    project text NOT NULL DEFAULT 'default',
    parts integer,
    is_relabelled boolean NOT NULL DEFAULT false,
    dismissed_at timestamptz, -- by `dlq dismiss`
    dismissed_by text,
    dismissal_reason text,
    metrics jsonb, -- the values sent beside the file: [{name, value, unit, direction}]
    CHECK ((status = 'rejected') = (trace_id IS NULL)),
    CHECK ((status = 'rejected') = (error_code IS NOT NULL))
);
CREATE INDEX IF NOT EXISTS upload_trace_id_idx ON store.upload (trace_id);
CREATE INDEX IF NOT EXISTS upload_sha256_idx ON store.upload (sha256);
CREATE INDEX IF NOT EXISTS upload_finished_at_idx ON store.upload (finished_at);
CREATE INDEX IF NOT EXISTS upload_finished_at_idx1
    ON store.upload (finished_at) WHERE status = 'rejected';
CREATE INDEX IF NOT EXISTS upload_replayed_as_idx
    ON store.upload (replayed_as) WHERE replayed_as IS NOT NULL;
CREATE INDEX IF NOT EXISTS upload_expr_idx ON store.upload ((labels ->> 'build'));

-- Written and described by 077_corrections.sql. A deleted upload's outcome stays here, so that its
-- message is not loaded again if Kafka delivers it once more.
CREATE TABLE IF NOT EXISTS store.correction (
    correction_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    corrected_at timestamptz NOT NULL DEFAULT now(),
    who text NOT NULL,
    database_user text NOT NULL DEFAULT session_user,
    action text NOT NULL CHECK (action IN ('relabel', 'delete')),
    reason text,
    upload_id text COLLATE "C" NOT NULL,
    sha256 text COLLATE "C",
    project text NOT NULL,
    old_labels jsonb NOT NULL,
    new_labels jsonb,
    outcome jsonb
);
CREATE UNIQUE INDEX IF NOT EXISTS correction_upload_id_idx
    ON store.correction (upload_id) WHERE outcome IS NOT NULL;

CREATE TABLE IF NOT EXISTS store.run (
    run_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    build text,
    scenario text,
    label text,
    device text,
    model text,
    branch text,
    commit text,
    recorded_at timestamptz,
    uploaded_at timestamptz NOT NULL,
    run_at timestamptz GENERATED ALWAYS AS (coalesce(recorded_at, uploaded_at)) STORED,
    project text NOT NULL DEFAULT 'default',
    parts integer -- how many traces it will have, if an upload said so
);
-- Not unique: each device that uses a run label has a run of its own. See store.join_run.
CREATE INDEX IF NOT EXISTS run_label_idx
    ON store.run (label, coalesce(build, ''), coalesce(scenario, ''))
    WHERE label IS NOT NULL;
CREATE INDEX IF NOT EXISTS run_build_scenario_model_idx ON store.run (build, scenario, model);
CREATE INDEX IF NOT EXISTS run_branch_run_at_idx ON store.run (branch, run_at);
CREATE INDEX IF NOT EXISTS run_run_at_idx ON store.run (run_at);
CREATE INDEX IF NOT EXISTS run_coalesce_coalesce1_run_at_idx
    ON store.run (coalesce(scenario, ''), coalesce(model, ''), run_at);

-- Keyed by content, so that a trace restored under a new id takes its old place.
CREATE TABLE IF NOT EXISTS store.run_trace (
    run_id bigint NOT NULL REFERENCES store.run ON DELETE CASCADE,
    sha256 text COLLATE "C" NOT NULL,
    trace_id bigint NOT NULL REFERENCES store.trace ON DELETE CASCADE,
    PRIMARY KEY (run_id, sha256)
);
CREATE INDEX IF NOT EXISTS run_trace_sha256_idx ON store.run_trace (sha256);
CREATE INDEX IF NOT EXISTS run_trace_trace_id_idx ON store.run_trace (trace_id);

-- The values that an upload gave a run. See 069_results.sql.
CREATE TABLE IF NOT EXISTS store.run_result (
    run_id bigint NOT NULL REFERENCES store.run ON DELETE CASCADE,
    upload_id text COLLATE "C" NOT NULL REFERENCES store.upload ON DELETE CASCADE,
    file_run integer NOT NULL, -- as in store.result; 0 for upload.metrics
    PRIMARY KEY (upload_id, file_run)
);
CREATE INDEX IF NOT EXISTS run_result_run_id_idx ON store.run_result (run_id);
