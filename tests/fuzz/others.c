/* The parsers of what is not a trace. */
#include "codec/metrics/names.h"
#include "codec/symbols/jit.h"
#include "codec/symbols/lines/debug_info.h"
#include "codec/symbols/symbol_file.h"
#include "gate/measurements/csv.h"
#include "gate/report/stored.h"
#include "gate/warn/warn.h"
#include "recipe/recipe.h"
#include "store/labels.h"
#include "tests/fuzz/targets.h"
#include "transport/kafka/manifest.h"

static bool append(void *array, struct td_bytes bytes, G_GNUC_UNUSED struct td_error *err)
{
    g_byte_array_append(array, bytes.data, (unsigned)bytes.size);
    return true;
}

static void find_lines(const struct td_symbol_file *file, struct td_bytes elf)
{
    enum {
        MAX_ADDRESSES = 2000,
        STRIDE = 5
    };
    struct td_arena arena = td_arena_make(file->heap);
    struct td_debug_info *info = td_debug_info_open(elf, TD_NO_BYTES, &arena);
    size_t left = info ? MAX_ADDRESSES : 0;
    const struct td_line *lines = NULL;
    TD_VEC_EACH(function, &file->functions)
        for (uint64_t at = 0; left && at < function->size; at += STRIDE, left--)
            td_debug_info_lines(info, (uint64_t)function->vaddr + at, td_str(function->name),
                                &lines);
    td_debug_info_close(info);
}

/* A part that could be written reads back as the same binary. */
static void check_part(const struct td_symbol_file *file, enum td_binary_part part)
{
    struct td_error err;
    g_autoptr(GByteArray) written = g_byte_array_new();
    if (!td_binary_write(&file->binary, file->build_id, part,
                         (struct td_binary_sink){append, written}, &err))
        return;
    struct td_bytes elf = td_bytes(written->data, written->len);
    struct td_symbol_file again = td_symbol_file_make(file->heap);
    bool is_read = td_elf_read_binary(elf, &TD_DEFAULT_LIMITS, &again, &err);
    g_assert(is_read && g_strcmp0(again.build_id, file->build_id) == 0);
    g_assert(td_binary_size(&again.binary, part) == td_binary_size(&file->binary, part));
    td_binary_alt_id(elf, &again.arena);
    find_lines(file, elf);
}

void fuzz_symbols(struct td_bytes input)
{
    struct td_error err;
    struct td_heap *heap = td_heap_new(128 << 20);
    struct td_symbol_file file = td_symbol_file_make(heap);
    g_autofree uint8_t *copy = g_memdup2(input.data, input.size); /* libelf may write to it */
    if (!td_elf_recognise(input))
        td_kallsyms_read(input, &file, &err);
    else if (td_elf_read(td_bytes(copy, input.size), &TD_DEFAULT_LIMITS, &file, &err) &&
             file.build_id)
        for (int part = TD_UNWIND_PART; part <= TD_DEBUG_PART; part++)
            check_part(&file, (enum td_binary_part)part);
    td_heap_free(heap);
}

static void fuzz_jit(td_jit_reader *read, struct td_bytes input)
{
    struct td_error err;
    struct td_heap *heap = td_heap_new(128 << 20);
    struct td_arena arena = td_arena_make(heap);
    struct td_jit_file file;
    read(heap, input, &file, &err);
    TD_VEC_EACH(code, &file.code)
        g_assert(code->start + code->size > code->start &&
                 td_stable_function(&arena, code->name).size);
    td_heap_free(heap);
}

void fuzz_jit_map(struct td_bytes input)
{
    fuzz_jit(td_jit_map_read, input);
}

void fuzz_jit_dump(struct td_bytes input)
{
    fuzz_jit(td_jit_dump_read, input);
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
    td_warn_of_judgement(result, judgement);
    td_stored_result_free(td_stored_result_new(result));
}

/* A recipe; or a table, perhaps after a policy and a form feed. */
void fuzz_user_files(struct td_bytes input)
{
    struct td_error err;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_free(td_recipe_convert(input, "hiprofiler", warnings, &err));
    g_free(td_recipe_convert(input, "perfetto", warnings, &err));

    struct td_bytes rules;
    g_autoptr(td_policy) policy = td_bytes_split(input, "\f", &rules, &input)
                                      ? td_policy_parse(rules, &err)
                                      : td_policy_default();
    g_autoptr(td_measurements) table = td_csv_read(input, &err);
    if (policy && table)
        judge(table, policy);
}
