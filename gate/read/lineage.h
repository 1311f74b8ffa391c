/* The builds of the baseline's branch that came before a candidate, nearest first: where its
 * baselines and its history come from. One thread at a time per connection. */
#ifndef TD_GATE_READ_LINEAGE_H
#define TD_GATE_READ_LINEAGE_H

#include "gate/ancestry/graph.h"
#include "gate/measurements/measurements.h"
#include "store/runs.h"

struct td_build {
    const char *name;
    const char *commit_label;       /* may be NULL */
    const struct td_commit *commit; /* NULL if ancestry does not have it */
    GPtrArray *tallies;             /* of struct td_run_tally; empty until it is counted */
    int64_t runs, last_at;          /* likewise */
    int64_t first_at;
    bool is_on_branch;
    bool is_ancestor; /* of the candidate; if not, only time says that it came before */
    int distance;     /* its index in `earlier`, or -1 */
};

typedef struct td_lineage {
    const char *branch; /* NULL if the baseline has none */
    struct td_commit_graph *graph;
    struct td_build *candidate, *named; /* NULL if the query names none */
    GPtrArray *earlier;                 /* of struct td_build; the ancestors come first */
    GPtrArray *on_branch; /* those, then the branch's other builds but the two sides */
    GHashTable *builds;   /* those and the two sides, by name */
    bool *ancestors;      /* the candidate's commit and its ancestors */
    bool *members;        /* the branch's commits */
    const struct td_commit *branch_point; /* the candidate's nearest ancestor there, or NULL */

    guint counted; /* of `on_branch` */
    PGconn *db;
    const struct td_gate_query *query;
    GStringChunk *texts;
} td_lineage;

/* Its text is that of the measurements. The caller frees it. */
struct td_lineage *td_lineage_read(PGconn *db, const struct td_gate_query *query,
                                   struct td_measurements *measurements, struct td_error *err);
void td_lineage_free(struct td_lineage *lineage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_lineage, td_lineage_free)

/* Counts the runs of at least the first `builds` of `on_branch`. A gate needs few of a long
 * history. */
bool td_lineage_count(struct td_lineage *lineage, guint builds, struct td_error *err);

/* How many runs a build, which may be NULL, has of a scenario on a model. */
int64_t td_build_runs(const struct td_build *build, const char *scenario, const char *model);

/* The branch's commits after an ancestor's, up to the branch point; -1 if that is not known. */
int td_commits_since(const struct td_lineage *lineage, const struct td_build *build);

#endif
