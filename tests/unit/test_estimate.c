/* Levels, noise and peaks of samples that are small enough to work out by hand. */
#include "gate/stats/estimate.h"
#include "gate/stats/peaks.h"

#include "tests/unit/close.h"

#include <glib.h>

/* A sample of the given groups: the baseline, the candidate, then history. */
#define SAMPLE(step, ...)                                                                    \
    (&(struct td_sample){(struct td_group[]){__VA_ARGS__},                                   \
                         sizeof((struct td_group[]){__VA_ARGS__}) / sizeof(struct td_group), \
                         step})

static void variances_pool_by_their_degrees_of_freedom(G_GNUC_UNUSED void **state)
{
    struct td_variance pooled = {0};
    td_variance_pool(&pooled, (struct td_variance){0});
    td_variance_pool(&pooled, (struct td_variance){2, 3});
    td_variance_pool(&pooled, (struct td_variance){10, 1});
    assert_close(pooled.value, (2 * 3 + 10 * 1) / 4.0);
    assert_close(pooled.df, 4);
}

static void without_outliers_the_levels_are_means(G_GNUC_UNUSED void **state)
{
    struct td_estimate estimate = td_estimate(SAMPLE(0, GROUP(9, 10, 12), GROUP(19, 21)));
    assert_close(estimate.baseline, 31 / 3.0);
    assert_close(estimate.candidate, 20);
    assert_int_equal(estimate.baseline_runs, 3);
    assert_int_equal(estimate.candidate_runs, 2);
    assert_close(estimate.run.value, (14 / 3.0 + 2) / 3);
    assert_close(estimate.run.df, 3);
    assert_close(estimate.build.df, 0);
}

static void a_stalled_run_pulls_no_further_than_the_clip_distance(G_GNUC_UNUSED void **state)
{
    /* The distances from the medians sum to 40, so the clip distance is 2 * 40 / 10 = 8. Four runs
     * balance that pull at 2 above them. */
    struct td_estimate estimate =
        td_estimate(SAMPLE(0, GROUP(10, 10, 10, 10, 10), GROUP(10, 10, 50, 10, 10)));
    assert_close(estimate.baseline, 10);
    assert_close(estimate.candidate, 12);
    assert_close(estimate.run.value, (4 * 2 * 2 + 8 * 8) / 8.0 / (0.9 * 0.9));
    assert_false(estimate.two_peaked);
}

static void one_run_a_side_leaves_the_noise_unknown(G_GNUC_UNUSED void **state)
{
    struct td_estimate estimate = td_estimate(SAMPLE(1, GROUP(3), GROUP(5)));
    assert_close(estimate.candidate - estimate.baseline, 2);
    assert_close(estimate.run.value, 0);
    assert_close(estimate.run.df, 0);
}

static void equal_counts_have_the_noise_of_rounding(G_GNUC_UNUSED void **state)
{
    assert_close(td_estimate(SAMPLE(1, GROUP(3, 3), GROUP(4, 4))).run.value, 1 / 12.0);
    assert_close(td_estimate(SAMPLE(0, GROUP(3, 3), GROUP(4, 4))).run.value, 0);
}

static void history_adds_to_the_noise_of_runs_at_a_discount(G_GNUC_UNUSED void **state)
{
    struct td_estimate estimate =
        td_estimate(SAMPLE(0, GROUP(9, 11), GROUP(9, 11), GROUP(8, 12), GROUP(8, 12)));
    double history_df = 2 * 30 / 32.0;
    assert_close(estimate.run.df, 2 + history_df);
    assert_close(estimate.run.value, (2 * 2 + 8 * history_df) / (2 + history_df));
}

static void
builds_that_scatter_beyond_their_runs_have_noise_of_their_own(G_GNUC_UNUSED void **state)
{
    /* Up to the baseline the steps are 10, -10, 10 and -10. Runs have the variance 2, which
     * explains 1 of a build's. */
    struct td_group low = GROUP(9, 11), high = GROUP(19, 21);
    struct td_estimate estimate = td_estimate(SAMPLE(0, low, low, low, high, low, high));
    double variance = 400 / (2 * (4 - 1 / 4.0));
    assert_close(estimate.build.value, variance - 1);
    assert_close(estimate.build.df, 4 * 0.4 + 20 / variance);

    /* Three builds are too few to tell, and neither a reverted change nor a trend is noise. */
    assert_close(td_estimate(SAMPLE(0, low, low, high, low, high)).build.df, 0);
    assert_close(td_estimate(SAMPLE(0, low, low, low, low, high, high)).build.df, 0);
    assert_close(
        td_estimate(SAMPLE(0, high, high, GROUP(60), GROUP(50), GROUP(40), GROUP(30))).build.df, 0);
}

static void two_peaks_are_not_clipped(G_GNUC_UNUSED void **state)
{
    struct td_group mixed = GROUP(10, 20, 10, 10, 10);
    struct td_estimate estimate = td_estimate(SAMPLE(0, mixed, mixed));
    assert_true(estimate.two_peaked);
    assert_close(estimate.baseline, 12);
}

static void peaks_must_mix_within_builds(G_GNUC_UNUSED void **state)
{
    struct td_group low = GROUP(10, 10, 10, 10), high = GROUP(20, 20, 20, 20);
    assert_false(td_is_two_peaked(SAMPLE(0, low, low)));
    assert_false(td_is_two_peaked(SAMPLE(0, low, high)));
    assert_false(td_is_two_peaked(SAMPLE(0, low, GROUP(20, 20, 20, 10))));
    assert_true(td_is_two_peaked(SAMPLE(0, low, GROUP(20, 20, 10, 10))));
    /* A far larger change between the builds does not hide them. */
    assert_true(td_is_two_peaked(SAMPLE(0, low, GROUP(920, 920, 910, 910))));
}

static void neighbouring_counts_are_one_peak(G_GNUC_UNUSED void **state)
{
    assert_false(td_is_two_peaked(SAMPLE(1, GROUP(3, 4, 3, 4), GROUP(3, 4, 3, 4))));
    assert_true(td_is_two_peaked(SAMPLE(1, GROUP(3, 5, 3, 5), GROUP(3, 5, 3, 5))));
}

static void four_values_must_be_43_deviations_apart(G_GNUC_UNUSED void **state)
{
    /* Each peak has the deviation sqrt(2), and 42.9 of those are 60.7. */
    assert_false(td_is_two_peaked(SAMPLE(0, GROUP(0, 60), GROUP(2, 62))));
    assert_true(td_is_two_peaked(SAMPLE(0, GROUP(0, 61), GROUP(2, 63))));
}

/* By Box and Muller's method. */
static double normal_noise(GRand *random)
{
    double radius = sqrt(-2 * log(1 - g_rand_double(random)));
    return radius * cos(2 * G_PI * g_rand_double(random));
}

static void normal_noise_seldom_has_two_peaks(G_GNUC_UNUSED void **state)
{
    enum {
        SAMPLES = 20000,
        MOST_RUNS = 20
    };
    const struct {
        size_t runs;
        double most_share;
    } cases[] = {{4, 0.002}, {5, 0.001}, {10, 0.001}, {MOST_RUNS, 0.001}};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int found = 0;
        for (int sample = 0; sample < SAMPLES; sample++) {
            double values[MOST_RUNS];
            for (size_t run = 0; run < cases[i].runs; run++)
                values[run] = normal_noise(random);
            /* The candidate is far away, so only the baseline can have peaks. */
            struct td_group baseline = {values, cases[i].runs};
            found += td_is_two_peaked(SAMPLE(0, baseline, GROUP(1e6)));
        }
        assert_true(found <= cases[i].most_share * SAMPLES);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variances_pool_by_their_degrees_of_freedom),
        cmocka_unit_test(without_outliers_the_levels_are_means),
        cmocka_unit_test(a_stalled_run_pulls_no_further_than_the_clip_distance),
        cmocka_unit_test(one_run_a_side_leaves_the_noise_unknown),
        cmocka_unit_test(equal_counts_have_the_noise_of_rounding),
        cmocka_unit_test(history_adds_to_the_noise_of_runs_at_a_discount),
        cmocka_unit_test(builds_that_scatter_beyond_their_runs_have_noise_of_their_own),
        cmocka_unit_test(two_peaks_are_not_clipped),
        cmocka_unit_test(peaks_must_mix_within_builds),
        cmocka_unit_test(neighbouring_counts_are_one_peak),
        cmocka_unit_test(four_values_must_be_43_deviations_apart),
        cmocka_unit_test(normal_noise_seldom_has_two_peaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
