-- What users see of traces, uploads and runs.

CALL store.declare_view('tracedock.trace', $$
SELECT trace_id, sha256, size, format, header_digest, decoder_version, unfinished, clock, start_ts,
       end_ts, events, (quality ->> 'lost_events')::bigint AS lost_events, quality, row_counts,
       timings, loaded_at, expired, store.detail_of(trace) AS detail,
       store.restore_command(trace) AS restore_command,
       store.original_state((SELECT original FROM store.original WHERE sha256 = trace.sha256)) AS original
FROM store.trace
$$);

CALL store.describe_view('trace', 'One row per loaded file, however often it was uploaded.', ARRAY[
    ['trace_id', 'The day it was loaded (YYYYMMDD, UTC) and seven digits.'],
    ['sha256', 'Of the file as given, in hex. Unique among traces that have not expired.'],
    ['size', 'Of the file as given, in bytes.'],
    ['format', 'What its content was recognised as: htrace, perfetto, tracedat, json, perf, text '
               'or raw; for results, values, perf_stat, google_benchmark or csv.'],
    ['header_digest', 'The check of the file''s own digest: verified, absent or unverifiable.'],
    ['decoder_version', 'Rises when a decoder fix changes the rows that a file gives.'],
    ['unfinished', 'The recorder was killed, or the file ends inside a record.'],
    ['clock', 'Of its timeline: boottime, or recorded if times could not be converted.'],
    ['start_ts', 'The earliest time in it, ns.'],
    ['end_ts', 'The latest time in it, ns.'],
    ['events', 'How many events were read from the file.'],
    ['lost_events', 'How many the device dropped. They make a build look faster.'],
    ['quality', 'Totals of what it lacks, by kind. The view quality has the details.'],
    ['row_counts', 'Rows that the file gave, by table, whether or not they are here now.'],
    ['timings', 'Milliseconds spent on loading it, by stage. Decoding and copying overlap.'],
    ['loaded_at', 'When its load began.'],
    ['expired', 'Retention has dropped its detail; its roll-ups remain.'],
    ['detail', 'Whether its events are here: kept or restored if so, on-demand or expired if not.'],
    ['restore_command', 'The command that brings its events back; NULL while they are here.'],
    ['original', 'Whether `fetch` can return its file: archived, expired or not_archived.']]);

CALL store.declare_view('tracedock.upload', $$
SELECT upload_id, status, trace_id, error_code, error_message, sha256, size, source,
       labels ->> 'build' AS build, labels ->> 'scenario' AS scenario,
       labels ->> 'device' AS device, labels ->> 'model' AS model, labels ->> 'branch' AS branch,
       labels ->> 'commit' AS commit, labels ->> 'run' AS run,
       (labels ->> 'recorded_at')::timestamptz AS recorded_at, labels, uploaded_at, finished_at,
       project, parts, dismissed_at
FROM store.upload
$$);

CALL store.describe_view('upload', 'One row per submission of a file, whatever became of it.', ARRAY[
    ['upload_id', 'As in the receipt and the completion event.'],
    ['status', 'loaded, duplicate or rejected.'],
    ['trace_id', 'The trace that it loaded or repeated; NULL if rejected.'],
    ['error_code', 'Why it was rejected, such as truncated or sha256_mismatch.'],
    ['error_message', 'The same in words, with the numbers.'],
    ['sha256', 'Of the file, in hex; the uploader''s, or NULL, if the file was never read.'],
    ['size', 'Of the file, in bytes.'],
    ['source', 'The file''s name, or the Kafka message that carried it.'],
    ['build', 'The build that was tested.'],
    ['scenario', 'The test that was recorded.'],
    ['device', 'The device''s serial number or name.'],
    ['model', 'The device''s model.'],
    ['branch', 'The build''s branch.'],
    ['commit', 'The build''s commit.'],
    ['run', 'The label that joins several traces into one run.'],
    ['recorded_at', 'When the uploader says it was recorded.'],
    ['labels', 'All its labels, free ones included.'],
    ['uploaded_at', 'When it was submitted.'],
    ['finished_at', 'When its outcome was decided.'],
    ['project', 'The project that its build belongs to; default if it named none.'],
    ['parts', 'How many traces it said that its run has.'],
    ['dismissed_at', 'When an operator said that its rejection needs no more attention.']]);

CALL store.declare_view('tracedock.run', $$
SELECT run_id, build, scenario, label AS run, device, model, branch, commit, run_at, project,
       parts
FROM store.run
$$);

CALL store.describe_view('run',
    'One execution of a test: one trace under one project, build and scenario, however often it '
    'was sent, or all the traces there that share a run label and a device. Each upload of '
    'results makes its own runs, unless it has a run label.', ARRAY[
    ['run_id', 'Joins to run_trace.run_id.'],
    ['build', 'The build that was tested.'],
    ['scenario', 'The test that was recorded.'],
    ['run', 'The run label; NULL for a run of one trace without it.'],
    ['device', 'The device, from the first upload that named one.'],
    ['model', 'The device''s model, from the first upload that named one.'],
    ['branch', 'The build''s branch, from the first upload that named one.'],
    ['commit', 'The build''s commit, from the first upload that named one.'],
    ['run_at', 'Its earliest recorded_at, or without any its earliest upload.'],
    ['project', 'The project that its build belongs to.'],
    ['parts', 'How many traces it has once it is complete; NULL if no upload said.']]);

CALL store.declare_view('tracedock.run_trace', $$SELECT run_id, trace_id FROM store.run_trace$$);

CALL store.describe_view('run_trace', 'The traces of each run.', ARRAY[
    ['run_id', 'Joins to run.run_id.']]);
