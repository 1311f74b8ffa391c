#include "gate/result/explanation.h"

static void free_cause(void *cause)
{
    g_array_unref(((struct td_cause *)cause)->parts);
    g_free(cause);
}

struct td_cause *td_explanation_add_cause(struct td_explanation *explanation)
{
    struct td_cause *cause = g_new0(struct td_cause, 1);
    cause->parts = g_array_new(false, false, sizeof(struct td_cost_change));
    g_ptr_array_add(explanation->causes, cause);
    return cause;
}

static void free_lead(void *lead)
{
    g_ptr_array_unref(((struct td_lead *)lead)->path);
    g_free(lead);
}

struct td_lead *td_explanation_add_lead(struct td_explanation *explanation)
{
    struct td_lead *lead = g_new0(struct td_lead, 1);
    lead->path = g_ptr_array_new();
    g_ptr_array_add(explanation->leads, lead);
    return lead;
}

const struct td_lead *td_explanation_lead(const struct td_explanation *explanation)
{
    return explanation->leads->len > 0 ? explanation->leads->pdata[0] : NULL;
}

bool td_lead_names_code(const struct td_lead *lead)
{
    return lead &&
           (lead->part.kind == TD_COST_FUNCTION || lead->part.kind == TD_COST_ALLOCATION_SITE);
}

void td_explanation_free(void *item)
{
    struct td_explanation *explanation = item;
    if (!explanation)
        return;
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        g_array_unref(explanation->typical[side].trace_ids);
    g_ptr_array_unref(explanation->leads);
    td_waits_free(explanation->waits);
    g_array_unref(explanation->renames);
    g_ptr_array_unref(explanation->causes);
    g_free(explanation->flame_graph);
    g_free(explanation->light_flame_graph);
    g_free(explanation);
}

struct td_explanation *td_explanation_new(void)
{
    struct td_explanation *explanation = g_new0(struct td_explanation, 1);
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        explanation->typical[side].trace_ids = g_array_new(false, false, sizeof(int64_t));
    explanation->leads = g_ptr_array_new_with_free_func(free_lead);
    explanation->renames = g_array_new(false, false, sizeof(struct td_cost_change));
    explanation->causes = g_ptr_array_new_with_free_func(free_cause);
    return explanation;
}
