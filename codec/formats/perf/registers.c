/* perf numbers registers as the kernel's asm/perf_regs.h does. */
#include "codec/formats/perf/registers.h"

#include <glib.h>

enum {
    ABI_32 = 1,
    ABI_64 = 2,
    X86_IP = 8,
    ARM_PC = 15,
    AARCH64_PC = 32, /* also for a 32-bit process under a 64-bit kernel */
};

/* The registers that `perf record --call-graph dwarf` asks for. */
#define ALL_OF_X86_64 0xff0fffULL
#define ALL_OF_ARM 0xffffULL
#define ALL_OF_AARCH64 0x1ffffffffULL

/* The header names the kernel's machine, and the sample the process's width. A pipe or a killed
 * recorder may leave no header; the choice of registers then tells. */
static const struct td_machine *machine_of(const struct td_perf_header *header,
                                           const struct td_perf_sample *sample)
{
    struct td_reader feature = header->features[TD_PERF_ARCH];
    struct td_bytes name = td_perf_read_text(&feature);
    uint64_t sampled = sample->event->user_registers;
    if (name.size ? td_bytes_starts(name, "arm") || td_bytes_starts(name, "aarch64")
                  : sampled == ALL_OF_ARM || sampled == ALL_OF_AARCH64)
        return sample->register_abi == ABI_32 ? &td_arm : &td_aarch64;
    bool is_x86 = name.size ? td_bytes_is(name, "x86_64") : sampled == ALL_OF_X86_64;
    return is_x86 && sample->register_abi == ABI_64 ? &td_x86_64 : NULL;
}

static unsigned dwarf_number(const struct td_machine *machine, unsigned number)
{
    static const uint8_t x86_first[] = {0, 3, 2, 1, 4, 5, 6, 7}; /* ax bx cx dx si di bp sp */
    if (machine != &td_x86_64)
        return number < machine->register_count ? number : TD_NO_REGISTER;
    if (number < G_N_ELEMENTS(x86_first))
        return x86_first[number];
    return number >= 16 && number < 24 ? number - 8 : TD_NO_REGISTER; /* r8 to r15 */
}

static unsigned pc_number(const struct td_machine *machine, uint64_t sampled)
{
    if (machine == &td_x86_64)
        return X86_IP;
    return machine == &td_arm && !(sampled >> AARCH64_PC & 1) ? ARM_PC : AARCH64_PC;
}

bool td_perf_leaf_frame(const struct td_perf_header *header, const struct td_perf_sample *sample,
                        struct td_unwind_frame *out)
{
    const struct td_machine *machine = machine_of(header, sample);
    if (!machine)
        return false;
    *out = (struct td_unwind_frame){
        .machine = machine, .interrupted = true, .stack = sample->user_stack};
    uint64_t sampled = sample->event->user_registers;
    unsigned pc = pc_number(machine, sampled);
    struct td_reader values = sample->registers;
    for (unsigned number = 0; number <= AARCH64_PC; number++) {
        if (!(sampled >> number & 1))
            continue;
        uint64_t value = td_read_u64(&values);
        td_frame_set(out, dwarf_number(machine, number), value);
        if (number == pc)
            out->pc = td_frame_word(out, value);
    }
    td_frame_set(out, machine->pc, out->pc);
    out->stack_start = out->registers[machine->sp];
    return sampled >> pc & 1 && td_frame_knows(out, machine->sp);
}
