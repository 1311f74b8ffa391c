/* cJSON prints NaN as null, which is what a figure without a value should be. */
#include "gate/report/json.h"

#include "base/links.h"
#include "gate/report/causes.h"
#include "gate/report/links.h"

#include <inttypes.h>

static void add_values(cJSON *json, const char *name, struct td_group group)
{
    cJSON *array = cJSON_AddArrayToObject(json, name);
    for (size_t i = 0; i < group.count; i++)
        cJSON_AddItemToArray(array, cJSON_CreateNumber(group.values[i]));
}

static void add_change(cJSON *json, const char *name, struct td_change change)
{
    g_autofree char *percent_name = g_strconcat(name, "_percent", NULL);
    cJSON_AddNumberToObject(json, name, change.amount);
    cJSON_AddNumberToObject(json, percent_name, change.percent);
}

static void add_figures(cJSON *json, const struct td_figures *figures)
{
    cJSON_AddNumberToObject(json, "baseline", figures->baseline);
    cJSON_AddNumberToObject(json, "candidate", figures->candidate);
    add_change(json, "change", figures->change);
    cJSON_AddBoolToObject(json, "two_peaked", figures->two_peaked);
    if (!figures->is_tested)
        return;
    add_change(json, "low", figures->low);
    add_change(json, "high", figures->high);
    add_change(json, "detectable", figures->detectable);
    cJSON_AddNumberToObject(json, "p", figures->p);
}

static void fill_model(cJSON *json, const struct td_model_result *model)
{
    cJSON_AddStringToObject(json, "model", model->model);
    if (model->figures.is_tested)
        cJSON_AddStringToObject(json, "verdict", td_verdict_name(model->verdict));
    add_figures(json, &model->figures);
    add_values(json, "baseline_values", model->sides[TD_ROLE_BASELINE]);
    add_values(json, "candidate_values", model->sides[TD_ROLE_CANDIDATE]);
    if (!model->run_ids[TD_ROLE_CANDIDATE])
        return;
    td_json_add_ids(json, "baseline_run_ids", model->run_ids[TD_ROLE_BASELINE],
                    model->sides[TD_ROLE_BASELINE].count);
    td_json_add_ids(json, "candidate_run_ids", model->run_ids[TD_ROLE_CANDIDATE],
                    model->sides[TD_ROLE_CANDIDATE].count);
}

static void add_grounds(cJSON *json, const struct td_metric_result *metric)
{
    td_json_add_text_if_any(json, "reason", metric->reason);
    if (metric->deciding_model)
        cJSON_AddStringToObject(json, "deciding_model", metric->deciding_model->model);
    td_json_add_text_if_any(json, "let_through_by", metric->let_through_by);
    if (!isnan(metric->budget)) {
        cJSON_AddNumberToObject(json, "budget", metric->budget);
        cJSON_AddBoolToObject(json, "past_budget", metric->is_past_budget);
    }
}

static void fill_metric(cJSON *json, const struct td_metric_result *metric)
{
    cJSON_AddStringToObject(json, "name", metric->name);
    cJSON_AddStringToObject(json, "scenario", metric->scenario);
    cJSON_AddStringToObject(json, "verdict", td_verdict_name(metric->verdict));
    cJSON_AddBoolToObject(json, "gated", metric->is_gated);
    if (metric->is_brief)
        cJSON_AddTrueToObject(json, "brief");
    add_grounds(json, metric);
    if (metric->more_runs > 0)
        cJSON_AddNumberToObject(json, "more_runs", (double)metric->more_runs);
    cJSON_AddStringToObject(json, "unit", metric->unit);
    if (!metric->is_brief)
        cJSON_AddStringToObject(json, "direction", td_direction_names[metric->direction]);
    cJSON_AddNumberToObject(json, "baseline_runs", (double)metric->runs[TD_ROLE_BASELINE]);
    cJSON_AddNumberToObject(json, "candidate_runs", (double)metric->runs[TD_ROLE_CANDIDATE]);
    if (td_metric_is_compared(metric))
        add_figures(json, &metric->figures);
    else if (td_metric_is_new(metric))
        cJSON_AddNumberToObject(json, "candidate", metric->figures.candidate);
    cJSON *models = cJSON_AddArrayToObject(json, "models");
    for (guint i = 0; i < metric->models->len; i++)
        fill_model(td_json_append_object(models), metric->models->pdata[i]);
}

static void fill_side(cJSON *json, const struct td_side_summary *side)
{
    td_json_add_texts(json, "builds", side->builds);
    cJSON_AddNumberToObject(json, "runs", (double)side->runs);
}

static void fill_baseline(cJSON *json, const struct td_baseline_choice *choice)
{
    cJSON_AddStringToObject(json, "scenario", choice->scenario);
    cJSON_AddStringToObject(json, "model", choice->model);
    td_json_add_text_if_any(json, "metric", choice->metric);
    td_json_add_texts(json, "builds", choice->builds);
    cJSON_AddStringToObject(json, "basis", td_basis_name(choice->basis));
    cJSON_AddStringToObject(json, "reason", choice->reason);
    if (choice->unmeasured_commits >= 0)
        cJSON_AddNumberToObject(json, "unmeasured_commits", choice->unmeasured_commits);
}

void td_fill_run_json(cJSON *json, const struct td_run *run)
{
    cJSON_AddNumberToObject(json, "run_id", (double)run->id);
    cJSON_AddStringToObject(json, "build", run->build);
    cJSON_AddStringToObject(json, "scenario", run->scenario);
    cJSON_AddStringToObject(json, "model", run->model);
    cJSON_AddStringToObject(json, "device", run->device);
    td_json_add_text_if_any(json, "run", run->label);
    td_json_add_text_if_any(json, "reason", run->left_out_reason);
}

static void add_runs(cJSON *json, const char *name, const GPtrArray *runs)
{
    cJSON *array = cJSON_AddArrayToObject(json, name);
    for (guint i = 0; i < runs->len; i++) {
        const struct td_listed_run *listed = runs->pdata[i];
        cJSON *item = td_json_append_object(array);
        td_fill_run_json(item, &listed->run);
        if (listed->trace_ids)
            td_json_add_ids(item, "trace_ids", (const int64_t *)listed->trace_ids->data,
                            listed->trace_ids->len);
    }
}

static void add_reruns(cJSON *json, const struct td_gate_result *result)
{
    cJSON_AddNumberToObject(json, "more_runs", (double)result->more_runs);
    cJSON *array = cJSON_AddArrayToObject(json, "rerun");
    for (guint i = 0; i < result->reruns->len; i++) {
        const struct td_rerun *rerun = &g_array_index(result->reruns, struct td_rerun, i);
        cJSON *item = td_json_append_object(array);
        cJSON_AddStringToObject(item, "scenario", rerun->scenario);
        cJSON_AddStringToObject(item, "model", rerun->model);
        cJSON_AddNumberToObject(item, "more_runs", (double)rerun->more_runs);
    }
}

cJSON *td_metric_json(const struct td_metric_result *metric)
{
    cJSON *json = cJSON_CreateObject();
    fill_metric(json, metric);
    return json;
}

cJSON *td_result_head_json(const struct td_gate_result *result)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "verdict", td_verdict_name(result->verdict));
    cJSON_AddBoolToObject(json, "only_budgets", result->only_budgets);
    if (result->reruns)
        add_reruns(json, result);
    fill_side(cJSON_AddObjectToObject(json, "baseline"), &result->baseline);
    fill_side(cJSON_AddObjectToObject(json, "candidate"), &result->candidate);
    fill_side(cJSON_AddObjectToObject(json, "history"), &result->history);
    cJSON *baselines = cJSON_AddArrayToObject(json, "baselines");
    for (guint i = 0; i < result->baselines->len; i++)
        fill_baseline(td_json_append_object(baselines), result->baselines->pdata[i]);
    cJSON_AddNumberToObject(json, "false_alarm_percent", result->false_alarm_percent);
    td_json_add_texts(json, "warnings", result->warnings);
    g_autoptr(GPtrArray) runs = td_result_runs(result);
    add_runs(json, "runs", runs);
    add_runs(json, "left_out", result->left_out);
    cJSON *explanations = cJSON_AddArrayToObject(json, "explanations");
    for (guint i = 0; i < result->explanations->len; i++)
        cJSON_AddItemToArray(explanations, td_explanation_json(result->explanations->pdata[i]));
    return json;
}

/* A metric at a time: a tree of them all would be many times the size of the result. */
void td_write_result_json(FILE *out, const cJSON *head, const GPtrArray *metrics,
                          int64_t verdict_id, const char *links_root)
{
    g_autofree char *members = cJSON_PrintUnformatted(head);
    fwrite(members, 1, strlen(members) - strlen("}"), out);
    fputs(",\"metrics\":[", out);
    for (guint i = 0; i < metrics->len; i++) {
        g_autoptr(cJSON) json = td_metric_json(metrics->pdata[i]);
        g_autofree char *text = cJSON_PrintUnformatted(json);
        fprintf(out, "%s%s", i > 0 ? "," : "", text);
    }
    fputc(']', out);
    if (verdict_id)
        fprintf(out, ",\"verdict_id\":%" PRId64, verdict_id);
    g_autofree char *url = verdict_id ? td_link_to_verdict(links_root, verdict_id) : NULL;
    if (url) {
        g_autoptr(cJSON) string = cJSON_CreateString(url);
        g_autofree char *text = cJSON_PrintUnformatted(string);
        fprintf(out, ",\"url\":%s", text);
    }
    fputc('}', out);
}

cJSON *td_calibration_json(const struct td_calibration *calibration)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "splits", (double)calibration->splits);
    cJSON_AddNumberToObject(json, "builds", (double)calibration->builds);
    cJSON_AddNumberToObject(json, "false_alarm_percent", calibration->false_alarm_percent);
    cJSON_AddNumberToObject(json, "not_green_percent", calibration->not_green_percent);
    cJSON *metrics = cJSON_AddArrayToObject(json, "metrics");
    for (size_t i = 0; i < calibration->metric_count; i++) {
        const struct td_noisy_metric *noisy = &calibration->metrics[i];
        cJSON *metric = td_json_append_object(metrics);
        cJSON_AddStringToObject(metric, "name", noisy->name);
        cJSON_AddStringToObject(metric, "scenario", noisy->scenario);
        cJSON_AddNumberToObject(metric, "not_green_percent", noisy->not_green_percent);
    }
    return json;
}

void td_fill_change_point_json(cJSON *json, const struct td_change_point *point)
{
    cJSON_AddStringToObject(json, "branch", point->branch);
    cJSON_AddStringToObject(json, "scenario", point->scenario);
    cJSON_AddStringToObject(json, "model", point->model);
    cJSON_AddStringToObject(json, "metric", point->metric);
    cJSON_AddStringToObject(json, "kind", td_change_kind_name(point->kind));
    cJSON_AddStringToObject(json, "verdict", td_change_verdict_name(point->verdict));
    cJSON_AddStringToObject(json, "build", point->build);
    cJSON_AddStringToObject(json, "previous_build", point->previous_build);
    cJSON_AddStringToObject(json, "unit", point->unit);
    cJSON_AddNumberToObject(json, "index", (double)point->index);
    cJSON_AddNumberToObject(json, "before", point->before);
    cJSON_AddNumberToObject(json, "after", point->after);
    cJSON_AddNumberToObject(json, "change_percent", point->change_percent);
    cJSON_AddStringToObject(json, "project", point->project);
    cJSON_AddNumberToObject(json, "group", (double)point->group);
    td_json_add_text_or_null(json, "commit", point->commit);
    td_json_add_text_or_null(json, "previous_commit", point->previous_commit);
    td_json_add_text_or_null(json, "commit_range", point->commit_range);
    cJSON_AddBoolToObject(json, "decoder_changed", point->decoder_changed);
    cJSON_AddBoolToObject(json, "accepted", point->accepted);
}

static void fill_device(cJSON *json, const struct td_device_rank *rank)
{
    cJSON_AddStringToObject(json, "model", rank->model);
    cJSON_AddStringToObject(json, "device", rank->device);
    cJSON_AddNumberToObject(json, "runs", (double)rank->runs);
    cJSON_AddNumberToObject(json, "peers", (double)rank->peers);
    cJSON_AddNumberToObject(json, "slower_percent", rank->slower_percent);
    cJSON_AddBoolToObject(json, "is_outlier", rank->is_outlier);
}

cJSON *td_detection_json(const struct td_detection *detection, const char *links_root)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "series", (double)detection->series);
    cJSON_AddNumberToObject(json, "runs_left_out", (double)detection->runs_left_out);
    cJSON *points = cJSON_AddArrayToObject(json, "change_points");
    for (guint i = 0; i < detection->change_points->len; i++) {
        const struct td_change_point *point =
            &g_array_index(detection->change_points, struct td_change_point, i);
        cJSON *item = td_json_append_object(points);
        td_fill_change_point_json(item, point);
        g_autofree char *url = td_link_to_change(links_root, point);
        td_json_add_text_if_any(item, "url", url);
    }
    cJSON *devices = cJSON_AddArrayToObject(json, "devices");
    for (guint i = 0; i < detection->devices->len; i++)
        fill_device(td_json_append_object(devices),
                    &g_array_index(detection->devices, struct td_device_rank, i));
    td_json_add_texts(json, "warnings", detection->warnings);
    return json;
}
