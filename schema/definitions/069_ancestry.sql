-- Commits and branches, as `tracedock commits add` was told of them.

CREATE TABLE IF NOT EXISTS store.commit (
    project text NOT NULL,
    hash text COLLATE "C" NOT NULL,
    parents text[] NOT NULL,
    place integer NOT NULL,
    added_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project, hash)
);

CREATE TABLE IF NOT EXISTS store.branch_commit (
    project text NOT NULL,
    branch text NOT NULL,
    hash text COLLATE "C" NOT NULL,
    arrival integer NOT NULL, -- rises with each call that brings the branch new commits
    is_dropped boolean NOT NULL,
    PRIMARY KEY (project, branch, hash)
);

CALL store.declare_view('tracedock.commit', $$
SELECT project, hash AS commit, parents, place FROM store.commit
$$);

CALL store.describe_view('commit', 'One row per commit that tracedock commits add has read.', ARRAY[
    ['project', 'The project.'],
    ['commit', 'Its full hash, in lower case.'],
    ['parents', 'Their hashes; none for a root, or where a shallow clone ended.'],
    ['place', 'Higher than that of each of its ancestors. A deeper list can renumber it.']]);

CALL store.declare_view('tracedock.branch_commit', $$
SELECT project, branch, hash AS commit, is_dropped FROM store.branch_commit
$$);

CALL store.describe_view('branch_commit',
    'The commits that have been on each branch: the first-parent chains of its heads.', ARRAY[
    ['project', 'The project.'],
    ['branch', 'The branch.'],
    ['commit', 'Joins to commit.commit.'],
    ['is_dropped', 'A force push has taken it off the branch.']]);

-- The commit that a label names, in either letter case: no row unless exactly one fits. Fewer
-- than seven digits could be a revision number that begins some hash by chance.
CREATE OR REPLACE FUNCTION store.commit_named(of_project text, label text)
RETURNS TABLE (hash text, place integer)
LANGUAGE sql STABLE AS $$
    SELECT min(hash), min(place)
    FROM (SELECT hash, place FROM store.commit
          WHERE project = of_project AND length(label) >= 7
            AND hash >= lower(label) COLLATE "C" AND hash < (lower(label) || 'g') COLLATE "C"
          ORDER BY hash LIMIT 2) AS fitting
    HAVING count(*) = 1
$$;

CREATE INDEX IF NOT EXISTS run_project_build_run_at_idx ON store.run (project, build, run_at);
CREATE INDEX IF NOT EXISTS run_project_build_commit_idx ON store.run (project, build, commit)
    WHERE commit IS NOT NULL;

-- The builds that are on a branch, by their label or by their commit: with NULL on any, and with ''
-- on none. `place` counts from 1 and rises along ancestry. A build whose commit is not known follows
-- the newest of those that ran before it. `commit` is the full hash where that is known.
CREATE OR REPLACE FUNCTION store.builds_on(of_project text, of_branch text)
RETURNS TABLE (build text, commit text, first_at timestamptz, place bigint)
LANGUAGE sql STABLE SET jit = off AS $$
    -- It hops along the index from build to build, and reads the first run of each.
    WITH RECURSIVE first_run AS (
        (SELECT build, branch, run_at FROM store.run WHERE project = of_project AND build IS NOT NULL
         ORDER BY build, run_at LIMIT 1)
        UNION ALL
        SELECT next.* FROM first_run AS previous, LATERAL (
            SELECT build, branch, run_at FROM store.run
            WHERE project = of_project AND build > previous.build
            ORDER BY build, run_at LIMIT 1) AS next),
    on_branch AS (
        SELECT build, coalesce(named.hash, label) AS commit, run_at, named.place IS NULL AS by_time,
               coalesce(named.place, max(named.place) OVER (ORDER BY run_at), -1) AS rank
        FROM first_run,
        LATERAL (SELECT min(commit) AS label FROM store.run
                 WHERE project = of_project AND build = first_run.build) AS labelled
        LEFT JOIN LATERAL store.commit_named(of_project, label) AS named ON true
        WHERE coalesce(
            (SELECT NOT is_dropped FROM store.branch_commit AS member
             WHERE (member.project, member.branch, member.hash)
                   = (of_project, of_branch, named.hash COLLATE "C")),
            of_branch IS NULL OR coalesce(branch, '') = of_branch OR EXISTS (
                SELECT FROM store.run WHERE project = of_project AND build = first_run.build
                  AND coalesce(branch, '') = of_branch OFFSET 0)))
    SELECT build, commit, run_at, row_number() OVER (ORDER BY rank, by_time, run_at, build)
    FROM on_branch
$$;

-- The latest of those that have runs of a scenario on a model, with their places among these.
-- NULL does not narrow, and '' stands for a label that was not given.
CREATE OR REPLACE FUNCTION store.branch_builds(
    of_project text, of_branch text, of_scenario text, of_model text, at_most bigint)
RETURNS TABLE (build text, commit text, place bigint)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT build, commit, row_number() OVER (ORDER BY place) FROM store.builds_on(of_project, of_branch)
    WHERE build IN (SELECT build FROM store.run WHERE project = of_project
                      AND (of_scenario IS NULL OR coalesce(scenario, '') = of_scenario)
                      AND (of_model IS NULL OR coalesce(model, '') = of_model))
    ORDER BY 3 DESC LIMIT at_most
$$;

-- The label itself, unless it names a known commit.
CREATE OR REPLACE FUNCTION store.full_hash(of_project text, label text) RETURNS text
LANGUAGE sql STABLE
RETURN coalesce((SELECT hash FROM store.commit_named(of_project, label)), label);

CREATE OR REPLACE FUNCTION store.build_commit(of_project text, of_build text) RETURNS text
LANGUAGE sql STABLE
RETURN store.full_hash(of_project, (SELECT min(commit) FROM store.run
                                    WHERE project = of_project AND build = of_build));

-- OFFSET 0 keeps min() off the index on branches, along which it would pass all older runs.
CREATE OR REPLACE FUNCTION store.build_branch(of_project text, of_build text) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT min(branch) FROM (SELECT branch FROM store.run
                                 WHERE project = of_project AND build = of_build OFFSET 0) AS own);
