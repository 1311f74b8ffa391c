#include "gate/result/runs.h"

#include "base/heap.h"

static int by_id(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return TD_COMPARE(first, second);
}

void td_listed_run_free(void *item)
{
    struct td_listed_run *listed = item;
    g_clear_pointer(&listed->trace_ids, g_array_unref);
    g_free(listed);
}

GArray *td_listed_run_traces(struct td_listed_run *listed)
{
    if (!listed->trace_ids)
        listed->trace_ids = g_array_new(false, false, sizeof(int64_t));
    return listed->trace_ids;
}

static void free_sequence(void *ids)
{
    g_bytes_unref(ids);
}

struct td_run_list *td_run_list_new(void)
{
    struct td_run_list *list = g_new(struct td_run_list, 1);
    list->by_id = g_tree_new_full(by_id, NULL, NULL, td_listed_run_free);
    list->sequences = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, free_sequence, NULL);
    list->gone_traces = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return list;
}

void td_run_list_free(struct td_run_list *list)
{
    g_tree_unref(list->by_id);
    g_hash_table_unref(list->sequences);
    g_hash_table_unref(list->gone_traces);
    g_free(list);
}

static struct td_listed_run *copy_run(struct td_gate_result *result, const struct td_run *run)
{
    struct td_listed_run *listed = g_new(struct td_listed_run, 1);
    *listed = (struct td_listed_run){.run = td_result_run(result, run)};
    return listed;
}

struct td_listed_run *td_result_list_run(struct td_gate_result *result, const struct td_run *run)
{
    struct td_listed_run *listed = g_tree_lookup(result->runs->by_id, &run->id);
    if (listed)
        return listed;
    listed = copy_run(result, run);
    g_tree_insert(result->runs->by_id, &listed->run.id, listed);
    return listed;
}

struct td_listed_run *td_result_leave_out(struct td_gate_result *result, const struct td_run *run)
{
    struct td_listed_run *listed = copy_run(result, run);
    g_ptr_array_add(result->left_out, listed);
    return listed;
}

const int64_t *td_result_keep_run_ids(struct td_gate_result *result, const GArray *ids)
{
    g_autoptr(GBytes) sequence = g_bytes_new(ids->data, ids->len * sizeof(int64_t));
    GBytes *known = g_hash_table_lookup(result->runs->sequences, sequence);
    if (!known)
        g_hash_table_add(result->runs->sequences, known = g_bytes_ref(sequence));
    return g_bytes_get_data(known, NULL);
}

const int64_t *td_result_list_runs(struct td_gate_result *result, const GArray *points)
{
    g_autoptr(GArray) ids = g_array_sized_new(false, false, sizeof(int64_t), points->len);
    for (guint i = 0; i < points->len; i++)
        g_array_append_val(ids, g_array_index(points, struct td_point, i).run->id);
    guint known = g_hash_table_size(result->runs->sequences);
    const int64_t *kept = td_result_keep_run_ids(result, ids);
    bool is_new = g_hash_table_size(result->runs->sequences) > known;
    for (guint i = 0; is_new && i < points->len; i++)
        td_result_list_run(result, g_array_index(points, struct td_point, i).run);
    return kept;
}

const struct td_listed_run *td_result_find_run(const struct td_gate_result *result, int64_t id)
{
    return g_tree_lookup(result->runs->by_id, &id);
}

static gboolean collect(G_GNUC_UNUSED void *id, void *listed, void *runs)
{
    g_ptr_array_add(runs, listed);
    return false; /* goes on */
}

GPtrArray *td_result_runs(const struct td_gate_result *result)
{
    GPtrArray *runs = g_ptr_array_new();
    g_tree_foreach(result->runs->by_id, collect, runs);
    return runs;
}

bool td_result_read_traces(PGconn *db, struct td_gate_result *result, struct td_error *err)
{
    g_autoptr(GPtrArray) runs = td_result_runs(result);
    g_ptr_array_extend(runs, result->left_out, NULL, NULL);
    g_autoptr(GHashTable) runs_by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GArray) run_ids = g_array_new(false, false, sizeof(int64_t));
    for (guint i = 0; i < runs->len; i++) {
        struct td_listed_run *listed = runs->pdata[i];
        g_array_append_val(run_ids, listed->run.id);
        g_hash_table_insert(runs_by_id, &listed->run.id, listed);
    }
    g_autoptr(GArray) traces = td_select_labelled_traces(db, run_ids, result->texts, err);
    for (guint i = 0; traces && i < traces->len; i++) {
        const struct td_labelled_trace *trace = &g_array_index(traces, struct td_labelled_trace, i);
        struct td_listed_run *listed = g_hash_table_lookup(runs_by_id, &trace->run_id);
        if (!listed->run.left_out_reason)
            listed->run.label = trace->run_label;
        GArray *trace_ids = td_listed_run_traces(listed);
        if (trace->trace_id)
            g_array_append_vals(trace_ids, &trace->trace_id, 1);
    }
    return traces != NULL;
}
