/* What the end-to-end tests could only reach by waiting: a stall, and the buckets' edges. */
#include "worker/monitor/stats.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void health_fails_after_30_seconds_without_a_turn(G_GNUC_UNUSED void **state)
{
    struct td_figures figures = {.last_turn = 100 * G_TIME_SPAN_SECOND};
    assert_null(td_why_unhealthy(&figures, 129 * G_TIME_SPAN_SECOND));
    assert_string_equal(td_why_unhealthy(&figures, 131 * G_TIME_SPAN_SECOND), "stalled");

    struct td_stats *stats = td_stats_new(120000);
    g_usleep(10);
    int64_t before = g_get_monotonic_time();
    td_stats_turn(stats);
    assert_true(td_stats_read(stats).last_turn >= before);
    td_stats_free(stats);
}

static const char *readiness(struct td_stats *stats)
{
    struct td_figures figures = td_stats_read(stats);
    const char *reason = td_why_unready(&figures);
    return reason ? reason : "ready";
}

static void an_outage_costs_readiness_and_a_bad_trace_does_not(G_GNUC_UNUSED void **state)
{
    struct td_stats *stats = td_stats_new(120000);
    td_stats_dependency(stats, TD_NEEDS_DATABASE, true);
    td_stats_dependency(stats, TD_NEEDS_KAFKA, true);
    assert_string_equal(readiness(stats), "starting");
    td_stats_phase(stats, TD_WORKING);
    td_stats_retry(stats, TD_E_WORKER_CRASHED);
    assert_string_equal(readiness(stats), "ready");
    td_stats_retry(stats, TD_E_UPLOAD_BUSY);
    assert_string_equal(readiness(stats), "ready");
    td_stats_retry(stats, TD_E_SYSTEM);
    assert_string_equal(readiness(stats), "system_error");
    td_stats_step_worked(stats);
    assert_string_equal(readiness(stats), "ready");
    td_stats_dependency(stats, TD_NEEDS_KAFKA, false);
    assert_string_equal(readiness(stats), "kafka_unavailable");
    td_stats_free(stats);
}

static void a_bucket_holds_what_is_at_most_its_bound(G_GNUC_UNUSED void **state)
{
    struct td_stats *stats = td_stats_new(120000);
    g_autoptr(cJSON) json = cJSON_Parse("{\"timings\": {\"decode_ms\": 10}}");
    td_stats_load(stats, &(struct td_outcome){.status = TD_LOADED, .json = json}, 0);
    struct td_histogram decode = td_stats_read(stats).stages[TD_STAGE_DECODE];
    for (int i = 0; i < TD_BUCKET_COUNT; i++)
        assert_int_equal(decode.at_most[i], i > 0); /* 5 ms, 10 ms, ... */
    assert_float_equal(decode.seconds, 0.01, 1e-6);
    td_stats_free(stats);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(health_fails_after_30_seconds_without_a_turn),
        cmocka_unit_test(an_outage_costs_readiness_and_a_bad_trace_does_not),
        cmocka_unit_test(a_bucket_holds_what_is_at_most_its_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
