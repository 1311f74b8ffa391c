#include "store/costs.h"

#include "store/array.h"
#include "store/select.h"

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

static const char traces_sql[] =
    "SELECT run_id, trace_id FROM store.run_trace WHERE run_id = ANY ($1) ORDER BY 1, 2";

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

GArray *td_select_largest_changes(PGconn *db, const GArray *runs, int at_most, GStringChunk *texts,
                                  struct td_error *err)
{
    static const struct td_row_type change_row = {sizeof(struct td_cost_change), read_change};
    g_autoptr(GString) ids = td_array_new(), roles = td_array_new(), weights = td_array_new();
    for (guint i = 0; i < runs->len; i++) {
        const struct td_weighted_run *run = &g_array_index(runs, struct td_weighted_run, i);
        td_array_add_int(ids, run->id);
        td_array_add_int(roles, run->role);
        td_array_add_double(weights, run->weight);
    }
    g_autoptr(GString) kinds = td_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(kind_names); i++)
        td_array_add_text(kinds, td_str(kind_names[i]));
    g_autofree char *limit = g_strdup_printf("%d", at_most);
    return td_db_select(db, changes_sql,
                        TD_PARAMS(ids->str, roles->str, weights->str, limit, kinds->str),
                        &change_row, texts, err);
}

static void read_trace(const struct td_row *row, void *item)
{
    *(struct td_run_trace *)item =
        (struct td_run_trace){.run_id = td_row_int(row, 0), .trace_id = td_row_int(row, 1)};
}

GArray *td_select_run_traces(PGconn *db, const GArray *run_ids, struct td_error *err)
{
    static const struct td_row_type trace_row = {sizeof(struct td_run_trace), read_trace};
    g_autoptr(GString) ids = td_array_of_ints(run_ids);
    return td_db_select(db, traces_sql, TD_PARAMS(ids->str), &trace_row, NULL, err);
}
