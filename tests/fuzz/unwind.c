/* What unwinding parses without libdw: a sample's registers, Arm's tables and expressions. */
#include "codec/formats/perf/registers.h"
#include "codec/symbols/unwind/exidx.h"
#include "codec/symbols/unwind/walk.h"
#include "tests/fuzz/targets.h"

#include <glib.h>

enum {
    MAX_OPS = 70,
    MAX_DEPTH = 16,
};

/* Each frame takes a new rule from the rest of the input. */
struct rules {
    struct td_reader in;
    const struct td_machine *machine;
    struct td_unwind_rule rule;
    struct td_exidx_entry entry;
    Dwarf_Op ops[3][MAX_OPS];
};

static struct td_reader read_sized(struct td_reader *in, unsigned unit)
{
    return td_read_part(in, (uint64_t)td_read_u8(in) * unit);
}

static struct td_rule_value read_value(struct td_reader *in, Dwarf_Op *ops)
{
    uint8_t choice = td_read_u8(in);
    struct td_rule_value value = {.base = choice % 3,
                                  .is_saved = choice & 4,
                                  .target = choice >> 3,
                                  .number = td_read_u8(in) % MAX_OPS,
                                  .offset = (uint64_t)(int8_t)td_read_u8(in)};
    if (value.base != TD_FROM_EXPRESSION)
        return value;
    for (size_t i = 0; i < value.number; i++) {
        ops[i].atom = td_read_u8(in);
        ops[i].number = ops[i].number2 = td_read_varint(in);
    }
    value.ops = ops;
    return value;
}

static bool read_exidx(struct rules *rules, uint64_t address)
{
    struct td_exidx exidx = {.index = read_sized(&rules->in, 1)};
    exidx.table = read_sized(&rules->in, 1);
    if (rules->machine != &td_arm || !td_exidx_find(&exidx, (uint32_t)address, &rules->entry))
        return false;
    rules->rule.instructions = td_bytes(rules->entry.instructions, rules->entry.size);
    return true;
}

static enum td_step_outcome rule_at(void *context, uint64_t address,
                                    const struct td_unwind_rule **out)
{
    struct rules *rules = context;
    struct td_unwind_rule *rule = &rules->rule;
    uint8_t choice = td_read_u8(&rules->in);
    *rule = (struct td_unwind_rule){
        .kind = choice % (TD_RULE_EXIDX + 1), .is_signal_frame = choice >> 7, .count = 1};
    if (rule->kind == TD_RULE_EXIDX && !read_exidx(rules, address))
        return TD_NO_RULE;
    if (rule->kind == TD_RULE_CFI) {
        rule->cfa = read_value(&rules->in, rules->ops[0]);
        rule->return_address = read_value(&rules->in, rules->ops[1]);
        rule->registers[0] = read_value(&rules->in, rules->ops[2]);
    }
    *out = rule;
    return TD_STEPPED;
}

static bool is_code(G_GNUC_UNUSED void *context, uint64_t address)
{
    return address & 0x100 && address < 1ULL << 39;
}

void fuzz_unwind(struct td_bytes input)
{
    /* NOLINTNEXTLINE(bugprone-string-literal-with-embedded-nul): each starts with its length */
    static const char *const machines[] = {"\0\0\0\0", "\6\0\0\0x86_64", "\7\0\0\0aarch64"};
    struct td_reader in = td_reader(input);
    struct td_perf_header header = {0};
    const char *name = machines[td_read_u8(&in) % G_N_ELEMENTS(machines)];
    header.features[TD_PERF_ARCH] = td_reader(td_bytes(name, sizeof(uint32_t) + (size_t)*name));
    struct td_perf_event event = {.user_registers = td_read_u64(&in)};
    struct td_perf_sample sample = {.event = &event, .register_abi = td_read_u8(&in) % 3};
    sample.registers = read_sized(&in, sizeof(uint64_t));
    sample.user_stack = read_sized(&in, sizeof(uint32_t));

    struct td_unwind_frame leaf;
    if (!td_perf_leaf_frame(&header, &sample, &leaf))
        return;
    struct rules rules = {.in = in, .machine = leaf.machine};
    struct td_heap *heap = td_heap_new(UINT64_MAX);
    td_unwound_frames frames = {0};
    td_unwind_walk(leaf, &(struct td_unwind_process){is_code, rule_at, &rules}, MAX_DEPTH, heap,
                   &frames);
    for (size_t i = 1; i < frames.count; i++)
        g_assert(is_code(NULL, frames.items[i].address)); /* no other stack memory gets out */
    td_heap_free(heap);
}
