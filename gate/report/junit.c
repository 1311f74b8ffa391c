/* A test for each gated metric, after one for the whole gate, which can fail with none of them. */
#include "gate/report/anchors.h"
#include "gate/report/formats.h"
#include "gate/report/links.h"

struct test {
    const char *group, *name, *verdict;
    bool fails;
    const char *message, *details;
};

static void write_test(FILE *out, const struct test *test)
{
    g_autofree char *start = g_markup_printf_escaped("    <testcase classname=\"%s\" name=\"%s\">",
                                                     test->group, test->name);
    g_autofree char *content =
        test->fails ? g_markup_printf_escaped("<failure type=\"%s\" message=\"%s\">%s</failure>",
                                              test->verdict, test->message, test->details)
                    : g_markup_printf_escaped("<system-out>%s</system-out>", test->details);
    fprintf(out, "%s%s</testcase>\n", start, content);
}

static const char *say_links(GPtrArray *pool, const struct td_gate_result *result,
                             const struct td_metric_result *metric)
{
    const char *page =
        td_row_address(pool, result, metric->scenario, td_metric_anchor(pool, metric));
    const char *history = td_history_address(pool, result, metric);
    return td_say(pool, "%s%s", page ? td_say(pool, "\nVerdict: %s", page) : "",
                  history ? td_say(pool, "\nHistory: %s", history) : "");
}

static void write_metric(FILE *out, const struct td_gate_result *result,
                         const struct td_metric_result *metric)
{
    g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
    const char *verdict = td_verdict_name(metric->verdict);
    const char *scenario = td_say_escaped(pool, metric->scenario);
    const char *finding =
        td_unquoted(pool, td_say(pool, "%s: %s: %s", verdict, td_say_subject(pool, metric),
                                 td_say_finding(pool, metric)));
    const char *links = td_metric_fails(metric) ? say_links(pool, result, metric) : "";
    struct test test = {.group = td_say(pool, "tracedock.%s", *scenario ? scenario : "metrics"),
                        .name = td_say_escaped(pool, metric->name),
                        .verdict = verdict,
                        .fails = td_metric_fails(metric),
                        .message = finding,
                        .details = td_say(pool, "%s%s", finding, links)};
    write_test(out, &test);
}

void td_write_junit(FILE *out, const struct td_gate_result *result)
{
    bool fails = !td_verdict_is_green(result->verdict);
    guint failures = fails ? 1 : 0;
    g_autoptr(GPtrArray) gated = g_ptr_array_new();
    for (guint i = 0; i < result->metrics->len; i++) {
        struct td_metric_result *metric = result->metrics->pdata[i];
        if (td_metric_fails(metric))
            failures++;
        if (metric->is_gated)
            g_ptr_array_add(gated, metric);
    }
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"tracedock gate\" tests=\"%u\" failures=\"%u\" errors=\"0\">\n",
            gated->len + 1, failures);
    g_autofree char *text = td_report_text(result);
    g_autofree char *title = g_strndup(text, strcspn(text, "\n"));
    struct test whole_gate = {.group = "tracedock",
                              .name = "gate",
                              .verdict = td_verdict_name(result->verdict),
                              .fails = fails,
                              .message = title,
                              .details = text};
    write_test(out, &whole_gate);
    for (guint i = 0; i < gated->len; i++)
        write_metric(out, result, gated->pdata[i]);
    fputs("  </testsuite>\n</testsuites>\n", out);
}
