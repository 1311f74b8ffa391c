#include "codec/symbols/unwind/rule.h"

#include "codec/symbols/unwind/exidx.h"

#include <dwarf.h>
#include <glib.h>

enum column {
    UNREADABLE,
    UNDEFINED,
    UNCHANGED,
    CHANGED,
};

/* These set members one by one: rules are compared as bytes, so their padding must stay zero. */
static void from_register(struct td_rule_value *out, uint64_t number, uint64_t offset)
{
    out->base = TD_FROM_REGISTER;
    out->number = (uint16_t)MIN(number, TD_NO_REGISTER);
    out->offset = offset;
}

static void from_expression(struct td_rule_value *out, const Dwarf_Op *ops, size_t count)
{
    out->base = TD_FROM_EXPRESSION;
    out->number = (uint16_t)MIN(count, UINT16_MAX);
    out->ops = ops;
}

static enum column read_column(Dwarf_Frame *row, int number, struct td_rule_value *out)
{
    Dwarf_Op simple[3], *ops = NULL; /* libdw puts all but real expressions into `simple` */
    size_t count = 0;
    if (dwarf_frame_register(row, number, simple, &ops, &count) != 0)
        return UNREADABLE;
    if (!count)
        return ops ? UNDEFINED : UNCHANGED;
    if (ops == simple && ops->atom == DW_OP_regx) {
        from_register(out, ops->number, 0);
        return CHANGED;
    }
    out->is_saved = ops[count - 1].atom != DW_OP_stack_value;
    count -= !out->is_saved;
    if (ops == simple)
        out->offset = count > 1 ? ops[1].number : 0;
    else
        from_expression(out, ops, count);
    return CHANGED;
}

static bool read_cfa(Dwarf_Frame *row, struct td_rule_value *out)
{
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_cfa(row, &ops, &count) != 0 || !count)
        return false;
    if (count == 1 && ops->atom == DW_OP_bregx)
        from_register(out, ops->number, ops->number2);
    else
        from_expression(out, ops, count);
    return true;
}

/* An undefined register counts as unchanged, since libdw says the same of rbx and r9 when the table
 * does not mention them. */
static bool read_registers(Dwarf_Frame *row, const struct td_machine *machine,
                           struct td_unwind_rule *out)
{
    uint32_t wanted = out->is_signal_frame ? UINT32_MAX : machine->preserved | 1U << machine->sp;
    for (unsigned number = 0; number < machine->register_count; number++) {
        struct td_rule_value *value = &out->registers[out->count];
        enum column column =
            wanted >> number & 1 ? read_column(row, (int)number, value) : UNDEFINED;
        if (column == UNREADABLE)
            return false;
        if (column == CHANGED) {
            value->target = (uint8_t)number;
            out->count++;
        }
    }
    return true;
}

void td_rule_from_cfi(Dwarf_Frame *row, const struct td_machine *machine,
                      struct td_unwind_rule *out)
{
    int number = dwarf_frame_info(row, NULL, NULL, &out->is_signal_frame);
    enum column column = read_column(row, number, &out->return_address);
    if (column == UNDEFINED) {
        out->kind = TD_RULE_OUTERMOST;
        return;
    }
    if (column == UNREADABLE || (column == UNCHANGED && (unsigned)number == machine->pc))
        return;
    if (column == UNCHANGED)
        from_register(&out->return_address, (unsigned)number, 0);
    if (read_cfa(row, &out->cfa) && read_registers(row, machine, out))
        out->kind = TD_RULE_CFI;
}

/* The value, or if it `is_saved` its address. */
static enum td_step_outcome locate(const struct td_rule_value *rule,
                                   const struct td_unwind_frame *frame, uint64_t cfa, uint64_t *out)
{
    if (rule->base == TD_FROM_EXPRESSION)
        return td_expression_evaluate(rule->ops, rule->number, frame, cfa, out);
    if (rule->base == TD_FROM_REGISTER && !td_frame_knows(frame, rule->number))
        return TD_NO_RULE;
    *out = td_frame_word(
        frame, rule->offset + (rule->base == TD_FROM_CFA ? cfa : frame->registers[rule->number]));
    return TD_STEPPED;
}

static void restore(const struct td_rule_value *rule, const struct td_unwind_frame *frame,
                    uint64_t cfa, struct td_unwind_frame *caller)
{
    uint64_t value = 0;
    bool found = locate(rule, frame, cfa, &value) == TD_STEPPED;
    /* In an epilogue, tables still give the slot of a register that has been popped from it. */
    if (found && rule->is_saved && frame->interrupted && value < frame->stack_start)
        return;
    if (found && (!rule->is_saved || td_frame_read(frame, value, &value)))
        td_frame_set(caller, rule->target, value);
    else
        caller->known &= ~(1U << rule->target);
}

static enum td_step_outcome apply_cfi(const struct td_unwind_rule *rule,
                                      struct td_unwind_frame *frame)
{
    struct td_unwind_frame caller = *frame;
    uint64_t cfa = 0;
    enum td_step_outcome outcome = locate(&rule->cfa, frame, 0, &cfa);
    if (outcome == TD_STEPPED)
        outcome = locate(&rule->return_address, frame, cfa, &caller.pc);
    if (outcome != TD_STEPPED)
        return outcome;
    if (rule->return_address.is_saved && !td_frame_read(frame, caller.pc, &caller.pc))
        return TD_END_OF_STACK;

    caller.interrupted = rule->is_signal_frame;
    caller.known &= frame->machine->preserved;
    td_frame_set(&caller, frame->machine->sp, cfa);
    for (size_t i = 0; i < rule->count; i++)
        restore(&rule->registers[i], frame, cfa, &caller);
    *frame = caller;
    return TD_STEPPED;
}

static enum td_step_outcome leave_without_frame(struct td_unwind_frame *frame)
{
    const struct td_machine *machine = frame->machine;
    if (!frame->interrupted || !td_frame_knows(frame, machine->sp))
        return TD_NO_RULE;
    if (machine->lr == TD_NO_REGISTER) {
        if (!td_frame_read(frame, frame->registers[machine->sp], &frame->pc))
            return TD_END_OF_STACK;
        frame->registers[machine->sp] += machine->word_size;
    } else if (td_frame_knows(frame, machine->lr)) {
        frame->pc = frame->registers[machine->lr];
    } else {
        return TD_NO_RULE;
    }
    frame->interrupted = false;
    frame->known &= machine->preserved | 1U << machine->sp;
    return TD_STEPPED;
}

enum td_step_outcome td_rule_apply(const struct td_unwind_rule *rule, struct td_unwind_frame *frame)
{
    switch (rule->kind) {
    case TD_RULE_OUTERMOST:
        return TD_OUTERMOST;
    case TD_RULE_NO_FRAME:
        return leave_without_frame(frame);
    case TD_RULE_CFI:
        return apply_cfi(rule, frame);
    case TD_RULE_EXIDX:
        return td_exidx_apply(rule->instructions, frame);
    default:
        return TD_NO_RULE;
    }
}
