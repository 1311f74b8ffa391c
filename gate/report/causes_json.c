#include "gate/report/causes.h"
#include "gate/report/json.h"
#include "gate/report/waits.h"

static void fill_typical_run(cJSON *json, const struct td_typical_run *typical)
{
    td_fill_run_json(json, &typical->run);
    td_json_add_ids(json, "trace_ids", (const int64_t *)typical->trace_ids->data,
                    typical->trace_ids->len);
    cJSON_AddNumberToObject(json, "value", typical->value);
}

static void fill_part(cJSON *json, const struct td_cost_change *part)
{
    td_json_add_text_if_any(json, "name", part->name);
    td_json_add_text_if_any(json, "library", part->library);
    td_json_add_text_if_any(json, "process", part->process);
    cJSON_AddNumberToObject(json, "baseline", part->baseline);
    cJSON_AddNumberToObject(json, "candidate", part->candidate);
    cJSON_AddNumberToObject(json, "change", part->change);

    td_json_add_text_if_any(json, "renamed_from", part->old_name);
}

static void fill_cause(cJSON *json, const struct td_cause *cause)
{
    cJSON_AddStringToObject(json, "kind", td_cost_kind_name(cause->kind));
    cJSON_AddStringToObject(json, "measure", cause->measure);
    cJSON_AddStringToObject(json, "unit", cause->unit);
    cJSON *parts = cJSON_AddArrayToObject(json, "parts");
    for (guint i = 0; i < cause->parts->len; i++) {
        const struct td_cost_change *part = &g_array_index(cause->parts, struct td_cost_change, i);
        cJSON *item = td_json_append_object(parts);
        fill_part(item, part);
        cJSON_AddBoolToObject(item, "stands_out", part->stands_out);
    }
}

static void add_function(cJSON *json, const struct td_lead *lead)
{
    td_json_add_texts(json, "path", lead->path);
    td_json_add_text_or_null(json, "source_file", lead->source_file);
    cJSON_AddNumberToObject(json, "line", lead->line ? (double)lead->line : NAN);
    cJSON_AddBoolToObject(json, "with_callees", lead->with_callees);
    td_json_add_text_if_any(json, "callee", lead->callee);
    if (lead->callee)
        cJSON_AddBoolToObject(json, "callee_only", lead->is_only_callee);
    if (lead->collector_change > 0)
        cJSON_AddNumberToObject(json, "collector_change", lead->collector_change);
    cJSON_AddBoolToObject(json, "ran_alone", lead->is_alone);
    cJSON_AddBoolToObject(json, "caller_in_doubt", lead->is_caller_in_doubt);
}

static cJSON *lead_json(const struct td_lead *lead)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "kind", td_cost_kind_name(lead->part.kind));
    fill_part(json, &lead->part);
    cJSON_AddStringToObject(json, "measure", lead->part.measure);
    cJSON_AddStringToObject(json, "unit", lead->unit);
    cJSON_AddStringToObject(json, "metric", lead->metric);
    cJSON_AddNumberToObject(json, "share_percent", lead->share_percent);
    if (lead->part.kind == TD_COST_FUNCTION)
        add_function(json, lead);
    return json;
}

/* NULL if no wait explains its metric. */
static cJSON *wait_lead_json(const struct td_explanation *explanation)
{
    struct td_wait_lead lead = td_waits_lead(explanation->waits);
    if (!lead.name)
        return NULL;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "kind", lead.part == TD_PART_RUNNING ? "device" : "wait");
    cJSON_AddStringToObject(json, "name", lead.name);
    td_json_add_text_if_any(json, "process", explanation->waits->process);
    cJSON_AddStringToObject(json, "metric", explanation->waits_metric);
    cJSON_AddNumberToObject(json, "share_percent", lead.share_percent);
    return json;
}

/* The explanation may be NULL. */
static void add_lead(cJSON *json, const struct td_explanation *explanation)
{
    const struct td_lead *first = explanation ? td_explanation_lead(explanation) : NULL;
    cJSON *lead = first ? lead_json(first) : NULL;
    if (explanation && !lead)
        lead = wait_lead_json(explanation);
    cJSON_AddItemToObject(json, "lead", lead ? lead : cJSON_CreateNull());
}

static void add_leads(cJSON *json, const struct td_explanation *explanation)
{
    add_lead(json, explanation);
    if (!td_lead_names_code(td_explanation_lead(explanation)))
        cJSON_AddStringToObject(json, "no_function", td_no_function_name(explanation->no_function));
    cJSON *others = cJSON_AddArrayToObject(json, "other_leads");
    for (guint i = 1; i < explanation->leads->len; i++)
        cJSON_AddItemToArray(others, lead_json(explanation->leads->pdata[i]));
    cJSON *wait = explanation->leads->len > 0 ? wait_lead_json(explanation) : NULL;
    if (wait)
        cJSON_AddItemToArray(others, wait);
}

cJSON *td_explanation_json(const struct td_explanation *explanation)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "scenario", explanation->scenario);
    cJSON_AddStringToObject(json, "metric", explanation->metric);
    cJSON_AddStringToObject(json, "model", explanation->model);
    cJSON_AddBoolToObject(json, "on_one_model", explanation->is_on_one_model);
    add_leads(json, explanation);
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        if (explanation->typical[side].run.build)
            fill_typical_run(cJSON_AddObjectToObject(json, td_side_name((enum td_role)side)),
                             &explanation->typical[side]);
    cJSON_AddItemToObject(json, "waits",
                          td_waits_json(explanation->waits, explanation->waits_metric));
    cJSON *renames = cJSON_AddArrayToObject(json, "renames");
    for (guint i = 0; i < explanation->renames->len; i++)
        fill_part(td_json_append_object(renames),
                  &g_array_index(explanation->renames, struct td_cost_change, i));
    cJSON *causes = cJSON_AddArrayToObject(json, "causes");
    for (guint i = 0; i < explanation->causes->len; i++)
        fill_cause(td_json_append_object(causes), explanation->causes->pdata[i]);
    return json;
}

void td_add_change_causes_json(cJSON *json, const struct td_detection *detection)
{
    const struct td_change_point *change = (const void *)detection->change_points->data;
    cJSON *point = NULL;
    cJSON_ArrayForEach(point, cJSON_GetObjectItem(json, "change_points"))
        add_lead(point, td_explanation_of_change(detection, change++));
    cJSON *explanations = cJSON_AddArrayToObject(json, "explanations");
    for (guint group = 0; group < detection->explanations->len; group++) {
        if (!detection->explanations->pdata[group])
            continue;
        cJSON *explanation = td_explanation_json(detection->explanations->pdata[group]);
        cJSON_AddNumberToObject(explanation, "group", group);
        cJSON_AddItemToArray(explanations, explanation);
    }
}
