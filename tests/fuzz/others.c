/* The parsers of what is not a trace. */
#include "codec/symbols/symbol_file.h"
#include "gate/measurements/csv.h"
#include "gate/report/stored.h"
#include "recipe/recipe.h"
#include "store/labels.h"
#include "tests/fuzz/targets.h"
#include "transport/kafka/manifest.h"

void fuzz_symbols(struct td_bytes input)
{
    struct td_error err;
    struct td_heap *heap = td_heap_new(128 << 20);
    struct td_symbol_file file = td_symbol_file_make(heap);
    g_autofree uint8_t *copy = g_memdup2(input.data, input.size); /* libelf may write to it */
    (td_elf_recognise(input) ? td_elf_read : td_kallsyms_read)(td_bytes(copy, input.size), &file,
                                                               &err);
    td_heap_free(heap);
}

/* A manifest, or lines of NAME=VALUE for the headers. */
void fuzz_message(struct td_bytes input)
{
    struct td_error err;
    struct td_manifest manifest;
    td_manifest_parse(input, &manifest, &err);

    struct td_labels labels = {0};
    for (struct td_bytes name, value; input.size;) {
        if (td_bytes_split(td_bytes_take_line(&input), "=", &name, &value)) {
            g_autofree char *text = g_strndup((const char *)name.data, name.size);
            td_labels_add(&labels, text, value, &err);
        }
    }
    td_labels_clear(&labels);
}

static void judge(struct td_measurements *table, const struct td_policy *policy)
{
    for (guint i = 0; i < table->runs->len; i++) {
        struct td_run *run = table->runs->pdata[i];
        run->role = MIN(run->build_index, TD_ROLE_HISTORY);
    }
    g_autoptr(td_judgement) judgement = td_judge(table, policy);
    g_autoptr(td_gate_result) result = td_result_new(judgement);
    td_stored_result_free(td_stored_result_new(result));
}

/* A recipe; or a table, perhaps after a policy and a form feed. */
void fuzz_user_files(struct td_bytes input)
{
    struct td_error err;
    g_free(td_recipe_convert(input, "hiprofiler", &err));

    struct td_bytes rules;
    g_autoptr(td_policy) policy = td_bytes_split(input, "\f", &rules, &input)
                                      ? td_policy_parse(rules, &err)
                                      : td_policy_default();
    g_autoptr(td_measurements) table = td_csv_read(input, &err);
    if (policy && table)
        judge(table, policy);
}
