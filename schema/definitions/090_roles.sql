-- Roles without a login, which an administrator grants to those with one.
-- `migrate` calls store.grant_roles() last, after every definition and migration.

-- Whether the role exists afterwards. Roles belong to the whole server, so another database may
-- have made it, or be making it now.
CREATE OR REPLACE FUNCTION store.ensure_role(role_name text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF to_regrole(role_name) IS NULL THEN
        EXECUTE format('CREATE ROLE %I NOLOGIN', role_name);
    END IF;
    RETURN true;
EXCEPTION
    WHEN duplicate_object OR unique_violation THEN
        RETURN true;
    WHEN insufficient_privilege THEN
        RETURN false;
END $$;

-- `migrate` calls this also when the schema is up to date, so the warnings last while their cause does.
CREATE OR REPLACE PROCEDURE store.check_roles()
LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    role_name text;
BEGIN
    FOREACH role_name IN ARRAY
        '{tracedock_worker, tracedock_gate, tracedock_maintainer, tracedock_reader,
          tracedock_server}'::text[]
    LOOP
        IF to_regrole(role_name) IS NULL THEN
            RAISE WARNING 'role % is missing: create it, then CALL store.grant_roles()', role_name;
        ELSIF NOT has_schema_privilege(role_name, 'store', 'USAGE') THEN
            RAISE WARNING 'role % has no rights here: CALL store.grant_roles()', role_name;
        END IF;
    END LOOP;
END $$;

-- Our own objects of these kinds, as a list for GRANT. What users have added is theirs to grant.
CREATE OR REPLACE FUNCTION store.defined_names(VARIADIC kinds text[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT string_agg(name, ', ') FROM store.defined_object WHERE kind = ANY (kinds));
END $$;

-- So that a right which is taken out of this file also leaves the databases that had it.
CREATE OR REPLACE PROCEDURE store.revoke_rights(role_name text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('REVOKE ALL ON %2$s, store.migration, store.schema_version, store.defined_object'
                   '    FROM %1$I;'
                   'REVOKE ALL ON ROUTINE %3$s FROM %1$I;'
                   'REVOKE ALL ON ALL SEQUENCES IN SCHEMA store FROM %1$I',
                   role_name, store.defined_names('table', 'view'), store.defined_names('routine'));
END $$;

-- Grants on the tables that hold traces. A grant on a parent covers its partitions.
CREATE OR REPLACE PROCEDURE store.grant_on_traces(rights text, role_name text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('GRANT %s ON %s TO %I', rights,
                   (SELECT string_agg(format('store.%I', name), ', ') FROM store.relation),
                   role_name);
END $$;

-- These read with the owner's rights, so they are for readers alone.
REVOKE ALL ON FUNCTION store.profile_paths, store.overflow_in_run FROM PUBLIC;

-- The window functions run with their caller's rights, so that the planner can inline them.
-- Reading therefore needs the storage as well as the views.
CREATE OR REPLACE PROCEDURE store.grant_reading(role_name text)
LANGUAGE plpgsql AS $$
DECLARE
    -- Those that are older than the role. The others have the default privileges.
    partitions text := (
        SELECT string_agg(format('store.%I', name), ', ') FROM store.partition
        WHERE NOT has_table_privilege(role_name, format('store.%I', name), 'SELECT'));
BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA tracedock, store TO %1$I;'
                   'GRANT SELECT ON %2$s TO %1$I;'
                   'REVOKE SELECT ON store.token FROM %1$I;'
                   'GRANT SELECT ON store.migration, store.schema_version, store.defined_object'
                   '    TO %1$I;'
                   'GRANT EXECUTE ON FUNCTION store.profile_paths, store.overflow_in_run TO %1$I;'
                   'GRANT EXECUTE ON FUNCTION store.traces_give, store.value_warnings TO %1$I;'
                   'ALTER DEFAULT PRIVILEGES IN SCHEMA tracedock, store'
                   '    GRANT SELECT ON TABLES TO %1$I',
                   role_name, concat_ws(', ', store.defined_names('table', 'view'), partitions));
END $$;

-- A worker decodes untrusted files, so it may add events but neither read nor change them. A load
-- deletes from symbol_use to take a lock, and from run when a trace moves to a labelled one.
CREATE OR REPLACE PROCEDURE store.grant_loading(role_name text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL store.grant_on_traces('INSERT', role_name);
    EXECUTE format('GRANT USAGE ON SCHEMA store TO %1$I;'
                   'GRANT SELECT ON store.migration, store.schema_version TO %1$I;'
                   'GRANT SELECT ON store.symbol_file, store.symbol_block TO %1$I;'
                   'GRANT SELECT ON store.binary_part, store.binary_piece TO %1$I;'
                   'GRANT SELECT, INSERT ON store.upload TO %1$I;'
                   'GRANT SELECT (upload_id, outcome) ON store.correction TO %1$I;'
                   'GRANT SELECT, INSERT, UPDATE ON store.trace, store.run, store.run_trace TO %1$I;'
                   'GRANT SELECT, INSERT, UPDATE ON store.run_result, store.original TO %1$I;'
                   'GRANT EXECUTE ON FUNCTION store.file_runs, store.value_warnings TO %1$I;'
                   'GRANT DELETE ON store.run TO %1$I;'
                   'GRANT SELECT, DELETE ON store.symbol_use TO %1$I;'
                   'GRANT SELECT ON store.metric_definition TO %1$I;'
                   'GRANT SELECT (trace_id, definition_id) ON store.metric_value TO %1$I;'
                   'GRANT EXECUTE ON FUNCTION store.begin_evaluation, store.evaluate TO %1$I;'
                   'GRANT EXECUTE ON FUNCTION store.begin_on_demand, store.tables_due, store.misfit,'
                   '    store.begin_loan, store.end_loan TO %1$I;'
                   'GRANT EXECUTE ON FUNCTION store.confirm_outcome TO %1$I;'
                   'GRANT EXECUTE ON FUNCTION store.new_trace_id, store.begin_load TO %1$I', role_name);
END $$;

-- With the right to read, enough to bring a trace's detail back. No roll-up can be written with it.
CREATE OR REPLACE PROCEDURE store.grant_restoring(role_name text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('GRANT INSERT ON %2$s TO %1$I;'
                   'GRANT EXECUTE ON FUNCTION store.prepare_restore, store.begin_loan, store.misfit,'
                   '    store.clear_leftovers, store.finish_restore TO %1$I',
                   role_name, (SELECT string_agg(format('store.%I', name), ', ') FROM store.relation
                               WHERE name = ANY (store.event_tables() || store.stack_tables())));
END $$;

-- Only through these functions, which check a definition's SQL before the owner's rights run it.
CREATE OR REPLACE PROCEDURE store.grant_defining(role_name text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('GRANT EXECUTE ON FUNCTION store.add_definition, store.retire_definition, '
                   'store.try_definition, store.begin_evaluation, store.evaluate, store.tables_due '
                   'TO %I', role_name);
END $$;

-- Adding symbols, and naming stored traces anew (store/resolve.c). That replaces their stacks and the
-- roll-ups of those, and borrows absent events for the metrics that are defined on them. It reloads no
-- trace, so it deletes no event.
CREATE OR REPLACE PROCEDURE store.grant_naming(role_name text)
LANGUAGE plpgsql AS $$
DECLARE
    named text := (
        SELECT string_agg(format('store.%I', name), ', ') FROM store.relation
        WHERE regexp_replace(name, '_bundle$', '') = ANY (
            '{stack, stack_frame, perf_chain, perf_frame, profile_function, profile_library,
              profile_line, profile_node, profile_process, profile_thread, profile_gap,
              native_hook_site, allocation_site, quality, symbol_use}'));
BEGIN
    CALL store.grant_restoring(role_name);
    EXECUTE format('GRANT INSERT, UPDATE ON store.symbol_file TO %1$I;'
                   'GRANT INSERT, DELETE ON store.symbol_block, store.binary_part TO %1$I;'
                   'GRANT INSERT ON store.binary_piece TO %1$I;'
                   'GRANT INSERT, DELETE ON %2$s TO %1$I;'
                   'GRANT DELETE ON store.metric_value TO %1$I;'
                   'GRANT UPDATE (count) ON store.quality TO %1$I;'
                   'GRANT UPDATE (quality, row_counts) ON store.trace TO %1$I;'
                   'GRANT EXECUTE ON FUNCTION store.begin_evaluation, store.evaluate,'
                   '    store.tables_due, store.end_loan TO %1$I',
                   role_name, named);
END $$;

-- The planner adds up the costs of all partitions, also those that a query will skip, and would
-- spend seconds compiling their scans. A setting of the database's administrator stands.
CREATE OR REPLACE PROCEDURE store.turn_jit_off()
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_db_role_setting JOIN pg_database ON oid = setdatabase,
                               unnest(setconfig) AS setting
                   WHERE datname = current_database() AND setrole = 0 AND setting LIKE 'jit=%') THEN
        EXECUTE format('ALTER DATABASE %I SET jit = off', current_database());
    END IF;
EXCEPTION WHEN insufficient_privilege THEN
    NULL; -- only the database's owner may
END $$;

-- Safe to repeat. It also gives a restored database what a dump lacks.
CREATE OR REPLACE PROCEDURE store.grant_roles()
LANGUAGE plpgsql AS $$
BEGIN
    IF store.ensure_role('tracedock_reader') THEN
        CALL store.revoke_rights('tracedock_reader');
        CALL store.grant_reading('tracedock_reader');
    END IF;

    IF store.ensure_role('tracedock_worker') THEN
        CALL store.revoke_rights('tracedock_worker');
        CALL store.grant_loading('tracedock_worker');
        GRANT SELECT, INSERT, UPDATE, DELETE ON store.attempt TO tracedock_worker;
        GRANT SELECT, DELETE ON store.skip TO tracedock_worker;
        GRANT EXECUTE ON FUNCTION store.end_stale_loads_as_owner TO tracedock_worker;
    END IF;

    IF store.ensure_role('tracedock_gate') THEN
        CALL store.revoke_rights('tracedock_gate');
        CALL store.grant_reading('tracedock_gate');
        CALL store.grant_defining('tracedock_gate');
        GRANT INSERT ON store.verdict, store.notification TO tracedock_gate;
        GRANT INSERT, UPDATE ON store.searched_track TO tracedock_gate;
        GRANT INSERT, DELETE ON store.noticed_change TO tracedock_gate;
        GRANT INSERT, DELETE ON store.change_point, store.device_rank TO tracedock_gate;
        GRANT INSERT, UPDATE ON store.detection TO tracedock_gate;
        GRANT INSERT, UPDATE, DELETE ON store.pin, store.quarantine TO tracedock_gate;
        GRANT INSERT, UPDATE ON store.commit, store.branch_commit TO tracedock_gate;
        GRANT INSERT, UPDATE, DELETE ON store.acceptance TO tracedock_gate;
    END IF;

    IF store.ensure_role('tracedock_maintainer') THEN
        CALL store.revoke_rights('tracedock_maintainer');
        CALL store.grant_reading('tracedock_maintainer');
        CALL store.grant_defining('tracedock_maintainer');
        CALL store.grant_loading('tracedock_maintainer');
        CALL store.grant_on_traces('UPDATE, DELETE', 'tracedock_maintainer');
        GRANT INSERT, UPDATE ON store.symbol_file TO tracedock_maintainer;
        GRANT INSERT, DELETE ON store.symbol_block, store.binary_part TO tracedock_maintainer;
        GRANT INSERT ON store.binary_piece TO tracedock_maintainer;
        GRANT UPDATE (trace_id, replayed_as, dismissed_at, dismissed_by, dismissal_reason)
            ON store.upload TO tracedock_maintainer;
        GRANT INSERT, DELETE ON store.skip TO tracedock_maintainer;
        GRANT DELETE ON store.trace, store.original TO tracedock_maintainer;
        GRANT EXECUTE ON FUNCTION store.relabel_uploads, store.delete_uploads TO tracedock_maintainer;
        CALL store.grant_restoring('tracedock_maintainer');
        GRANT EXECUTE ON PROCEDURE store.rejoin_as_results TO tracedock_maintainer;
        GRANT EXECUTE ON FUNCTION store.due, store.do_chore, store.prepare_reload
            TO tracedock_maintainer;
        GRANT SELECT (token_id, project, name, scopes, added_by, added_at, removed_at),
              UPDATE (removed_at) ON store.token TO tracedock_maintainer;
        GRANT EXECUTE ON FUNCTION store.add_token TO tracedock_maintainer;
    END IF;

    IF store.ensure_role('tracedock_server') THEN
        CALL store.revoke_rights('tracedock_server');
        CALL store.grant_reading('tracedock_server');
        CALL store.grant_restoring('tracedock_server');
        GRANT SELECT ON store.token TO tracedock_server;
        GRANT INSERT, UPDATE, DELETE ON store.receipt TO tracedock_server;
        CALL store.grant_naming('tracedock_server');
        GRANT INSERT ON store.verdict, store.notification TO tracedock_server;
        GRANT UPDATE (attempts, due_at, delivered_at, last_error) ON store.notification TO tracedock_server;
        GRANT INSERT ON store.notification_channel TO tracedock_server;
        GRANT INSERT, UPDATE ON store.commit, store.branch_commit TO tracedock_server;
    END IF;

    -- Every role has this right through PUBLIC, and could fill the disk with it.
    EXECUTE format('REVOKE TEMPORARY ON DATABASE %I FROM PUBLIC', current_database());
    CALL store.turn_jit_off();
    CALL store.check_roles();
END $$;
REVOKE ALL ON ROUTINE store.ensure_role, store.grant_on_traces, store.grant_reading,
    store.grant_loading, store.grant_defining, store.grant_naming, store.revoke_rights,
    store.grant_restoring, store.grant_roles FROM PUBLIC;
