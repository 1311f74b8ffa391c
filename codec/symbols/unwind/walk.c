#include "codec/symbols/unwind/walk.h"

#include <glib.h>

/* The address that a saved word stands for, or 0 if there is no code. Pointer authentication signs
 * the bits that addresses do not use, and a recording does not say how many those are. */
static uint64_t code_address(const struct td_machine *machine,
                             const struct td_unwind_process *process, uint64_t word)
{
    static const unsigned aarch64_address_bits[] = {52, 48, 47, 42, 39, 36};
    if (machine == &td_arm)
        word &= ~1ULL; /* the mark of Thumb code */
    if (process->is_code(process->context, word))
        return word;
    for (size_t i = 0; machine == &td_aarch64 && i < G_N_ELEMENTS(aarch64_address_bits); i++) {
        uint64_t address = word & ((1ULL << aarch64_address_bits[i]) - 1);
        if (address != word && process->is_code(process->context, address))
            return address;
    }
    return 0;
}

/* Whether a return address may lie in this part of the stack. */
static bool holds_code_address(const struct td_unwind_frame *frame,
                               const struct td_unwind_process *process, uint64_t start,
                               uint64_t end)
{
    uint64_t word = 0;
    for (uint64_t at = start; at < end; at += frame->machine->word_size)
        if (!td_frame_read(frame, at, &word) || code_address(frame->machine, process, word))
            return true;
    return false;
}

/* Code that keeps no frame pointer, or has not set it yet, leaves that of some caller in place.
 * To follow it would skip a function. But that function's return address must then lie below the
 * record, or be in the link register. */
static bool owns_record(const struct td_unwind_frame *frame,
                        const struct td_unwind_process *process, uint64_t record, uint64_t caller,
                        bool always_has_one)
{
    const struct td_machine *machine = frame->machine;
    uint64_t sp = frame->registers[machine->sp], top = 0;
    if (td_frame_knows(frame, machine->lr) &&
        code_address(machine, process, frame->registers[machine->lr]) != caller)
        return false;
    if (!always_has_one)
        return !holds_code_address(frame, process, sp, record);
    /* Only a prologue or an epilogue is in doubt. The address is then on top of the stack, or right
     * under the pushed frame pointer. */
    if (td_frame_read(frame, sp, &top) && top == record)
        sp += machine->word_size;
    return !frame->interrupted ||
           !holds_code_address(frame, process, sp, MIN(record, sp + machine->word_size));
}

/* For code without tables, such as a JIT compiler's. A record is the caller's frame pointer, then
 * the return address. */
static enum td_step_outcome follow_frame_pointer(struct td_unwind_frame *frame,
                                                 const struct td_unwind_process *process,
                                                 bool always_has_one)
{
    const struct td_machine *machine = frame->machine;
    if (!td_frame_knows(frame, machine->fp))
        return TD_NO_RULE;
    uint64_t record = frame->registers[machine->fp], callers_record = 0, return_address = 0;
    if (record < frame->registers[machine->sp] || record % machine->word_size ||
        !td_frame_read(frame, record, &callers_record) ||
        !td_frame_read(frame, record + machine->word_size, &return_address))
        return TD_NO_RULE;
    uint64_t caller = code_address(machine, process, return_address);
    if (!caller || !owns_record(frame, process, record, caller, always_has_one))
        return TD_NO_RULE;

    frame->pc = caller;
    frame->interrupted = false;
    frame->known = 0;
    td_frame_set(frame, machine->fp, callers_record);
    td_frame_set(frame, machine->sp, record + 2ULL * machine->word_size);
    if (machine == &td_aarch64) /* a record can be anywhere in its frame, so that is only a bound */
        frame->known &= ~(1U << machine->sp);
    return TD_STEPPED;
}

/* Checks the caller that a step gave. Stacks grow down, and only a frame that has made no call can
 * be empty. A signal may have changed stacks. */
static enum td_step_outcome accept_caller(struct td_unwind_frame *caller,
                                          const struct td_unwind_process *process,
                                          uint64_t callee_sp, bool callee_interrupted)
{
    const struct td_machine *machine = caller->machine;
    uint64_t sp = caller->registers[machine->sp];
    bool has_moved = caller->interrupted ? sp != callee_sp : sp > callee_sp;
    caller->pc = code_address(machine, process, caller->pc);
    td_frame_set(caller, machine->pc, caller->pc);
    bool is_plausible =
        has_moved || (sp == callee_sp && callee_interrupted && !caller->interrupted);
    return caller->pc && is_plausible ? TD_STEPPED : TD_NO_CALLER;
}

/* `rule` stays NULL if there is none. A return address of zero is left to the caller. */
static enum td_step_outcome step(struct td_unwind_frame *frame,
                                 const struct td_unwind_process *process,
                                 const struct td_unwind_rule **rule)
{
    uint64_t sp = frame->registers[frame->machine->sp];
    bool interrupted = frame->interrupted;
    /* After a call that does not return, the return address is the next function's. */
    enum td_step_outcome outcome =
        process->rule_at(process->context, frame->pc - !interrupted, rule);
    if (outcome == TD_STEPPED)
        outcome = td_rule_apply(*rule, frame);
    if (outcome == TD_NO_RULE)
        outcome =
            follow_frame_pointer(frame, process, *rule && (*rule)->kind == TD_RULE_FRAME_POINTER);
    if (outcome != TD_STEPPED || !frame->pc)
        return outcome;
    return accept_caller(frame, process, sp, interrupted);
}

/* Many Arm tables are wrong about the stack pointer in prologues and epilogues. A return address
 * that was found on the stack confirms it. */
static bool confirms_sp(const struct td_unwind_rule *rule, bool interrupted)
{
    return !interrupted || !rule ||
           (rule->kind == TD_RULE_CFI ? rule->return_address.is_saved
                                      : rule->kind != TD_RULE_EXIDX);
}

enum td_step_outcome td_unwind_walk(struct td_unwind_frame leaf,
                                    const struct td_unwind_process *process, size_t max_depth,
                                    struct td_heap *heap, td_unwound_frames *out)
{
    struct td_unwind_frame *frame = &leaf;
    size_t certain = SIZE_MAX;
    bool sp_is_sure = false;
    for (size_t depth = 0; depth < max_depth; depth++) {
        bool interrupted = frame->interrupted;
        TD_VEC_PUSH(heap, out) = (struct td_unwound_frame){frame->pc, !interrupted};
        const struct td_unwind_rule *rule = NULL;
        enum td_step_outcome outcome = step(frame, process, &rule);
        if (outcome == TD_STEPPED && !frame->pc) /* musl and bionic end a stack with a zero */
            outcome = sp_is_sure ? TD_OUTERMOST : TD_NO_CALLER;
        sp_is_sure = confirms_sp(rule, interrupted);

        /* If a walk that began with an index entry goes astray, the leaf was likely in a prologue,
         * and what passed for its callers was left over from earlier calls. */
        if (interrupted && rule && rule->kind == TD_RULE_EXIDX)
            certain = MIN(certain, out->count);
        if (outcome == TD_NO_CALLER)
            out->count = MIN(out->count, certain);
        if (outcome != TD_STEPPED)
            return outcome;
        if (frame->interrupted) /* no call precedes the code that a signal handler returns to */
            out->items[out->count - 1].is_return_address = false;
    }
    return TD_TOO_DEEP;
}
