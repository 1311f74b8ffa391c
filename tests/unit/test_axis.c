/* Which of a plot's runs are on its axis. */
#include "gate/report/axis.h"

#include "tests/unit/close.h"

#include <glib.h>

static void assert_axis(struct td_group baseline, struct td_group candidate, double low,
                        double high)
{
    struct td_axis axis = td_axis_of((struct td_group[]){baseline, candidate});
    assert_close(axis.low, low);
    assert_close(axis.high, high);
}

static void far_runs_are_left_off_at_either_end(G_GNUC_UNUSED void **state)
{
    assert_axis(GROUP(99, 100, 101), GROUP(110, 900, 111), 99, 111);
    assert_axis(GROUP(99, 100, 101, 102, 3), GROUP(100, 101, 99, 98, 900), 98, 102);
}

static void a_change_however_large_is_no_outlier(G_GNUC_UNUSED void **state)
{
    assert_axis(GROUP(99, 100, 101, 100, 100, 99, 101, 102), GROUP(9000), 99, 9000);
    assert_axis(GROUP(99, 100, 101), GROUP(9000, 9001, 9050), 99, 9050);
}

static void two_peaks_both_stay(G_GNUC_UNUSED void **state)
{
    assert_axis(GROUP(100, 101, 102, 200, 201), GROUP(100, 101, 102, 201, 202), 100, 202);
}

static void equal_runs_leave_nothing_to_flatten(G_GNUC_UNUSED void **state)
{
    assert_axis(GROUP(0, 0, 0), GROUP(0, 0, 7), 0, 7);
    assert_axis(GROUP(5), GROUP(5), 5, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(far_runs_are_left_off_at_either_end),
        cmocka_unit_test(a_change_however_large_is_no_outlier),
        cmocka_unit_test(two_peaks_both_stay),
        cmocka_unit_test(equal_runs_leave_nothing_to_flatten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
