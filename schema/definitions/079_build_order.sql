-- The dashboards' order of builds. These read only the runs of a time range, where
-- store.branch_builds reads all of a project's.

CREATE OR REPLACE FUNCTION tracedock.known_branches(of_project text) RETURNS TABLE (branch text)
LANGUAGE sql STABLE ROWS 5 AS $$
    WITH RECURSIVE found (branch) AS (
        SELECT min(branch) FROM store.branch_commit WHERE project = of_project
        UNION ALL
        SELECT (SELECT min(branch) FROM store.branch_commit
                WHERE project = of_project AND branch > found.branch)
        FROM found WHERE branch IS NOT NULL)
    SELECT branch FROM found WHERE branch IS NOT NULL
$$;
COMMENT ON FUNCTION tracedock.known_branches(text) IS
    'The branches whose commits tracedock commits add has read.';

CREATE OR REPLACE FUNCTION tracedock.branch_runs(
    of_project text, of_branch text, from_at timestamptz, to_at timestamptz)
RETURNS SETOF tracedock.run
LANGUAGE sql STABLE AS $$
    WITH ranged AS NOT MATERIALIZED (
        SELECT * FROM tracedock.run WHERE run_at BETWEEN from_at AND to_at AND project = of_project),
    known AS (
        SELECT array_agg(commit) FILTER (WHERE NOT is_dropped) AS held,
               array_agg(commit) FILTER (WHERE is_dropped) AS dropped
        FROM (SELECT DISTINCT commit FROM ranged WHERE commit IS NOT NULL) AS labelled,
        store.commit_named(of_project, commit) AS named,
        LATERAL (SELECT is_dropped FROM store.branch_commit
                 WHERE (project, branch, hash) = (of_project, of_branch, named.hash COLLATE "C")
                 OFFSET 0) AS member)
    SELECT * FROM ranged
    WHERE commit IN (SELECT unnest(held) FROM known)
       OR coalesce(branch, '') = of_branch
          AND commit IN (SELECT unnest(dropped) FROM known) IS NOT TRUE
$$;
COMMENT ON FUNCTION tracedock.branch_runs(text, text, timestamptz, timestamptz) IS
    'The runs in a time range that are on a branch: by their commit, or else by their label.';

-- Orders builds as store.branch_builds does, and gives each a time that keeps that order. A build
-- keeps the time of its first run unless a later one in history ran before it. Such late builds are
-- spread evenly between their neighbours.
CREATE OR REPLACE FUNCTION store.place_builds(
    of_project text, builds text[], commits text[], first_ats timestamptz[], from_at timestamptz)
RETURNS TABLE (build text, place bigint, placed_at timestamptz)
LANGUAGE sql STABLE AS $$
    WITH ranked AS (
        SELECT build, first_at, named.place IS NULL AS by_time,
               coalesce(named.place, max(named.place) OVER (ORDER BY first_at), -1) AS rank
        FROM unnest(builds, commits, first_ats) AS given (build, commit, first_at)
        LEFT JOIN LATERAL store.commit_named(of_project, commit) AS named ON true),
    ordered AS (
        SELECT build, first_at, row_number() OVER (ORDER BY rank, by_time, first_at, build) AS place
        FROM ranked),
    bounded AS (SELECT *, min(first_at) OVER (ORDER BY place DESC) AS next_at FROM ordered),
    gap AS (
        SELECT *, coalesce(max(next_at) OVER earlier,
                           greatest(from_at, next_at - interval '1 hour')) AS previous_at,
               (max(place) OVER alike - place)::double precision / count(*) OVER alike AS share
        FROM bounded
        WINDOW alike AS (PARTITION BY next_at),
               earlier AS (ORDER BY next_at GROUPS BETWEEN 1 PRECEDING AND 1 PRECEDING))
    SELECT build, place,
           CASE WHEN first_at = next_at THEN first_at
                ELSE next_at - make_interval(secs => date_part('epoch', next_at - previous_at) * share)
           END
    FROM gap
$$;

CREATE OR REPLACE FUNCTION tracedock.ordered_builds(
    of_project text, from_at timestamptz, to_at timestamptz)
RETURNS TABLE (build text, place bigint)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT placed.build, place
    FROM (SELECT array_agg(build) AS builds, array_agg(commit) AS commits, array_agg(at) AS ats
          FROM (SELECT build, min(commit) AS commit, min(run_at) AS at FROM store.run
                WHERE run_at BETWEEN from_at AND to_at AND project = of_project
                  AND build IS NOT NULL GROUP BY build) AS measured) AS listed,
    store.place_builds(of_project, builds, commits, ats, from_at) AS placed
$$;
COMMENT ON FUNCTION tracedock.ordered_builds(text, timestamptz, timestamptz) IS
    'The builds that ran in a time range, on any branch. `place` rises along ancestry, or with time.';

CREATE OR REPLACE FUNCTION tracedock.earlier_builds(
    of_project text, candidate text, from_at timestamptz, to_at timestamptz)
RETURNS TABLE (build text, preference bigint)
LANGUAGE sql STABLE SET jit = off AS $$
    WITH RECURSIVE measured AS (
        SELECT build, ordered.place, named.hash, named.place AS height
        FROM tracedock.ordered_builds(of_project, from_at, to_at) AS ordered
        LEFT JOIN LATERAL store.commit_named(of_project, (
            SELECT commit FROM store.run WHERE run.build = ordered.build AND project = of_project
              AND commit IS NOT NULL LIMIT 1)) AS named ON true),
    ancestor (hash) AS (
        SELECT hash COLLATE "C" FROM measured WHERE build = candidate
        UNION
        SELECT parent COLLATE "C" FROM ancestor, LATERAL (
            SELECT unnest(parents) AS parent FROM store.commit
            WHERE project = of_project AND commit.hash = ancestor.hash
              AND place > (SELECT min(height) FROM measured)) AS above)
    SELECT build, row_number() OVER (
        ORDER BY place >= (SELECT place FROM measured WHERE build = candidate),
                 hash COLLATE "C" IN (TABLE ancestor) IS TRUE DESC, place DESC)
    FROM measured
$$;
COMMENT ON FUNCTION tracedock.earlier_builds(text, text, timestamptz, timestamptz) IS
    'ordered_builds as baselines for a candidate. `preference` is 1 for its nearest ancestor.';
