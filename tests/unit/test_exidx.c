/* The forms of Arm's tables that the compiled test programs lack. Values are worked out by hand
 * from the "Exception Handling ABI for the Arm Architecture". */
#include "codec/symbols/unwind/exidx.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BYTES(text) td_bytes(text, sizeof(text) - 1)

enum {
    STACK = 0x8000,
    LINK = 0x77,
    WORDS = 512,
};

/* Word n of the stack holds 1000 + n. */
static enum td_step_outcome unwind(struct td_bytes instructions, struct td_unwind_frame *frame)
{
    uint32_t words[WORDS];
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = GUINT32_TO_LE(1000 + i);
    *frame = (struct td_unwind_frame){.machine = &td_arm,
                                      .stack_start = STACK,
                                      .stack = td_reader(td_bytes(words, sizeof words))};
    td_frame_set(frame, td_arm.sp, STACK);
    td_frame_set(frame, td_arm.lr, LINK);
    td_frame_set(frame, 7, STACK + 40);
    return td_exidx_apply(instructions, frame);
}

static void instructions_move_the_stack_pointer_and_pop(void **state)
{
    (void)state;
    const struct {
        struct td_bytes instructions;
        uint64_t pc, sp;
    } cases[] = {
        {BYTES("\xb0\xa8"), LINK, STACK},              /* nothing after "finish" */
        {BYTES("\x97\x41\x84\x08"), 1009, STACK + 40}, /* sp = r7 - 8; pop {r7, lr} */
        {BYTES("\xb1\x0a\xaa"), 1005, STACK + 24},     /* pop {r1, r3}; pop {r4-r6, lr} */
        {BYTES("\xb2\x81\x01"), LINK, STACK + 0x204 + 129 * 4},
        {BYTES("\xb3\x81\xb9"), LINK, STACK + 20 + 20},       /* FSTMFDX, twice two */
        {BYTES("\xc8\x00\xc9\x82\xd1"), LINK, STACK + 6 * 8}, /* VPUSH of one, three and two */
        {BYTES("\x88\x01"), 1001, STACK + 8},                 /* pop {r4, pc} */
        {BYTES("\xb1\x0f\x8f\xff"), 1015, 1013},              /* all, as after a signal */
    };
    struct td_unwind_frame frame;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_int_equal(unwind(cases[i].instructions, &frame), TD_STEPPED);
        assert_int_equal(frame.pc, cases[i].pc);
        assert_int_equal(frame.registers[td_arm.sp], cases[i].sp);
        assert_int_equal(frame.interrupted, i == G_N_ELEMENTS(cases) - 1);
    }
}

static void refusals_and_spare_codes_give_no_caller(void **state)
{
    (void)state;
    const struct td_bytes cases[] = {BYTES("\x80\x00"), BYTES("\x9d"), BYTES("\x96"), BYTES("\x84"),
                                     BYTES("\xb1\x10"), BYTES("\xb6"), BYTES("\xff")};
    struct td_unwind_frame frame;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_int_equal(unwind(cases[i], &frame), TD_NO_RULE);
}

static void entries_are_found_in_each_form(void **state)
{
    (void)state;
    const struct td_exidx exidx = {
        .index_vaddr = 0x1000,
        .index = td_reader(BYTES("\x00\xf1\xff\x7f\xb0\xb0\xa8\x80"    /* 0x100: in place */
                                 "\xf8\xf1\xff\x7f\xf4\x0f\x00\x00"    /* 0x200: at 0x2000 */
                                 "\xf0\xf2\xff\x7f\x01\x00\x00\x00")), /* 0x300: cannot */
        .table_vaddr = 0x2000,
        /* C++: the address of its personality routine, then a count of further words. */
        .table = td_reader(BYTES("\x44\x33\x00\x00\x03\x02\x01\x01\xb0\xa8\x05\x04")),
    };
    struct td_exidx_entry entry;
    assert_false(td_exidx_find(&exidx, 0xfe, &entry));
    assert_true(td_exidx_find(&exidx, 0x1fe, &entry));
    assert_true(td_bytes_is(td_bytes(entry.instructions, entry.size), "\xa8\xb0\xb0"));
    assert_true(td_exidx_find(&exidx, 0x200, &entry));
    assert_true(td_bytes_is(td_bytes(entry.instructions, entry.size), "\1\2\3\4\5\xa8\xb0"));
    assert_false(td_exidx_find(&exidx, 0x300, &entry));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_move_the_stack_pointer_and_pop),
        cmocka_unit_test(refusals_and_spare_codes_give_no_caller),
        cmocka_unit_test(entries_are_found_in_each_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
