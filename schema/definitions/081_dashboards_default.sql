-- The released forms of the dashboards' functions, which name no project.

CREATE OR REPLACE FUNCTION tracedock.fleet_runs(
    of_branch text, of_scenario text, from_at timestamptz, to_at timestamptz)
RETURNS SETOF tracedock.run
LANGUAGE sql STABLE AS $$
    SELECT * FROM tracedock.fleet_runs(NULL, of_branch, of_scenario, from_at, to_at)
$$;
COMMENT ON FUNCTION tracedock.fleet_runs(text, text, timestamptz, timestamptz) IS
    'As with a project, for the project default.';

CREATE OR REPLACE FUNCTION tracedock.fleet_metrics(
    of_branch text, of_scenario text, from_at timestamptz, to_at timestamptz)
RETURNS TABLE (name text)
LANGUAGE sql STABLE AS $$
    SELECT * FROM tracedock.fleet_metrics(NULL, of_branch, of_scenario, from_at, to_at)
$$;
COMMENT ON FUNCTION tracedock.fleet_metrics(text, text, timestamptz, timestamptz) IS
    'As with a project, for the project default.';

CREATE OR REPLACE FUNCTION tracedock.fleet_series(of_branch text, of_scenario text, of_metric text,
                                                  from_at timestamptz, to_at timestamptz)
RETURNS TABLE (run_at timestamptz, build text, model text, unit text, runs bigint,
               median double precision, lowest double precision, highest double precision)
LANGUAGE sql STABLE AS $$
    SELECT * FROM tracedock.fleet_series(NULL, of_branch, of_scenario, of_metric, from_at, to_at)
$$;
COMMENT ON FUNCTION tracedock.fleet_series(text, text, text, timestamptz, timestamptz) IS
    'As with a project, for the project default.';

CREATE OR REPLACE FUNCTION tracedock.device_series(
    of_branch text, of_scenario text, of_model text, of_metric text, from_at timestamptz,
    to_at timestamptz)
RETURNS TABLE (run_at timestamptz, build text, device text, unit text, median double precision)
LANGUAGE sql STABLE AS $$
    SELECT * FROM tracedock.device_series(NULL, of_branch, of_scenario, of_model, of_metric,
                                          from_at, to_at)
$$;
COMMENT ON FUNCTION tracedock.device_series(text, text, text, text, timestamptz, timestamptz) IS
    'As with a project, for the project default.';

CREATE OR REPLACE FUNCTION tracedock.compared_runs(baseline text, candidate text, of_scenario text,
                                                   of_model text)
RETURNS TABLE (run_id bigint, is_candidate boolean)
LANGUAGE sql STABLE AS $$
    SELECT * FROM tracedock.compared_runs(NULL, baseline, candidate, of_scenario, of_model)
$$;
COMMENT ON FUNCTION tracedock.compared_runs(text, text, text, text) IS
    'As with a project, for the project default.';

CREATE OR REPLACE FUNCTION tracedock.compare_metrics(baseline_build text, candidate_build text,
                                                     of_scenario text, of_model text)
RETURNS TABLE (name text, unit text, baseline double precision, candidate double precision,
               change_percent double precision, baseline_runs bigint, candidate_runs bigint)
LANGUAGE sql STABLE AS $$
    SELECT * FROM tracedock.compare_metrics(NULL, baseline_build, candidate_build, of_scenario,
                                            of_model)
$$;
COMMENT ON FUNCTION tracedock.compare_metrics(text, text, text, text) IS
    'As with a project, for the project default.';

CREATE OR REPLACE FUNCTION tracedock.compare_costs(
    baseline_build text, candidate_build text, of_scenario text, of_model text)
RETURNS TABLE (kind text, measure text, name text, library text, process text,
               baseline double precision, candidate double precision, change double precision)
LANGUAGE sql STABLE AS $$
    SELECT * FROM tracedock.compare_costs(NULL, baseline_build, candidate_build, of_scenario,
                                          of_model)
$$;
COMMENT ON FUNCTION tracedock.compare_costs(text, text, text, text) IS
    'As with a project, for the project default.';

CREATE OR REPLACE FUNCTION tracedock.flame_graph_diff(
    baseline text, candidate text, of_scenario text, of_model text, of_event text)
RETURNS TABLE (level bigint, label text, value double precision, self double precision,
               "valueRight" double precision, "selfRight" double precision)
LANGUAGE sql STABLE AS $$
    SELECT * FROM tracedock.flame_graph_diff(NULL, baseline, candidate, of_scenario, of_model,
                                             of_event)
$$;
COMMENT ON FUNCTION tracedock.flame_graph_diff(text, text, text, text, text) IS
    'As with a project, for the project default.';
