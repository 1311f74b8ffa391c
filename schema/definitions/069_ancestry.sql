-- Commits and branches, as `tracedock commits add` was told of them.

CREATE TABLE IF NOT EXISTS store.commit (
    project text NOT NULL,
    hash text COLLATE "C" NOT NULL,
    parents text[] NOT NULL,
    place integer NOT NULL,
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

-- The latest builds of a branch that have runs of a scenario on a model. NULL does not narrow, and
-- '' stands for a label that was not given. A build is on the branch by its label or by its commit.
-- `place` counts from 1 and rises along ancestry. A build whose commit is not known follows the
-- newest of those that ran before it. `commit` is the full hash where that is known.
CREATE OR REPLACE FUNCTION store.branch_builds(
    of_project text, of_branch text, of_scenario text, of_model text, at_most bigint)
RETURNS TABLE (build text, commit text, place bigint)
LANGUAGE sql STABLE SET jit = off AS $$
    WITH measured AS (
        SELECT build, min(commit) AS label, min(run_at) AS first_at,
               bool_or(coalesce(branch, '') = of_branch) AS is_labelled
        FROM store.run
        WHERE project = of_project AND build IS NOT NULL
          AND (of_scenario IS NULL OR coalesce(scenario, '') = of_scenario)
          AND (of_model IS NULL OR coalesce(model, '') = of_model)
        GROUP BY build),
    on_branch AS (
        SELECT build, coalesce(named.hash, label) AS commit, first_at, named.place IS NULL AS by_time,
               coalesce(named.place, max(named.place) OVER (ORDER BY first_at), -1) AS rank
        FROM measured LEFT JOIN LATERAL store.commit_named(of_project, label) AS named ON true
        WHERE coalesce(NOT (SELECT is_dropped FROM store.branch_commit AS member
                            WHERE (member.project, member.branch, member.hash)
                                  = (of_project, of_branch, named.hash COLLATE "C")),
                       is_labelled, of_branch IS NULL))
    SELECT build, commit, row_number() OVER (ORDER BY rank, by_time, first_at, build) AS place
    FROM on_branch ORDER BY place DESC LIMIT at_most
$$;
