#include "store/costs.h"

#include "store/array.h"

static const char *const kind_names[] = {
    [TD_COST_FUNCTION] = "function",
    [TD_COST_LIBRARY] = "library",
    [TD_COST_THREAD] = "thread",
    [TD_COST_SLICE] = "slice",
    [TD_COST_ALLOCATION_SITE] = "allocation_site",
};

/* A kind that only a newer schema knows is left out. The others come as their place in $5. */
static const char changes_sql[] =
    "SELECT array_position($5::text[], kind) - 1, measure,"
    "  part ->> 'name', part ->> 'library', part ->> 'process',"
    "  part ->> 'baseline', part ->> 'candidate', part ->> 'change'"
    " FROM store.largest_changes("
    "   (SELECT jsonb_agg(run) FROM unnest($1::bigint[], $2::integer[], $3::numeric[])"
    "     AS run (run_id, role, weight)), $4) WITH ORDINALITY AS cause,"
    "  json_array_elements(parts) WITH ORDINALITY AS listed (part, place)"
    " WHERE kind = ANY ($5) ORDER BY cause.ordinality, place";

/* Arrays compare equal though some of their names are NULL, and still allow a hash join. */
static const char part_costs_sql[] =
    "SELECT part.place - 1, run.place - 1, sum(value)"
    " FROM unnest($1::bigint[]) WITH ORDINALITY AS run (run_id, place)"
    " JOIN store.run_trace piece USING (run_id)"
    " CROSS JOIN LATERAL (SELECT ARRAY[kind, measure, name, library, process] AS key, value"
    "  FROM store.cost WHERE trace_id = piece.trace_id OFFSET 0) AS cost"
    " JOIN (SELECT ARRAY[kind, measure, name, library, process] AS key, place"
    "  FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::text[])"
    "  WITH ORDINALITY AS part (kind, measure, name, library, process, place)) AS part USING (key)"
    " GROUP BY 1, 2";

const char *td_cost_kind_name(enum td_cost_kind kind)
{
    return kind_names[kind];
}

static void read_change(const struct td_row *row, void *item)
{
    *(struct td_cost_change *)item =
        (struct td_cost_change){.kind = (enum td_cost_kind)td_row_int(row, 0),
                                .measure = td_row_text(row, 1),
                                .name = td_row_text(row, 2),
                                .library = td_row_text(row, 3),
                                .process = td_row_text(row, 4),
                                .baseline = td_row_double(row, 5),
                                .candidate = td_row_double(row, 6),
                                .change = td_row_double(row, 7)};
}

GString *td_array_of_runs(const GArray *runs)
{
    GString *ids = td_array_new();
    for (guint i = 0; i < runs->len; i++)
        td_array_add_int(ids, g_array_index(runs, struct td_weighted_run, i).id);
    return ids;
}

GArray *td_select_largest_changes(PGconn *db, const GArray *runs, int at_most, GStringChunk *texts,
                                  struct td_error *err)
{
    static const struct td_row_type change_row = {sizeof(struct td_cost_change), read_change};
    g_autoptr(GString) ids = td_array_of_runs(runs), roles = td_array_new(),
                       weights = td_array_new();
    for (guint i = 0; i < runs->len; i++) {
        const struct td_weighted_run *run = &g_array_index(runs, struct td_weighted_run, i);
        td_array_add_int(roles, run->role);
        td_array_add_double(weights, run->weight);
    }
    g_autoptr(GString) kinds = td_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(kind_names); i++)
        td_array_add_text(kinds, td_str(kind_names[i]));
    return td_db_select(
        db, changes_sql,
        TD_PARAMS(ids->str, roles->str, weights->str, TD_INT_PARAM(at_most), kinds->str),
        &change_row, texts, err);
}

static void read_part_cost(const struct td_row *row, void *item)
{
    *(struct td_part_cost *)item = (struct td_part_cost){
        (guint)td_row_int(row, 0), (guint)td_row_int(row, 1), td_row_double(row, 2)};
}

GArray *td_select_part_costs(PGconn *db, const GArray *runs, const GArray *parts,
                             struct td_error *err)
{
    static const struct td_row_type cost_row = {sizeof(struct td_part_cost), read_part_cost};
    g_autoptr(GString) ids = td_array_of_runs(runs), kinds = td_array_new();
    g_autoptr(GString) measures = td_array_new(), names = td_array_new();
    g_autoptr(GString) libraries = td_array_new(), processes = td_array_new();
    for (guint i = 0; i < parts->len; i++) {
        const struct td_cost_change *part = &g_array_index(parts, struct td_cost_change, i);
        td_array_add_text(kinds, td_str(kind_names[part->kind]));
        td_array_add_text(measures, td_str(part->measure));
        td_array_add_text(names, td_str(part->name));
        td_array_add_text(libraries, td_str(part->library));
        td_array_add_text(processes, td_str(part->process));
    }
    return td_db_select(
        db, part_costs_sql,
        TD_PARAMS(ids->str, kinds->str, measures->str, names->str, libraries->str, processes->str),
        &cost_row, NULL, err);
}

static void read_mean(const struct td_row *row, void *item)
{
    *(double *)item = td_row_double(row, 0);
}

bool td_select_metric_mean(PGconn *db, const GArray *runs, const char *metric, double *mean,
                           struct td_error *err)
{
    static const char sql[] = "SELECT coalesce(sum(value) / count(*), 'NaN')"
                              " FROM store.metrics_of_runs($1, ARRAY[$2::text], '{}')";
    static const struct td_row_type mean_row = {sizeof(double), read_mean};
    g_autoptr(GString) ids = td_array_of_runs(runs);
    g_autoptr(GArray) rows =
        td_db_select(db, sql, TD_PARAMS(ids->str, metric), &mean_row, NULL, err);
    if (rows)
        *mean = g_array_index(rows, double, 0);
    return rows != NULL;
}
