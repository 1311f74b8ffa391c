#include "gate/report/load.h"

#include "gate/report/reader.h"
#include "gate/result/runs.h"
#include "store/membership.h"
#include "store/verdict_reading.h"

#include <inttypes.h>

static bool load_briefs(PGconn *db, struct td_result_reader *in, struct td_error *err)
{
    g_autoptr(GArray) briefs =
        td_select_brief_metrics(db, in->result->verdict_id, in->result->texts, err);
    for (guint i = 0; briefs && i < briefs->len; i++)
        td_read_brief_metric(in, &g_array_index(briefs, struct td_brief_metric, i));
    return briefs != NULL;
}

static bool load_flame_graphs(PGconn *db, struct td_gate_result *result, struct td_error *err)
{
    g_autoptr(GArray) graphs = td_select_flame_graphs(db, result->verdict_id, result->texts, err);
    bool has_any = false;
    for (guint i = 0; graphs && i < MIN(graphs->len, result->explanations->len); i++) {
        struct td_explanation *explanation = result->explanations->pdata[i];
        explanation->flame_graph = g_strdup(g_array_index(graphs, const char *, i));
        has_any |= explanation->flame_graph != NULL;
    }
    if (has_any && graphs->len < result->explanations->len)
        td_result_warn(result, "flame graphs are stored for the first %u scenarios only",
                       graphs->len);
    return graphs != NULL;
}

static void add_trace_ids(GArray *all, const GArray *ids)
{
    if (ids)
        g_array_append_vals(all, ids->data, ids->len);
}

static bool find_gone_traces(PGconn *db, struct td_gate_result *result, struct td_error *err)
{
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GPtrArray) runs = td_result_runs(result);
    g_ptr_array_extend(runs, result->left_out, NULL, NULL);
    for (guint i = 0; i < runs->len; i++)
        add_trace_ids(ids, ((struct td_listed_run *)runs->pdata[i])->trace_ids);
    for (guint i = 0; i < result->explanations->len; i++) {
        const struct td_explanation *explanation = result->explanations->pdata[i];
        for (int side = 0; side < TD_COMPARED_GROUPS; side++)
            add_trace_ids(ids, explanation->typical[side].trace_ids);
    }
    g_autoptr(GArray) gone = td_traces_not_of_project(db, ids, result->project, err);
    for (guint i = 0; gone && i < gone->len; i++)
        g_hash_table_add(result->runs->gone_traces,
                         g_memdup2(&g_array_index(gone, int64_t, i), sizeof(int64_t)));
    guint count = g_hash_table_size(result->runs->gone_traces);
    if (count > 0)
        td_result_warn(result, "%u of its traces %s since expired, or been deleted or moved", count,
                       count == 1 ? "has" : "have");
    return gone != NULL;
}

static void say_what_was_not_stored(struct td_gate_result *result, const cJSON *json)
{
    if (!td_member(json, "runs"))
        td_result_warn(result, "an older release stored this verdict, without its flame graphs and "
                               "without which run each value is from");
    const cJSON *abridged = td_member(json, "abridged");
    int64_t brief = td_read_count(abridged, "brief_metrics"), omitted = 0;
    TD_EACH_JSON(tally, abridged, "omitted_metrics")
        omitted += tally->valueint;
    if (brief > 0)
        td_result_warn(result,
                       "this verdict was too large to store whole: %" PRId64 " metrics have only "
                       "their figures over all models, without runs or notes, and are listed last",
                       brief);
    if (omitted > 0)
        td_result_warn(result,
                       "%" PRId64 " metrics that are not gated were not stored, and are neither "
                       "listed nor counted",
                       omitted);
}

struct td_gate_result *td_load_result(PGconn *db, const char *project, int64_t verdict_id,
                                      const char *links_root, struct td_error *err)
{
    g_autofree char *text = td_select_verdict_json(db, project, verdict_id, err);
    if (!text)
        return NULL;
    g_autoptr(cJSON) json = cJSON_Parse(text);
    g_autoptr(td_gate_result) result = td_result_new_empty();
    result->verdict_id = verdict_id;
    result->project = td_result_text(result, project);
    result->links_root = td_result_text(result, links_root);
    struct td_result_reader in = {.result = result};
    td_read_result(&in, json);
    say_what_was_not_stored(result, json);
    if ((td_member(json, "abridged") && !load_briefs(db, &in, err)) ||
        !load_flame_graphs(db, result, err) || !find_gone_traces(db, result, err))
        return NULL;
    if (in.fault) {
        td_fail(err, TD_E_MALFORMED, "verdict %" PRId64 " cannot be shown: it has %s", verdict_id,
                in.fault);
        return NULL;
    }
    return g_steal_pointer(&result);
}
