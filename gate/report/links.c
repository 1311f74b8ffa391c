#include "gate/report/links.h"

#include "base/links.h"

#include <inttypes.h>

const char *td_verdict_address(GPtrArray *pool, const struct td_gate_result *result)
{
    return result->verdict_id
               ? td_keep(pool, td_link_to_verdict(result->links_root, result->verdict_id))
               : NULL;
}

const char *td_row_address(GPtrArray *pool, const struct td_gate_result *result,
                           const char *scenario, const char *anchor)
{
    const char *page = td_verdict_address(pool, result);
    if (!page)
        return NULL;
    g_autofree char *name = g_uri_escape_string(scenario, NULL, false);
    return td_result_is_paged(result) ? td_say(pool, "%s?scenario=%s#%s", page, name, anchor)
                                      : td_say(pool, "%s#%s", page, anchor);
}

static const char *shown_model(const struct td_metric_result *metric)
{
    if (metric->models->len == 1)
        return ((const struct td_model_result *)metric->models->pdata[0])->model;
    return metric->deciding_model ? metric->deciding_model->model : NULL;
}

const char *td_history_address(GPtrArray *pool, const struct td_gate_result *result,
                               const struct td_metric_result *metric)
{
    bool is_measured = metric->runs[TD_ROLE_BASELINE] + metric->runs[TD_ROLE_CANDIDATE] > 0;
    if (!result->links_root || !is_measured || g_str_equal(metric->name, "*"))
        return NULL;
    const GPtrArray *builds = result->candidate.builds;
    struct td_history_target target = {
        .metric = metric->name,
        .project = result->project,
        .scenario = metric->scenario,
        .model = shown_model(metric),
        .build = builds->len > 0 && metric->runs[TD_ROLE_CANDIDATE] ? builds->pdata[0] : NULL};
    return td_keep(pool, td_link_to_history(result->links_root, &target));
}

const char *td_say_history_link(GPtrArray *pool, const struct td_gate_result *result,
                                const struct td_metric_result *metric)
{
    const char *address = td_history_address(pool, result, metric);
    return address ? td_say(pool, " · %s", td_say_link(pool, address, "history")) : "";
}

static const char *say_trace(GPtrArray *pool, const struct td_gate_result *result, const char *noun,
                             int64_t id)
{
    const char *name = td_say(pool, "%s%" PRId64, noun, id);
    if (g_hash_table_contains(result->runs->gone_traces, &id))
        return td_say(pool, "%s (gone)", name);
    return td_say_link(pool, td_keep(pool, td_link_to_trace(result->links_root, id)), name);
}

static const char *say_each(GPtrArray *pool, const struct td_gate_result *result, const char *noun,
                            const GArray *ids)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; ids && i < ids->len; i++)
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "",
                               say_trace(pool, result, noun, g_array_index(ids, int64_t, i)));
    return td_say(pool, "%s", list->str);
}

const char *td_say_traces(GPtrArray *pool, const struct td_gate_result *result, const GArray *ids)
{
    return result->links_root && ids && ids->len == 0 ? "none" : say_each(pool, result, "", ids);
}

const char *td_say_run_traces(GPtrArray *pool, const struct td_gate_result *result,
                              const char *prefix, const struct td_listed_run *run)
{
    if (!result->links_root || !run || !run->trace_ids)
        return "";
    return td_say(pool, "%s%s", prefix,
                  run->trace_ids->len ? say_each(pool, result, "trace ", run->trace_ids)
                                      : "it has no trace");
}

char *td_link_to_change(const char *root, const struct td_change_point *change)
{
    return td_link_to_history(root, &(struct td_history_target){.metric = change->metric,
                                                                .project = change->project,
                                                                .branch = change->branch,
                                                                .scenario = change->scenario,
                                                                .model = change->model,
                                                                .build = change->build});
}
