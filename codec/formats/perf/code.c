#include "codec/formats/perf/code.h"

#include "codec/metrics/jit_names.h"
#include "codec/symbols/unwind/tables.h"

#include <glib.h>

struct build {
    struct td_unwind_tables *tables; /* NULL if the file is not to be had */
    const struct td_machine *machine;
};

static const struct td_unwind_rule by_frame_pointer = {.kind = TD_RULE_FRAME_POINTER};

struct td_perf_code td_perf_code_make(struct td_trace *trace)
{
    return (struct td_perf_code){.trace = trace,
                                 .builds = td_dict_make(trace->heap, sizeof(struct build)),
                                 .of_binary = td_map_make(trace->heap, sizeof(struct build))};
}

void td_perf_code_close(struct td_perf_code *code)
{
    for (size_t i = 0; i < td_dict_count(&code->builds); i++) {
        const struct build *build = td_dict_at(&code->builds, i);
        td_unwind_tables_close(build->tables);
    }
}

static struct build open_build(struct td_perf_code *code, struct td_bytes build_id,
                               const struct td_machine *machine)
{
    struct td_symbol_source source = code->trace->options->symbols;
    bool added = false;
    struct build *build = td_dict_put(&code->builds, build_id, &added);
    struct td_bytes elf = TD_NO_BYTES;
    if (added && code->error.code == TD_OK &&
        source.open(source.context, build_id, TD_UNWIND_PART, &elf, &code->error) && elf.size)
        *build = (struct build){td_unwind_tables_open(code->trace->heap, elf, machine), machine};
    return *build;
}

static enum td_step_outcome find_tables(const struct td_perf_code_view *view,
                                        const struct td_perf_binary *binary,
                                        struct td_unwind_tables **tables)
{
    struct td_perf_code *code = view->code;
    if (binary->build_id.size && code->trace->options->symbols.open) {
        struct build *build = td_map_find(&code->of_binary, (uintptr_t)binary, 0);
        if (!build && !view->may_read)
            return TD_RULE_NOT_READ;
        if (!build) {
            build = td_map_put(&code->of_binary, (uintptr_t)binary, 0);
            *build = open_build(code, binary->build_id, view->machine);
        }
        *tables = build->tables;
        if (build->tables && build->machine == view->machine)
            return TD_STEPPED;
    }
    /* Nobody could add a file for the vdso, or for a JIT compiler's code. */
    return binary->is_anonymous || td_bytes_starts(binary->path, "[") ? TD_NO_RULE : TD_NO_FILE;
}

/* V8 needs one in every function, and Linux builds the vdso of x86-64 with them. */
static bool keeps_frame_pointer(const struct td_perf_code_view *view, uint64_t address)
{
    const struct td_perf_mapping *mapping = td_perf_maps_user(view->process, address);
    if (mapping->jit_symbol)
        return td_is_v8_function(mapping->jit_symbol->name);
    return view->machine == &td_x86_64 && td_bytes_is(mapping->binary->path, "[vdso]");
}

static enum td_step_outcome rule_at(void *context, uint64_t address,
                                    const struct td_unwind_rule **rule)
{
    struct td_perf_code_view *view = context;
    const struct td_perf_mapping *mapping = td_space_find(view->process, address);
    if (!mapping)
        return TD_NO_FILE;
    struct td_unwind_tables *tables = NULL;
    enum td_step_outcome outcome = find_tables(view, mapping->binary, &tables);
    if (outcome == TD_NO_RULE && keeps_frame_pointer(view, address)) {
        *rule = &by_frame_pointer;
        return TD_STEPPED;
    }
    if (outcome != TD_STEPPED)
        return outcome;
    view->met_tables = true;
    uint64_t offset = address + mapping->to_offset;
    *rule = view->may_read ? td_unwind_tables_read(tables, offset)
                           : td_unwind_tables_cached(tables, offset);
    return *rule ? TD_STEPPED : TD_RULE_NOT_READ;
}

static bool is_code(void *context, uint64_t address)
{
    const struct td_perf_code_view *view = context;
    const struct td_perf_mapping *mapping = td_space_find(view->process, address);
    return mapping && mapping->executable;
}

struct td_unwind_process td_perf_code_process(struct td_perf_code_view *view)
{
    return (struct td_unwind_process){.is_code = is_code, .rule_at = rule_at, .context = view};
}
