#include "gate/report/notifications.h"

#include "gate/report/causes.h"
#include "gate/report/changes.h"
#include "gate/report/groups.h"
#include "gate/report/json.h"

enum {
    /* An event stays small enough for any receiver, and for Kafka. */
    MOST_LISTED = 10,
};

/* The report's first lines without their details, as one. */
static const char *say_cause(GPtrArray *pool, const struct td_explanation *explanation)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    td_say_lead(pool, explanation, lines);
    const char *cause = lines->pdata[0];
    for (guint i = 1; i < lines->len; i++)
        if (!td_detail_of(lines->pdata[i]))
            cause = td_say(pool, "%s. %s", cause, (const char *)lines->pdata[i]);
    return td_unquoted(pool, cause);
}

static void add_cause(cJSON *data, GPtrArray *pool, const struct td_explanation *explanation)
{
    if (!explanation) {
        cJSON_AddNullToObject(data, "cause");
        cJSON_AddNullToObject(data, "lead");
        return;
    }
    cJSON_AddStringToObject(data, "cause", say_cause(pool, explanation));
    g_autoptr(cJSON) whole = td_explanation_json(explanation);
    cJSON *lead = cJSON_DetachItemFromObject(whole, "lead");
    cJSON_DeleteItemFromObject(lead, "path"); /* as long as a call stack */
    cJSON_AddItemToObject(data, "lead", lead);
}

static void add_failed_metrics(cJSON *data, const GPtrArray *failed)
{
    cJSON_AddNumberToObject(data, "metric_count", failed->len);
    cJSON *list = cJSON_AddArrayToObject(data, "metrics");
    for (guint i = 0; i < MIN(failed->len, MOST_LISTED); i++) {
        const struct td_metric_result *metric = td_metric_at(failed, i);
        const struct td_figures *figures = td_deciding_figures(metric);
        cJSON *json = td_json_append_object(list);
        cJSON_AddStringToObject(json, "name", metric->name);
        cJSON_AddStringToObject(json, "scenario", metric->scenario);
        td_json_add_text_or_null(json, "model",
                                 metric->deciding_model ? metric->deciding_model->model : NULL);
        cJSON_AddStringToObject(json, "verdict", td_verdict_name(metric->verdict));
        td_json_add_text_or_null(json, "reason", metric->reason);
        td_json_add_text_or_null(json, "unit", metric->unit);
        cJSON_AddNumberToObject(json, "baseline", figures->baseline);
        cJSON_AddNumberToObject(json, "candidate", figures->candidate);
        cJSON_AddNumberToObject(json, "change_percent", figures->change.percent);
    }
}

static const char *say_others(GPtrArray *pool, guint metrics)
{
    return metrics > 1 ? td_say(pool, " (and %s)", td_say_count(pool, metrics - 1, "other metric"))
                       : "";
}

/* With no failed metric, the runs themselves are lacking, which the first warning says. */
static const char *say_failure(GPtrArray *pool, const struct td_gate_result *result,
                               const GPtrArray *failed)
{
    if (failed->len == 0)
        return td_say_after(pool, ": ", result->warnings->len ? result->warnings->pdata[0] : NULL);
    const struct td_metric_result *worst = td_metric_at(failed, 0);
    return td_say(pool, ": %s: %s%s", td_say_subject(pool, worst), td_say_finding(pool, worst),
                  say_others(pool, failed->len));
}

cJSON *td_verdict_notification(const char *project, const char *candidate,
                               const struct td_gate_result *result)
{
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
    g_auto(td_groups) groups = td_groups_of(result->metrics);
    const char *verdict = td_verdict_name(result->verdict);
    const char *summary =
        td_say(pool, "%s: %s at build %s%s", td_say_quoted(pool, project), verdict,
               td_say_quoted(pool, candidate), say_failure(pool, result, groups.failed));

    cJSON *data = cJSON_CreateObject();
    cJSON_AddStringToObject(data, "project", project);
    cJSON_AddStringToObject(data, "summary", td_unquoted(pool, summary));
    cJSON_AddStringToObject(data, "verdict", verdict);
    cJSON_AddStringToObject(data, "build", candidate);
    add_cause(data, pool, result->explanations->len ? result->explanations->pdata[0] : NULL);
    cJSON_AddNumberToObject(data, "verdict_id", (double)result->verdict_id);
    td_json_add_texts(data, "baseline", result->baseline.builds);
    add_failed_metrics(data, groups.failed);
    return data;
}

static const char *say_changes(GPtrArray *pool, const struct td_change_point *worst, guint count)
{
    return td_say(pool, "%s: %s: %s%s%s%s: %s%s%s", td_say_quoted(pool, worst->project),
                  td_change_verdict_name(worst->verdict), td_say_quoted(pool, worst->metric),
                  td_say_after(pool, " in ", worst->scenario),
                  td_say_after(pool, " on ", worst->model),
                  td_say_after(pool, ", branch ", worst->branch), td_say_change_point(pool, worst),
                  say_others(pool, count),
                  worst->decoder_changed ? "; a new decoder version may be the cause" : "");
}

cJSON *td_changes_notification(GArray *changes, const struct td_explanation *explanation)
{
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
    td_sort_changes(changes);
    const struct td_change_point *sorted = (const void *)changes->data;

    cJSON *data = cJSON_CreateObject();
    cJSON_AddStringToObject(data, "project", sorted->project);
    cJSON_AddStringToObject(data, "summary",
                            td_unquoted(pool, say_changes(pool, sorted, changes->len)));
    cJSON_AddStringToObject(data, "verdict", td_change_verdict_name(sorted->verdict));
    cJSON_AddStringToObject(data, "build", sorted->build);
    add_cause(data, pool, sorted->verdict == TD_CHANGE_REGRESSION ? explanation : NULL);
    cJSON_AddNumberToObject(data, "change_point_count", changes->len);
    cJSON *list = cJSON_AddArrayToObject(data, "change_points");
    for (guint i = 0; i < MIN(changes->len, MOST_LISTED); i++) {
        cJSON *json = td_json_append_object(list);
        td_fill_change_point_json(json, &sorted[i]);
        /* These two mean something only within one run of `detect`. */
        cJSON_DeleteItemFromObject(json, "index");
        cJSON_DeleteItemFromObject(json, "group");
    }
    return data;
}
