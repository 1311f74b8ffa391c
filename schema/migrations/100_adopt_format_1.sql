-- Format 1 kept its whole schema in 32 migrations without checksums. Its programs refuse a database
-- with a migration that they do not know, so this one's row also keeps them out.

DO $$
BEGIN
    IF (SELECT md5(string_agg(name, ' ' ORDER BY name COLLATE "C")) FROM store.migration)
       IS DISTINCT FROM '9f5c076b740033c93f4489d9d38428aa' THEN
        RAISE invalid_table_definition USING
            MESSAGE = 'store.migration does not list exactly the 32 migrations of format 1';
    END IF;
END $$;

DELETE FROM store.migration;
ALTER TABLE store.migration ADD checksum text NOT NULL;

-- What format 1 made, as opposed to what users have added beside it.
WITH made (name) AS (
    SELECT format(pattern, name) FROM store.relation,
           unnest('{store.%s, tracedock.%s, tracedock.%s_window}'::text[]) AS pattern
    UNION ALL
    SELECT 'tracedock.' || unnest('{
        axis_ms, axis_range, change_point, chosen_trace, compare_costs, compare_metrics,
        compared_runs, cpu_load, device_rank, device_series, flame_graph, flame_graph_diff,
        fleet_metrics, fleet_runs, fleet_series, from_url, io_frame, js_cpu_frame,
        native_hook_frame, perf_callchain, pin, profile_stack, quarantine, run,
        run_allocation_site, run_metric, run_trace, symbol_file, thread_times, trace, upload,
        verdict, verdict_metric}'::text[])
    UNION ALL
    SELECT 'store.' || unnest('{
        adjust_unresolved, allocation_kind, analyze_blocks, attempt, begin_attempt,
        begin_load, begin_reload, build_key, category_name, change_point,
        change_point_branch_scenario_idx, change_point_detected_at_idx,
        change_point_run_at_idx, claim, combine_two, combined, cost, create_block_table,
        create_day, create_partition, create_row_table, create_window_function, day,
        day_is_ready, day_of, dead_letters, declare_table, delete_rows, delete_runs,
        delete_traces, describe_view, detect_runs, detect_tracks, device_id, device_rank,
        do_chore, drop_partition, due, end_stale_loads, ensure_role, expire_traces,
        finish_attempt, finish_load, finish_reload, first_kept_day, first_trace_id,
        flame_rows, gate_runs, grant_loading, grant_on_traces, grant_reading, grant_roles,
        iso_time, join_run, keep_named_metrics, largest_changes, latest_builds,
        metrics_of_runs, name_transaction, new_trace_id, note_replay, origin, outcome,
        overflow_in_run, parse_columns, partition, pin, prepare_day_ahead, prepare_days,
        prepare_reload, profile_paths, quarantine, quarantine_device_idx, reading, recall,
        record_upload, relation, release_attempt, reloadable, renew_attempt,
        replace_change_points, replace_device_ranks, run, run_branch_run_at_idx,
        run_build_scenario_model_idx, run_coalesce_coalesce1_run_at_idx, run_config,
        run_fault, run_is_due, run_label_coalesce_coalesce1_idx, run_run_at_idx, run_trace,
        run_trace_sha256_idx, run_trace_trace_id_idx, search_uploads, set_summary, state_name,
        sweep_attempts, symbol_before, symbol_block, symbol_file, symbol_file_build_key_idx,
        symbol_use_build_key_version_idx, today, trace, trace_sha256_idx, unpacked, upload,
        upload_expr_idx, upload_finished_at_idx, upload_finished_at_idx1,
        upload_replayed_as_idx, upload_sha256_idx, upload_trace_id_idx, verdict,
        verdict_candidate_idx, verdict_decided_at_idx}'::text[]))
INSERT INTO store.defined_object
SELECT kind, name FROM store_upgrade.object
WHERE split_part(name, '(', 1) IN (TABLE made)
   OR kind = 'constraint' AND relation IN (TABLE made)
   OR kind = 'index' AND relation IN (SELECT 'store.' || name FROM store.relation)
      AND starts_with(name, relation || '_trace_id_');
