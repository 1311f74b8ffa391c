#include "codec/formats/results/results.h"

struct td_results *td_results_new(void)
{
    struct td_results *results = g_new(struct td_results, 1);
    *results = (struct td_results){.runs = g_array_new(false, false, sizeof(struct td_result_run)),
                                   .values = g_array_new(false, false, sizeof(struct td_result)),
                                   .left_out = g_ptr_array_new(),
                                   .texts = g_string_chunk_new(4096)};
    return results;
}

void td_results_free(struct td_results *results)
{
    g_array_unref(results->runs);
    g_array_unref(results->values);
    g_ptr_array_unref(results->left_out);
    g_string_chunk_free(results->texts);
    g_free(results);
}

const char *td_results_text(struct td_results *results, const char *text)
{
    return g_string_chunk_insert_const(results->texts, text);
}

void td_results_add(struct td_results *results, struct td_result value)
{
    value.name = td_results_text(results, value.name);
    value.unit = td_results_text(results, value.unit);
    g_array_append_val(results->values, value);
}

void td_results_leave_out(struct td_results *results, const char *name, const char *why)
{
    g_autofree char *note = g_strconcat(name, ": ", why, NULL);
    g_ptr_array_add(results->left_out, (void *)td_results_text(results, note));
}
