/* The state in which a thread leaves a CPU. Kernels agree on its letters but not on its bits, so
 * letters lead to the bits that the model reads. Safe on any thread. */
#ifndef TD_STATES_H
#define TD_STATES_H

#include "base/bytes.h"

enum {
    TD_STATE_IDLE_OR_KILLABLE = 0x80,
    TD_STATE_PREEMPTED = 0x100,
    TD_STATE_UNKNOWN = 1 << 20,
};

/* Of "S", "D|K" or "R+". */
int64_t td_state_of_letters(struct td_bytes letters);

/* What one kernel's bits of prev_state mean. */
struct td_state_letters {
    uint8_t by_bit[16];
    unsigned count; /* up to the last bit with a letter; 0 if the format gives none */
};

/* From the "print fmt" of sched_switch. */
struct td_state_letters td_state_letters_find(struct td_bytes print_format);

int64_t td_state_of_bits(const struct td_state_letters *letters, int64_t prev_state);

#endif
