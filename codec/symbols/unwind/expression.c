/* Compilers use few operations here: for PLTs, signal frames and realigned stacks. Branches are not
 * among them, so every expression ends. */
#include "codec/symbols/unwind/expression.h"

#include <dwarf.h>

enum {
    MAX_OPERATIONS = 64,
};

struct evaluation {
    const struct td_unwind_frame *frame;
    uint64_t cfa;
    uint64_t values[MAX_OPERATIONS]; /* no operation adds more than one */
    size_t depth;
    enum td_step_outcome outcome;
};

static void fail(struct evaluation *run, enum td_step_outcome outcome)
{
    if (run->outcome == TD_STEPPED)
        run->outcome = outcome;
}

static void push(struct evaluation *run, uint64_t value)
{
    run->values[run->depth++] = td_frame_word(run->frame, value);
}

static uint64_t peek(struct evaluation *run, uint64_t below_top)
{
    if (below_top < run->depth)
        return run->values[run->depth - 1 - below_top];
    fail(run, TD_NO_RULE);
    return 0;
}

static uint64_t pop(struct evaluation *run)
{
    uint64_t value = peek(run, 0);
    run->depth -= run->depth > 0;
    return value;
}

static uint64_t register_value(struct evaluation *run, uint64_t number)
{
    if (td_frame_knows(run->frame, number))
        return run->frame->registers[number];
    fail(run, TD_NO_RULE);
    return 0;
}

static uint64_t word_at(struct evaluation *run, uint64_t address)
{
    uint64_t value = 0;
    if (!td_frame_read(run->frame, address, &value))
        fail(run, TD_END_OF_STACK);
    return value;
}

static int64_t as_signed(const struct evaluation *run, uint64_t value)
{
    return run->frame->machine->word_size == sizeof(int32_t) ? (int32_t)value : (int64_t)value;
}

static uint64_t combine(struct evaluation *run, uint8_t operation)
{
    uint64_t right = pop(run), left = pop(run);
    switch (operation) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return as_signed(run, left) < as_signed(run, right);
    case DW_OP_le:
        return as_signed(run, left) <= as_signed(run, right);
    case DW_OP_gt:
        return as_signed(run, left) > as_signed(run, right);
    case DW_OP_ge:
        return as_signed(run, left) >= as_signed(run, right);
    default:
        fail(run, TD_NO_RULE);
        return 0;
    }
}

/* Pops the operands of an operation that pushes one value, and gives that value. */
static uint64_t result_of(struct evaluation *run, const Dwarf_Op *op)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return op->atom - DW_OP_lit0;
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return op->number;
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return register_value(run, op->atom - DW_OP_breg0) + op->number;
    switch (op->atom) {
    case DW_OP_bregx:
        return register_value(run, op->number) + op->number2;
    case DW_OP_call_frame_cfa:
        return run->cfa;
    case DW_OP_deref:
        return word_at(run, pop(run));
    case DW_OP_dup:
        return peek(run, 0);
    case DW_OP_over:
        return peek(run, 1);
    case DW_OP_pick:
        return peek(run, op->number);
    case DW_OP_plus_uconst:
        return pop(run) + op->number;
    case DW_OP_neg:
        return -pop(run);
    case DW_OP_not:
        return ~pop(run);
    default:
        return combine(run, op->atom);
    }
}

enum td_step_outcome td_expression_evaluate(const Dwarf_Op *ops, size_t count,
                                            const struct td_unwind_frame *frame, uint64_t cfa,
                                            uint64_t *value)
{
    if (count > MAX_OPERATIONS)
        return TD_NO_RULE;
    struct evaluation run = {.frame = frame, .cfa = cfa, .outcome = TD_STEPPED};
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        if (op->atom == DW_OP_drop)
            pop(&run);
        else if (op->atom != DW_OP_nop)
            push(&run, result_of(&run, op));
    }
    *value = pop(&run);
    return run.outcome;
}
