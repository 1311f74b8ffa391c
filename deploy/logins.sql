-- The database and one login for each job. Run it with psql, as an administrator who has CREATEROLE
-- and CREATEDB. Running it again adds what is missing, and sets the passwords that are given.
\set ON_ERROR_STOP on
-- An error's context could quote a password.
\set SHOW_CONTEXT never

-- psql 14 has no \getenv.
\set owner `printenv OWNER_PASSWORD`
\set worker `printenv WORKER_PASSWORD`
\set gate `printenv GATE_PASSWORD`
\set maintainer `printenv MAINTAINER_PASSWORD`
\set reader `printenv READER_PASSWORD`
\set server `printenv SERVER_PASSWORD`

BEGIN;
-- psql puts no variable into the block below.
SET LOCAL logins.owner_password = :'owner';
SET LOCAL logins.worker_password = :'worker';
SET LOCAL logins.gate_password = :'gate';
SET LOCAL logins.maintainer_password = :'maintainer';
SET LOCAL logins.reader_password = :'reader';
SET LOCAL logins.server_password = :'server';

DO $$
DECLARE
    database_owner oid := (SELECT datdba FROM pg_database WHERE datname = 'tracedock');
    has_run_before boolean := EXISTS (
        SELECT FROM pg_auth_members
        WHERE roleid = to_regrole('tracedock_worker') AND member = to_regrole('worker'));
    login record;
    password text;
BEGIN
    IF NOT (SELECT rolsuper OR rolcreaterole AND rolcreatedb
            FROM pg_roles WHERE rolname = current_user) THEN
        RAISE '% needs CREATEROLE and CREATEDB', current_user;
    END IF;
    IF database_owner <> coalesce(to_regrole('owner')::oid, 0) THEN
        RAISE 'the database tracedock exists, and belongs to %', database_owner::regrole
            USING HINT = 'If it is empty, drop it and run this again.';
    END IF;

    FOR login IN
        -- Someone else's login of the same name must keep its password and get no rights.
        SELECT *, CASE WHEN role IS NULL THEN database_owner IS NOT NULL OR has_run_before
                       ELSE EXISTS (SELECT FROM pg_auth_members
                                    WHERE roleid = to_regrole(role) AND member = to_regrole(name))
                  END AS is_ours
        FROM (VALUES ('owner', 'OWNER_PASSWORD', NULL),
                     ('worker', 'WORKER_PASSWORD', 'tracedock_worker'),
                     ('gate', 'GATE_PASSWORD', 'tracedock_gate'),
                     ('maintainer', 'MAINTAINER_PASSWORD', 'tracedock_maintainer'),
                     ('server', 'SERVER_PASSWORD', 'tracedock_server'),
                     ('grafana', 'READER_PASSWORD', 'tracedock_reader')) wanted(name, variable, role)
    LOOP
        -- `tracedock migrate` gives the roles their rights. Made here, so the owner needs no CREATEROLE.
        IF login.role IS NOT NULL AND to_regrole(login.role) IS NULL THEN
            EXECUTE format('CREATE ROLE %I', login.role);
        END IF;

        password := current_setting('logins.' || login.variable);
        CONTINUE WHEN login.name = 'server' AND password = ''; -- a site need not run one
        IF to_regrole(login.name) IS NULL THEN
            IF password = '' THEN
                RAISE 'set % for the new login %', login.variable, login.name;
            END IF;
            EXECUTE format('CREATE ROLE %I LOGIN', login.name) || coalesce(' IN ROLE ' || login.role, '');
            IF login.name = 'grafana' THEN
                ALTER ROLE grafana CONNECTION LIMIT 20;
                ALTER ROLE grafana SET statement_timeout = '30s';
                ALTER ROLE grafana SET jit = off;
            ELSIF login.name = 'server' THEN
                -- Or the query of a job that was killed runs on. PostgreSQL on Windows cannot check.
                BEGIN
                    ALTER ROLE server SET client_connection_check_interval = '1s';
                EXCEPTION WHEN invalid_parameter_value THEN
                    NULL;
                END;
            END IF;
        ELSIF NOT login.is_ours THEN
            RAISE 'a role % exists that is not tracedock''s', login.name
                USING HINT = 'Rename it, or give the login another name in this script.';
        END IF;
        IF password <> '' THEN
            EXECUTE format('ALTER ROLE %I PASSWORD %L', login.name, password);
        END IF;
    END LOOP;

    -- Only a member of a role may give it a database.
    IF database_owner IS NULL AND current_setting('is_superuser') = 'off' THEN
        EXECUTE format('GRANT owner TO %I', current_user);
    END IF;
END $$;
COMMIT;

SELECT 'CREATE DATABASE tracedock OWNER owner'
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'tracedock') \gexec
