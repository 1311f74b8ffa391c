#include "gate/result/runs.h"

#include "base/heap.h"

static int by_id(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return TD_COMPARE(first, second);
}

static void free_run(void *item)
{
    struct td_listed_run *listed = item;
    g_clear_pointer(&listed->trace_ids, g_array_unref);
    g_free(listed);
}

static void free_sequence(void *ids)
{
    g_bytes_unref(ids);
}

struct td_run_list *td_run_list_new(void)
{
    struct td_run_list *list = g_new(struct td_run_list, 1);
    list->by_id = g_tree_new_full(by_id, NULL, NULL, free_run);
    list->sequences = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, free_sequence, NULL);
    return list;
}

void td_run_list_free(struct td_run_list *list)
{
    g_tree_unref(list->by_id);
    g_hash_table_unref(list->sequences);
    g_free(list);
}

static void list_run(struct td_gate_result *result, const struct td_run *run)
{
    if (g_tree_lookup(result->runs->by_id, &run->id))
        return;
    struct td_listed_run *listed = g_new(struct td_listed_run, 1);
    *listed = (struct td_listed_run){.run = td_result_run(result, run)};
    g_tree_insert(result->runs->by_id, &listed->run.id, listed);
}

const int64_t *td_result_list_runs(struct td_gate_result *result, const GArray *points)
{
    int64_t *ids = g_new(int64_t, points->len);
    for (guint i = 0; i < points->len; i++)
        ids[i] = g_array_index(points, struct td_point, i).run->id;
    g_autoptr(GBytes) sequence = g_bytes_new_take(ids, points->len * sizeof *ids);
    GBytes *known = g_hash_table_lookup(result->runs->sequences, sequence);
    if (known)
        return g_bytes_get_data(known, NULL);
    for (guint i = 0; i < points->len; i++)
        list_run(result, g_array_index(points, struct td_point, i).run);
    g_hash_table_add(result->runs->sequences, g_steal_pointer(&sequence));
    return ids;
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
    g_autoptr(GArray) run_ids = g_array_new(false, false, sizeof(int64_t));
    for (guint i = 0; i < runs->len; i++)
        g_array_append_val(run_ids, ((struct td_listed_run *)runs->pdata[i])->run.id);
    g_autoptr(GArray) traces = td_select_labelled_traces(db, run_ids, result->texts, err);
    for (guint i = 0; traces && i < traces->len; i++) {
        const struct td_labelled_trace *trace = &g_array_index(traces, struct td_labelled_trace, i);
        struct td_listed_run *listed = g_tree_lookup(result->runs->by_id, &trace->run_id);
        listed->run.label = trace->run_label;
        if (!listed->trace_ids)
            listed->trace_ids = g_array_new(false, false, sizeof(int64_t));
        if (trace->trace_id)
            g_array_append_vals(listed->trace_ids, &trace->trace_id, 1);
    }
    return traces != NULL;
}
