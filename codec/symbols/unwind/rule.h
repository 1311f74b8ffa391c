/* How to get from a frame at one address to its caller.
 *
 * A rule borrows from the tables that it was read from, and never changes. Safe on any thread. */
#ifndef TD_UNWIND_RULE_H
#define TD_UNWIND_RULE_H

#include "codec/symbols/unwind/expression.h"

enum td_rule_kind {
    TD_RULE_NONE,
    TD_RULE_OUTERMOST,
    TD_RULE_NO_FRAME,      /* the return address is still where the call put it */
    TD_RULE_FRAME_POINTER, /* there are no tables, but every function is known to keep one */
    TD_RULE_CFI,
    TD_RULE_EXIDX,
};

/* A value, or the address at which one was saved. The CFA is the canonical frame address. */
struct td_rule_value {
    enum {
        TD_FROM_CFA,
        TD_FROM_REGISTER,
        TD_FROM_EXPRESSION
    } base;
    bool is_saved;
    uint8_t target;  /* the caller's register that gets it */
    uint16_t number; /* of the base register, or of operations */
    union {
        uint64_t offset;
        const Dwarf_Op *ops;
    };
};

struct td_unwind_rule {
    enum td_rule_kind kind;
    bool is_signal_frame;
    struct td_bytes instructions; /* of TD_RULE_EXIDX */
    struct td_rule_value cfa, return_address;
    size_t count;
    struct td_rule_value registers[TD_MAX_REGISTERS]; /* a stored rule has only `count` of them */
};

/* Fills `out`, which starts zeroed, from libdw's row; its expressions last as long as the table. */
void td_rule_from_cfi(Dwarf_Frame *row, const struct td_machine *machine,
                      struct td_unwind_rule *out);

/* Turns `frame` into its caller, whose `pc` is as it was saved: signed, or marked as Thumb code.
 * Frame pointers are left to walk.h, which can check them. */
enum td_step_outcome td_rule_apply(const struct td_unwind_rule *rule,
                                   struct td_unwind_frame *frame);

#endif
