/* Student's distribution against SciPy 1.17.1, and at the ends of its range. */
#include "gate/stats/student.h"

#include "tests/unit/close.h"

#include <glib.h>

static void tails_are_those_of_scipy(G_GNUC_UNUSED void **state)
{
    /* scipy.stats.t.sf(t, df) */
    const struct {
        double t, df, chance;
    } cases[] = {
        {1, 1, 0.25000000000000006},        {2, 0.5, 0.22275744509156564},
        {2, 0.97, 0.15055274740243518},     {-1.5, 2, 0.8638034375544994},
        {2.5, 3.7, 0.03591101145591339},    {3, 8, 0.008535840616891326},
        {40, 8, 8.392859439572896e-11},     {10000000000.0, 2.5, 7.193397190831722e-26},
        {14, 30.5, 4.0302568328592215e-15}, {0.01, 100, 0.49602060511721424},
        {6, 32776, 9.969223324145009e-10},  {2, 1000000000000000.0, 0.022750131948179354},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_close(td_student_tail(cases[i].t, cases[i].df), cases[i].chance);
}

static void critical_values_are_those_of_scipy(G_GNUC_UNUSED void **state)
{
    /* scipy.stats.t.isf(chance, df) */
    const struct {
        double chance, df, t;
    } cases[] = {
        {0.2, 0.5, 2.5127179536659185},    {0.01, 0.97, 35.21770410942695},
        {1e-15, 1, 318309886183790.7},     {0.04, 2, 3.3197640478403483},
        {1e-12, 2.5, 55306.17407651582},   {0.2, 4, 0.9409645772351811},
        {0.025, 8, 2.3060041352041662},    {1e-06, 11.3, 8.866692413621852},
        {0.999999, 6, -17.83031450056863}, {0.49, 30.5, 0.02527533047470637},
        {1e-09, 32776, 5.99949891463276},  {0.025, 1000000000000000.0, 1.9599639845400567},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_close(td_student_critical_value(cases[i].chance, cases[i].df), cases[i].t);
}

static void endless_degrees_of_freedom_give_the_normal_distribution(G_GNUC_UNUSED void **state)
{
    /* scipy.stats.norm.sf(2) and scipy.stats.norm.isf(0.025) */
    assert_close(td_student_tail(2, INFINITY), 0.022750131948179195);
    assert_close(td_student_critical_value(0.025, INFINITY), 1.9599639845400545);
}

static void the_ends_of_the_range_give_their_limits(G_GNUC_UNUSED void **state)
{
    const double dfs[] = {0.5, 1, 2, 2.5, 6, 30.5, 1e300};
    for (size_t i = 0; i < G_N_ELEMENTS(dfs); i++) {
        assert_close(td_student_tail(INFINITY, dfs[i]), 0);
        assert_close(td_student_tail(-INFINITY, dfs[i]), 1);
        assert_close(td_student_tail(-1e300, dfs[i]), 1);
        assert_close(td_student_tail(0, dfs[i]), 0.5);
        assert_close(td_student_critical_value(0, dfs[i]), INFINITY);
        assert_close(td_student_critical_value(1, dfs[i]), -INFINITY);
        assert_close(td_student_critical_value(0.5, dfs[i]), 0);
        /* Even normal noise needs 37 deviations. A negative value would make anything significant.
         */
        assert_true(td_student_critical_value(1e-300, dfs[i]) > 37);
    }
    assert_true(td_student_critical_value(0.01, 1e-3) > 1e100);
}

static void arguments_out_of_range_give_nan_and_no_exception(G_GNUC_UNUSED void **state)
{
    const double dfs[] = {0, -1, -INFINITY, NAN};
    for (size_t i = 0; i < G_N_ELEMENTS(dfs); i++) {
        assert_close(td_student_tail(1, dfs[i]), NAN);
        assert_close(td_student_critical_value(0.1, dfs[i]), NAN);
    }
    assert_close(td_student_tail(NAN, 5), NAN);
    const double chances[] = {-0.1, 1.1, INFINITY, NAN};
    for (size_t i = 0; i < G_N_ELEMENTS(chances); i++)
        assert_close(td_student_critical_value(chances[i], 5), NAN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tails_are_those_of_scipy),
        cmocka_unit_test(critical_values_are_those_of_scipy),
        cmocka_unit_test(endless_degrees_of_freedom_give_the_normal_distribution),
        cmocka_unit_test(the_ends_of_the_range_give_their_limits),
        cmocka_unit_test(arguments_out_of_range_give_nan_and_no_exception),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
