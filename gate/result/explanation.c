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

void td_explanation_free(void *item)
{
    struct td_explanation *explanation = item;
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        g_array_unref(explanation->typical[side].trace_ids);
    g_ptr_array_unref(explanation->causes);
    g_free(explanation->flame_graph);
    g_free(explanation);
}

struct td_explanation *td_explanation_new(void)
{
    struct td_explanation *explanation = g_new0(struct td_explanation, 1);
    for (int side = 0; side < TD_COMPARED_GROUPS; side++)
        explanation->typical[side].trace_ids = g_array_new(false, false, sizeof(int64_t));
    explanation->causes = g_ptr_array_new_with_free_func(free_cause);
    return explanation;
}
