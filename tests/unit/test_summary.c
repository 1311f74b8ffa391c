/* Summaries against SciPy 1.17.1 and NumPy, whose calls stand beside the values, and by hand. */
#include "gate/stats/summary.h"

#include "tests/unit/close.h"

#include <glib.h>

static void summaries_are_those_of_scipy(G_GNUC_UNUSED void **state)
{
    struct td_group x = GROUP(12.5, 9.1, 10.4, 15.8, 9.9, 11.2, 10.4, 30.0);
    struct td_group y = GROUP(3, 1, 4, 1, 5, 9, 2, 6);
    assert_close(td_mean_of(x), 13.662500000000001);     /* x.mean() */
    assert_close(td_variance_of(x), 47.879821428571425); /* x.var(ddof=1) */
    assert_close(td_squares_of(x), 335.15875);           /* x.var() * len(x) */
    assert_close(td_median_of(x), 10.8);                 /* numpy.median(x) */
    /* scipy.stats.median_abs_deviation(x) */
    assert_close(td_median_deviation_of(x), 1.2999999999999998);
    /* scipy.stats.pearsonr(x, y) */
    assert_close(td_correlation_of(x, y), 0.23709419685292768);
    /* d[1:] @ d[:-1] / (d @ d), where d = x - x.mean() */
    assert_close(td_autocorrelation_of(x), -0.09198299686342656);
}

static void a_median_leaves_the_values_in_their_order(G_GNUC_UNUSED void **state)
{
    struct td_group group = GROUP(9, -1, 4);
    assert_close(td_median_of(group), 4);
    assert_close(td_median_deviation_of(group), 5);
    assert_memory_equal(group.values, ((double[]){9, -1, 4}), 3 * sizeof(double));
}

static void sorting_puts_the_smallest_first(G_GNUC_UNUSED void **state)
{
    double values[] = {0.5, -2, 0.25, 0.5, -1e300};
    td_sort_values(values, G_N_ELEMENTS(values));
    assert_memory_equal(values, ((double[]){-1e300, -2, 0.25, 0.5, 0.5}), sizeof values);
}

static void equal_values_have_no_noise_at_all(G_GNUC_UNUSED void **state)
{
    struct td_group equal = GROUP(0.1, 0.1, 0.1); /* their sum over 3 is not 0.1 */
    assert_true(td_mean_of(equal) == equal.values[0]);
    assert_close(td_variance_of(equal), 0);
    assert_close(td_correlation_of(equal, GROUP(1, 2, 3)), NAN);
    assert_close(td_autocorrelation_of(equal), NAN);
}

static void a_large_level_does_not_drown_small_noise(G_GNUC_UNUSED void **state)
{
    assert_close(td_variance_of(GROUP(1e15 + 1, 1e15 + 2, 1e15 + 3)), 1);
}

static void too_few_values_give_nan(G_GNUC_UNUSED void **state)
{
    struct td_group none = {0};
    assert_close(td_mean_of(none), NAN);
    assert_close(td_median_of(none), NAN);
    assert_close(td_median_deviation_of(none), NAN);
    assert_close(td_variance_of(none), NAN);
    assert_close(td_variance_of(GROUP(7)), NAN);
    assert_close(td_autocorrelation_of(GROUP(7)), NAN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(summaries_are_those_of_scipy),
        cmocka_unit_test(a_median_leaves_the_values_in_their_order),
        cmocka_unit_test(sorting_puts_the_smallest_first),
        cmocka_unit_test(equal_values_have_no_noise_at_all),
        cmocka_unit_test(a_large_level_does_not_drown_small_noise),
        cmocka_unit_test(too_few_values_give_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
