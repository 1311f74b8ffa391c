#include "gate/measurements/choices.h"

const char *td_basis_name(enum td_basis basis)
{
    static const char *const names[] = {
        [TD_BASIS_NONE] = "none",
        [TD_BASIS_NAMED] = "named",
        [TD_BASIS_ANCESTRY] = "ancestry",
        [TD_BASIS_TIME] = "time",
        [TD_BASIS_ACCEPTANCE] = "acceptance",
    };
    return names[basis];
}

static void free_choice(void *choice)
{
    g_ptr_array_unref(((struct td_baseline_choice *)choice)->builds);
    g_free(choice);
}

GPtrArray *td_baseline_choices_new(void)
{
    return g_ptr_array_new_with_free_func(free_choice);
}

struct td_baseline_choice *td_baseline_choice_add(GPtrArray *choices, const char *scenario,
                                                  const char *model)
{
    struct td_baseline_choice *choice = g_new(struct td_baseline_choice, 1);
    *choice = (struct td_baseline_choice){.scenario = scenario,
                                          .model = model,
                                          .builds = g_ptr_array_new(),
                                          .unmeasured_commits = -1};
    g_ptr_array_add(choices, choice);
    return choice;
}

void td_baseline_choices_copy(GPtrArray *copies, const GPtrArray *choices, GStringChunk *texts)
{
    for (guint i = 0; i < choices->len; i++) {
        const struct td_baseline_choice *choice = choices->pdata[i];
        struct td_baseline_choice *copy =
            td_baseline_choice_add(copies, g_string_chunk_insert_const(texts, choice->scenario),
                                   g_string_chunk_insert_const(texts, choice->model));
        copy->metric = choice->metric ? g_string_chunk_insert_const(texts, choice->metric) : NULL;
        copy->basis = choice->basis;
        copy->reason = g_string_chunk_insert_const(texts, choice->reason);
        copy->unmeasured_commits = choice->unmeasured_commits;
        for (guint k = 0; k < choice->builds->len; k++)
            g_ptr_array_add(copy->builds,
                            g_string_chunk_insert_const(texts, choice->builds->pdata[k]));
    }
}
