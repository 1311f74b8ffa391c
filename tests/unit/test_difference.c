/* The test of a difference against SciPy 1.17.1; combining models and sharing alarms by hand. */
#include "gate/stats/difference.h"

#include "tests/unit/close.h"

#include <glib.h>

static void one_model_without_outliers_gets_students_test(G_GNUC_UNUSED void **state)
{
    struct td_group groups[] = {GROUP(9, 10, 11), GROUP(11, 13, 12, 14)};
    struct td_estimate estimate = td_estimate(&(struct td_sample){groups, 2, 0});
    struct td_difference difference = td_combine(&estimate, 1, 0);
    assert_close(difference.df, 5);
    /* scipy.stats.ttest_ind(candidate, baseline, alternative="greater").pvalue */
    assert_close(td_chance_above(&difference, difference.candidate - difference.baseline),
                 0.019766398319313393);
    /* Half the width of scipy.stats.ttest_ind(candidate, baseline).confidence_interval(0.95) */
    assert_close(td_amount_above(&difference, 0.025), 2.3230248158793056);
}

static struct td_estimate model_of(double baseline, double candidate, size_t runs, double variance)
{
    return (struct td_estimate){.baseline = baseline,
                                .candidate = candidate,
                                .baseline_runs = runs,
                                .candidate_runs = runs,
                                .run = {variance, 2 * ((double)runs - 1)}};
}

static void models_are_weighted_by_their_runs(G_GNUC_UNUSED void **state)
{
    /* The weights are 1 and 3, so the variances count (1/4)^2 / 1 and (3/4)^2 / 3 times. */
    struct td_estimate models[] = {model_of(10, 14, 2, 16), model_of(20, 20, 6, 32)};
    struct td_difference difference = td_combine(models, 2, 0);
    assert_close(difference.baseline, 17.5);
    assert_close(difference.candidate, 18.5);
    assert_close(difference.error, sqrt(1 + 6));
    assert_close(difference.df, 7 * 7 / (1 * 1 / 2.0 + 6 * 6 / 10.0));
}

static void a_model_with_one_run_a_side_borrows_the_noise_of_the_others(G_GNUC_UNUSED void **state)
{
    /* As four runs a side with the variance 8, but only three of them told it. */
    struct td_estimate models[] = {model_of(0, 0, 1, 0), model_of(0, 0, 3, 8)};
    struct td_difference difference = td_combine(models, 2, 0);
    assert_close(difference.error, 2);
    assert_close(difference.df, 4);
}

static void more_runs_shrink_the_noise_of_runs_but_not_that_of_builds(G_GNUC_UNUSED void **state)
{
    struct td_estimate model = model_of(0, 0, 2, 4);
    assert_close(td_combine(&model, 1, 6).error, 1);
    assert_close(td_combine(&model, 1, 6).df, 14);

    model.build = (struct td_variance){4, 4};
    assert_close(td_combine(&model, 1, 6).error, sqrt(1 + 2 * 4));
    assert_close(td_combine(&model, 1, 6).df, 9 * 9 / (1 / 14.0 + 8 * 8 / 4.0));
    /* Nor does a second model. */
    assert_close(td_combine((struct td_estimate[]){model, model}, 2, 6).error, sqrt(0.5 + 2 * 4));
}

static void unknown_noise_stays_unknown(G_GNUC_UNUSED void **state)
{
    struct td_estimate model = model_of(1, 2, 1, 0);
    struct td_difference difference = td_combine(&model, 1, 10);
    assert_close(difference.df, 0);
    assert_close(td_amount_above(&difference, 0.05), NAN);
}

static void without_noise_any_worsening_is_certain(G_GNUC_UNUSED void **state)
{
    struct td_estimate model = model_of(1, 2, 3, 0);
    struct td_difference difference = td_combine(&model, 1, 0);
    assert_close(difference.df, 4);
    assert_close(td_chance_above(&difference, 1e-9), 0);
    assert_close(td_chance_above(&difference, 0), 1);
    assert_close(td_amount_above(&difference, 0.05), 0);
}

static void noisy_tests_share_the_alarms_by_weight(G_GNUC_UNUSED void **state)
{
    struct td_alarm alarms[] = {{1, 0.5}, {0.5, 0.5}, {0.5, 0.5}};
    struct td_levels levels = td_share_alarms(alarms, 3, 0.04);
    assert_close(td_level_of(levels, 1), 0.02);
    assert_close(td_level_of(levels, 0.5), 0.01);
}

static void a_quiet_test_leaves_its_share_to_the_others(G_GNUC_UNUSED void **state)
{
    struct td_alarm alarms[] = {{1, 0.5}, {1, 0.001}};
    assert_close(td_level_of(td_share_alarms(alarms, 2, 0.04), 1), 0.039);
}

static void no_level_is_above_the_rate(G_GNUC_UNUSED void **state)
{
    assert_close(td_level_of(td_share_alarms(&(struct td_alarm){1, 0}, 1, 0.04), 1), 0.04);
    assert_close(td_level_of(td_share_alarms(NULL, 0, 0.04), 1), 0.04);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_model_without_outliers_gets_students_test),
        cmocka_unit_test(models_are_weighted_by_their_runs),
        cmocka_unit_test(a_model_with_one_run_a_side_borrows_the_noise_of_the_others),
        cmocka_unit_test(more_runs_shrink_the_noise_of_runs_but_not_that_of_builds),
        cmocka_unit_test(unknown_noise_stays_unknown),
        cmocka_unit_test(without_noise_any_worsening_is_certain),
        cmocka_unit_test(noisy_tests_share_the_alarms_by_weight),
        cmocka_unit_test(a_quiet_test_leaves_its_share_to_the_others),
        cmocka_unit_test(no_level_is_above_the_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
