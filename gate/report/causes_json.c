#include "gate/report/causes.h"
#include "gate/report/json.h"

static void fill_typical_run(cJSON *json, const struct td_typical_run *typical)
{
    td_fill_run_json(json, &typical->run);
    cJSON *ids = cJSON_AddArrayToObject(json, "trace_ids");
    for (guint i = 0; i < typical->trace_ids->len; i++)
        cJSON_AddItemToArray(
            ids, cJSON_CreateNumber((double)g_array_index(typical->trace_ids, int64_t, i)));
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
}

static void fill_cause(cJSON *json, const struct td_cause *cause)
{
    cJSON_AddStringToObject(json, "kind", td_cost_kind_name(cause->kind));
    cJSON_AddStringToObject(json, "measure", cause->measure);
    cJSON_AddStringToObject(json, "unit", cause->unit);
    cJSON *parts = cJSON_AddArrayToObject(json, "parts");
    for (guint i = 0; i < cause->parts->len; i++)
        fill_part(td_json_append_object(parts),
                  &g_array_index(cause->parts, struct td_cost_change, i));
}

cJSON *td_explanation_json(const struct td_explanation *explanation)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "scenario", explanation->scenario);
    cJSON_AddStringToObject(json, "metric", explanation->metric);
    cJSON_AddStringToObject(json, "model", explanation->model);
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        fill_typical_run(cJSON_AddObjectToObject(json, td_side_name((enum td_role)side)),
                         &explanation->typical[side]);
    cJSON *causes = cJSON_AddArrayToObject(json, "causes");
    for (guint i = 0; i < explanation->causes->len; i++)
        fill_cause(td_json_append_object(causes), explanation->causes->pdata[i]);
    return json;
}
