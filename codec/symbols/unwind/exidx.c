#include "codec/symbols/unwind/exidx.h"

#include "codec/core/bisect.h"

#define COMPACT 0x80000000U /* the word holds instructions, not an offset */

enum {
    WORD = 4,
    ENTRY_SIZE = 2 * WORD,
    CANNOT_UNWIND = 1,
    FINISH = 0xb0,
    SP = 13,
    LR = 14,
    PC = 15,
};

/* Tables point by signed offsets of 31 bits from the word itself. */
static uint32_t target_of(uint32_t word, uint32_t vaddr)
{
    return vaddr + ((word & ~COMPACT) | (word << 1 & COMPACT));
}

static uint32_t index_word(const struct td_exidx *exidx, size_t offset)
{
    struct td_reader in = td_reader_at(exidx->index, offset, WORD);
    return td_read_u32(&in);
}

static uint32_t function_of(const struct td_exidx *exidx, size_t entry)
{
    size_t offset = entry * ENTRY_SIZE;
    return target_of(index_word(exidx, offset), exidx->index_vaddr + (uint32_t)offset) & ~1U;
}

static void take_bytes(struct td_exidx_entry *out, uint32_t word, unsigned count)
{
    while (count--)
        out->instructions[out->size++] = (uint8_t)(word >> 8 * count);
}

/* `word` is an entry's first, and `rest` what follows it. */
static bool read_instructions(uint32_t word, struct td_reader rest, struct td_exidx_entry *out)
{
    unsigned personality = word >> 24 & 0x7f, more_words = 0;
    if (!(word & COMPACT)) { /* a routine's address; GCC's and LLVM's all take this layout */
        word = td_read_u32(&rest);
        more_words = word >> 24;
        take_bytes(out, word, 3);
    } else if (personality == 0) {
        take_bytes(out, word, 3);
    } else if (personality <= 2) {
        more_words = word >> 16 & 0xff;
        take_bytes(out, word, 2);
    } else {
        return false;
    }
    while (more_words--)
        take_bytes(out, td_read_u32(&rest), WORD);
    return !rest.failed;
}

bool td_exidx_find(const struct td_exidx *exidx, uint32_t vaddr, struct td_exidx_entry *out)
{
    size_t after = TD_BISECT(i, exidx->index.left / ENTRY_SIZE, function_of(exidx, i) <= vaddr);
    if (!after)
        return false;
    out->function = function_of(exidx, after - 1);
    out->size = 0;

    size_t offset = after * ENTRY_SIZE - WORD;
    uint32_t word = index_word(exidx, offset);
    if (word == CANNOT_UNWIND)
        return false;
    if (word & COMPACT)
        return read_instructions(word, td_reader(TD_NO_BYTES), out);
    struct td_reader in = exidx->table;
    td_read_bytes(&in, target_of(word, exidx->index_vaddr + (uint32_t)offset) - exidx->table_vaddr);
    word = td_read_u32(&in);
    return read_instructions(word, in, out);
}

struct unwinding {
    struct td_unwind_frame *frame;
    struct td_reader in;
    uint32_t popped; /* a bit for each register */
};

static enum td_step_outcome move_sp(struct unwinding *run, uint64_t distance)
{
    td_frame_set(run->frame, SP, run->frame->registers[SP] + distance);
    return TD_STEPPED;
}

static enum td_step_outcome pop(struct unwinding *run, uint32_t registers)
{
    uint64_t address = run->frame->registers[SP], value = 0;
    for (unsigned number = 0; number <= PC; number++) {
        if (!(registers >> number & 1))
            continue;
        if (!td_frame_read(run->frame, address, &value))
            return TD_END_OF_STACK;
        td_frame_set(run->frame, number, value);
        address += WORD;
    }
    if (!(registers >> SP & 1))
        td_frame_set(run->frame, SP, address);
    run->popped |= registers;
    return registers ? TD_STEPPED : TD_NO_RULE; /* no register means "refuse to unwind" */
}

static enum td_step_outcome take_sp_from(struct unwinding *run, unsigned number)
{
    if (number == SP || number == PC || !td_frame_knows(run->frame, number))
        return TD_NO_RULE;
    td_frame_set(run->frame, SP, run->frame->registers[number]);
    return TD_STEPPED;
}

/* Floating-point registers only take room. FSTMFDX saves a word more than VPUSH. */
static enum td_step_outcome skip_doubles(struct unwinding *run, uint8_t code)
{
    if (code == 0xb3 || code == 0xc8 || code == 0xc9)
        return move_sp(run, ((td_read_u8(&run->in) & 15) + 1) * 8 + (code == 0xb3 ? WORD : 0));
    if ((code & 0xf8) == 0xb8 || (code & 0xf8) == 0xd0)
        return move_sp(run, ((code & 7) + 1) * 8 + (code < 0xd0 ? WORD : 0));
    return TD_NO_RULE;
}

static enum td_step_outcome execute(struct unwinding *run, uint8_t code)
{
    if (code < 0x80) {
        uint64_t distance = (uint64_t)((code & 0x3f) + 1) * WORD;
        return move_sp(run, code & 0x40 ? -distance : distance);
    }
    if (code < 0x90) /* any of r4 to r15 */
        return pop(run, (code & 15U) << 12 | (uint32_t)td_read_u8(&run->in) << 4);
    if (code < 0xa0)
        return take_sp_from(run, code & 15);
    if (code < 0xb0) /* r4 and the next few, perhaps with lr */
        return pop(run, ((2U << (code & 7)) - 1) << 4 | (code & 8 ? 1U << LR : 0));
    if (code == 0xb1) { /* any of r0 to r3 */
        uint8_t registers = td_read_u8(&run->in);
        return registers > 15 ? TD_NO_RULE : pop(run, registers);
    }
    if (code == 0xb2)
        return move_sp(run, 0x204 + td_read_varint(&run->in) * WORD);
    return skip_doubles(run, code);
}

enum td_step_outcome td_exidx_apply(struct td_bytes instructions, struct td_unwind_frame *frame)
{
    struct td_unwind_frame caller = *frame;
    struct unwinding run = {.frame = &caller, .in = td_reader(instructions)};
    while (run.in.left) {
        uint8_t code = td_read_u8(&run.in);
        if (code == FINISH)
            break;
        enum td_step_outcome outcome = execute(&run, code);
        if (outcome != TD_STEPPED)
            return outcome;
    }
    unsigned return_address = run.popped >> PC & 1 ? PC : LR;
    if (run.in.failed || !td_frame_knows(&caller, return_address))
        return TD_NO_RULE;
    caller.pc = caller.registers[return_address];
    /* Only the return from a signal restores both. */
    caller.interrupted = run.popped >> PC & run.popped >> LR & 1;
    if (!caller.interrupted)
        caller.known &= frame->machine->preserved | 1U << SP;
    *frame = caller;
    return TD_STEPPED;
}
