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

-- A program's check of the schema reads store.schema_version too, so a role that an operator has
-- allowed to read store.migration needs that as well.
DO $$
DECLARE
    reader text;
BEGIN
    FOR reader IN SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
                  FROM pg_class, aclexplode(relacl)
                  WHERE oid = 'store.migration'::regclass AND privilege_type = 'SELECT' LOOP
        EXECUTE format('GRANT SELECT ON store.schema_version TO %s', reader);
    END LOOP;
END $$;

-- What format 1 made, as opposed to what users have added beside it. The names are whole, since a
-- user's index or overload may begin as one of ours does, and would be dropped if taken for ours.
WITH made (name) AS (
    SELECT format(pattern, name) FROM store.relation,
           unnest('{store.%s, store.%s_trace_id_min_ts_max_end_idx, tracedock.%s,
                    "tracedock.%s_window(bigint,bigint,bigint)"}'::text[]) AS pattern
    UNION ALL
    -- Other views.
    SELECT 'tracedock.' || unnest('{
        change_point, device_rank, io_frame, js_cpu_frame, native_hook_frame, perf_callchain,
        pin, profile_stack, quarantine, run, run_metric, run_trace, symbol_file, trace, upload,
        verdict, verdict_metric}'::text[])
    UNION ALL
    -- Other functions for users.
    SELECT 'tracedock.' || unnest('{
        axis_ms(bigint), "axis_range(bigint,bigint,bigint)", chosen_trace(text),
        "compare_costs(text,text,text,text)", "compare_metrics(text,text,text,text)",
        "compared_runs(text,text,text,text)", "cpu_load(bigint,bigint,bigint,bigint)",
        "device_series(text,text,text,text,timestamp with time zone,timestamp with time zone)",
        "flame_graph(bigint,text)", "flame_graph_diff(text,text,text,text,text)",
        "fleet_metrics(text,text,timestamp with time zone,timestamp with time zone)",
        "fleet_runs(text,text,timestamp with time zone,timestamp with time zone)",
        "fleet_series(text,text,text,timestamp with time zone,timestamp with time zone)",
        from_url(text), run_allocation_site(bigint), "thread_times(bigint,bigint,bigint)"}'::text[])
    UNION ALL
    -- Other tables, views and types.
    SELECT 'store.' || unnest('{
        attempt, change_point, cost, day, device_rank, partition, pin, quarantine, reading,
        relation, run, run_trace, symbol_block, symbol_file, trace, upload, verdict}'::text[])
    UNION ALL
    -- Other indexes.
    SELECT 'store.' || unnest('{
        allocation_process_trace_id_idx, allocation_site_trace_id_idx,
        change_point_branch_scenario_idx, change_point_detected_at_idx, change_point_run_at_idx,
        hisysevent_trace_id_ts_idx, js_heap_class_trace_id_snapshot_id_idx,
        js_heap_snapshot_trace_id_snapshot_id_idx, metric_trace_id_name_idx,
        native_hook_site_trace_id_callchain_id_idx, perf_build_id_trace_id_idx,
        perf_chain_trace_id_callchain_id_idx, perf_cpu_siblings_trace_id_idx,
        perf_cpu_trace_id_idx, perf_event_trace_id_event_type_id_idx,
        perf_files_trace_id_file_id_serial_id_idx, perf_frame_trace_id_frame_id_idx,
        perf_group_trace_id_idx, perf_header_trace_id_idx, perf_meta_info_trace_id_idx,
        perf_numa_node_trace_id_idx, perf_pmu_trace_id_idx, perf_report_trace_id_id_idx,
        perf_thread_trace_id_thread_id_idx, perf_tracepoint_format_trace_id_id_idx,
        process_trace_id_ipid_idx, profile_function_trace_id_idx, profile_library_trace_id_idx,
        profile_node_trace_id_parent_id_idx, profile_process_trace_id_idx,
        profile_thread_trace_id_idx, quality_trace_id_idx, quarantine_device_idx,
        recording_config_trace_id_source_idx, run_branch_run_at_idx,
        run_build_scenario_model_idx, run_coalesce_coalesce1_run_at_idx,
        run_label_coalesce_coalesce1_idx, run_run_at_idx, run_trace_sha256_idx,
        run_trace_trace_id_idx, stack_frame_trace_id_frame_id_idx,
        stack_trace_id_callchain_id_idx, stack_weight_trace_id_idx, symbol_file_build_key_idx,
        symbol_use_build_key_version_idx, symbol_use_trace_id_idx, thread_trace_id_itid_idx,
        trace_sha256_idx, upload_expr_idx, upload_finished_at_idx1, upload_finished_at_idx,
        upload_replayed_as_idx, upload_sha256_idx, upload_trace_id_idx, verdict_candidate_idx,
        verdict_decided_at_idx}'::text[])
    UNION ALL
    -- Routines.
    SELECT 'store.' || unnest('{
        "adjust_unresolved(bigint,text[],bigint[])", allocation_kind(smallint),
        analyze_blocks(text), "begin_attempt(text,text,interval)", begin_load(bigint),
        "begin_reload(text,bigint)", build_key(text), category_name(smallint),
        "claim(jsonb,boolean,bigint)", "combine_two(store.reading,store.reading)",
        combined(store.reading), "create_block_table(text,text[])", create_day(date),
        "create_partition(text,text,date)", "create_row_table(text,text,text[],text)",
        "create_window_function(text,text[],text)", day_is_ready(date), day_of(bigint),
        "dead_letters(text,text,text,jsonb,numeric)",
        "declare_table(text,text,text,text[],text)", "delete_rows(bigint[],text[])",
        "delete_runs(bigint[],bigint)", "delete_traces(bigint[],bigint)",
        "describe_view(text,text,text[])",
        "detect_runs(text,text,text,text,bigint,double precision)",
        "detect_tracks(text,text,text,text)", device_id(bigint),
        "do_chore(text,integer,text[])", "drop_partition(text,date)", "due(text,integer)",
        end_stale_loads(), ensure_role(text), "expire_traces(bigint[],bigint)",
        "finish_attempt(text,text)", "finish_load(jsonb,bigint,jsonb)",
        "finish_reload(bigint,jsonb)", first_kept_day(integer), first_trace_id(date),
        "flame_rows(bigint[],double precision[],double precision[],text)",
        "gate_runs(text[],text,text,text,integer,double precision)", grant_loading(text),
        "grant_on_traces(text,text)", grant_reading(text), grant_roles(),
        "iso_time(timestamp with time zone)", join_run(store.upload),
        keep_named_metrics(bigint[]), "largest_changes(jsonb,integer)",
        "latest_builds(text,text,text,text,integer,integer)",
        "metrics_of_runs(bigint[],text[],text[])", name_transaction(text), new_trace_id(),
        "note_replay(text,text)", origin(store.upload), outcome(text), overflow_in_run(bigint),
        parse_columns(text[]), prepare_day_ahead(date), prepare_days(), prepare_reload(text),
        "profile_paths(bigint,integer)", "recall(jsonb,boolean)",
        "record_upload(jsonb,text,bigint,jsonb)", "release_attempt(text,text,boolean)",
        "reloadable(text,integer,jsonb)", "renew_attempt(text,text,interval)",
        "replace_change_points(text,text,text,jsonb,jsonb)", "replace_device_ranks(text,jsonb)",
        run_config(store.run), "run_fault(store.run,double precision)",
        "run_is_due(store.run,bigint)", "search_uploads(text,jsonb,bigint)",
        "set_summary(bigint,jsonb)", state_name(smallint), sweep_attempts(),
        "symbol_before(integer,bigint)", today(), "unpacked(text,text[],text)"}'::text[])
    UNION ALL
    -- Constraints.
    SELECT unnest('{
        attempt_pkey, change_point_kind_check, change_point_verdict_check, day_pkey,
        device_rank_pkey, pin_pkey, relation_pkey, relation_storage_check, run_pkey,
        run_trace_pkey, run_trace_run_id_fkey, run_trace_trace_id_fkey,
        symbol_block_file_id_fkey, symbol_block_pkey, symbol_file_pkey,
        trace_header_digest_check, trace_pkey, upload_check, upload_check1, upload_pkey,
        upload_status_check, upload_trace_id_fkey, verdict_pkey}'::text[]))
INSERT INTO store.defined_object
SELECT kind, name FROM store_upgrade.object
WHERE split_part(name, ' ON ', 1) IN (TABLE made) AND (relation IS NULL OR relation IN (TABLE made));
