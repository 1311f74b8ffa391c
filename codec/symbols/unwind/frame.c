#include "codec/symbols/unwind/frame.h"

#include <elf.h>

#define RANGE(first, last) ((2U << (last)) - (1U << (first)))

const struct td_machine td_x86_64 = {
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .register_count = 17,
    .sp = 7,
    .fp = 6,
    .lr = TD_NO_REGISTER,
    .pc = 16,
    .preserved = 1U << 3 | 1U << 6 | RANGE(12, 15), /* rbx, rbp and r12 to r15 */
};

const struct td_machine td_aarch64 = {
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .register_count = 32,
    .sp = 31,
    .fp = 29,
    .lr = 30,
    .pc = TD_NO_REGISTER,
    .preserved = RANGE(19, 29),
};

const struct td_machine td_arm = {
    .elf_machine = EM_ARM,
    .word_size = 4,
    .register_count = 16,
    .sp = 13,
    .fp = TD_NO_REGISTER, /* compilers and instruction sets disagree on it, and on the record */
    .lr = 14,
    .pc = 15,
    .preserved = RANGE(4, 11),
};
