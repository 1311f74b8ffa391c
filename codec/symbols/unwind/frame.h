/* One frame of a sampled thread while it is unwound: its registers, and the copy of the stack.
 *
 * A frame borrows that copy, which can hold secrets: only code addresses may leave this folder.
 * Safe on any thread. */
#ifndef TD_UNWIND_FRAME_H
#define TD_UNWIND_FRAME_H

#include "base/reader.h"

enum {
    TD_MAX_REGISTERS = 32,
    TD_NO_REGISTER = TD_MAX_REGISTERS,
};

/* Registers go by their DWARF numbers. */
struct td_machine {
    unsigned elf_machine, word_size, register_count;
    unsigned sp, fp, lr, pc; /* TD_NO_REGISTER for those that it lacks */
    uint32_t preserved;      /* a bit for each one that a callee gives back unchanged */
};

extern const struct td_machine td_x86_64, td_aarch64, td_arm;

/* How a step from a frame to its caller went. All but the first end the stack. */
enum td_step_outcome {
    TD_STEPPED,
    TD_OUTERMOST,
    TD_NO_FILE,      /* the binary that holds the code is not to be had */
    TD_NO_RULE,      /* it does not say how to find the caller */
    TD_END_OF_STACK, /* the caller lies outside the copy */
    TD_NO_CALLER,    /* what the rule gives cannot be one */
    TD_TOO_DEEP,
    TD_RULE_NOT_READ, /* yet; the walk must be repeated where it can be */
};

struct td_unwind_frame {
    const struct td_machine *machine;
    uint64_t pc;
    bool interrupted; /* by the sample or a signal, so `pc` is no return address */
    uint32_t known;   /* a bit for each register */
    uint64_t registers[TD_MAX_REGISTERS];
    uint64_t stack_start; /* the address of the first byte of `stack` */
    struct td_reader stack;
};

static inline bool td_frame_knows(const struct td_unwind_frame *frame, uint64_t number)
{
    return number < TD_MAX_REGISTERS && frame->known >> number & 1;
}

/* Addresses wrap at the sampled machine's width. */
static inline uint64_t td_frame_word(const struct td_unwind_frame *frame, uint64_t value)
{
    return frame->machine->word_size == sizeof(uint32_t) ? (uint32_t)value : value;
}

static inline void td_frame_set(struct td_unwind_frame *frame, unsigned number, uint64_t value)
{
    if (number >= TD_MAX_REGISTERS)
        return;
    frame->registers[number] = td_frame_word(frame, value);
    frame->known |= 1U << number;
}

/* False if the word is not in the copy. */
static inline bool td_frame_read(const struct td_unwind_frame *frame, uint64_t address,
                                 uint64_t *value)
{
    unsigned size = frame->machine->word_size;
    struct td_reader in =
        td_reader_at(frame->stack, td_frame_word(frame, address) - frame->stack_start, size);
    *value = size == sizeof(uint32_t) ? td_read_u32(&in) : td_read_u64(&in);
    return !in.failed;
}

#endif
