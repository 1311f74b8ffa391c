#include "gate/report/lead.h"

#include "gate/report/anchors.h"
#include "gate/report/causes.h"
#include "gate/report/passages.h"

enum {
    LEAD_METRICS = 3,
    NAMED_BUILDS = 3,
};

static const char *say_builds(GPtrArray *pool, const GPtrArray *builds, enum td_role side)
{
    if (builds->len == 0)
        return td_say(pool, "a %s with no usable run", td_side_name(side));
    if (builds->len > NAMED_BUILDS)
        return td_say_count(pool, builds->len, "build");
    const char *names = builds->len > 1 ? "builds" : "build";
    for (guint i = 0; i < builds->len; i++)
        names =
            td_say(pool, "%s%s %s", names, i > 0 ? "," : "", td_say_quoted(pool, builds->pdata[i]));
    return names;
}

static void add_titles(struct td_outline *outline, const struct td_gate_result *result,
                       const struct td_groups *groups)
{
    GPtrArray *pool = outline->pool;
    const char *verdict = td_verdict_name(result->verdict);
    outline->title =
        td_say(pool, "%c%s: %s against %s", g_ascii_toupper(*verdict), verdict + 1,
               say_builds(pool, result->candidate.builds, TD_ROLE_CANDIDATE),
               result->only_budgets ? "its budgets"
                                    : say_builds(pool, result->baseline.builds, TD_ROLE_BASELINE));
    guint gated = groups->failed->len + groups->accepted->len + groups->passed->len;
    const char *against = result->only_budgets
                              ? ""
                              : td_say(pool, " against %zu, with %zu of history",
                                       result->baseline.runs, result->history.runs);
    outline->subtitle =
        td_say(pool, "%u of %s failed. %s%s; %u left out.", groups->failed->len,
               td_say_count(pool, gated, "gated metric"),
               td_say_count(pool, result->candidate.runs, "run"), against, result->left_out->len);
}

/* A line for each of the first few, which begins with `prefix` or else the verdict. */
static void say_findings(GPtrArray *pool, const GPtrArray *metrics, const char *prefix,
                         GPtrArray *lines)
{
    for (guint i = 0; i < MIN(metrics->len, LEAD_METRICS); i++) {
        const struct td_metric_result *metric = td_metric_at(metrics, i);
        const char *subject =
            td_say_link_to(pool, td_metric_anchor(pool, metric), td_say_subject(pool, metric));
        td_add_item(lines,
                    td_say(pool, "%s: %s: %s", prefix ? prefix : td_verdict_name(metric->verdict),
                           subject, td_say_finding(pool, metric)));
    }
}

static void say_let_through(struct td_outline *outline, const GPtrArray *passed, GPtrArray *lines)
{
    GPtrArray *pool = outline->pool;
    g_autoptr(GPtrArray) worse = g_ptr_array_new();
    for (guint i = 0; i < passed->len; i++)
        if (td_metric_at(passed, i)->let_through_by)
            td_add_item(worse, passed->pdata[i]);
    for (guint i = 0; i < MIN(worse->len, LEAD_METRICS); i++)
        g_hash_table_add(outline->featured, worse->pdata[i]);
    say_findings(pool, worse, "Worse, but allowed", lines);
    if (worse->len > LEAD_METRICS)
        td_add_item(lines, td_say(pool, "Also worse, but allowed: %s",
                                  td_say_count(pool, worse->len - LEAD_METRICS, "metric")));
}

static void add_findings(struct td_outline *outline, const struct td_gate_result *result,
                         const struct td_groups *groups)
{
    GPtrArray *pool = outline->pool, *failed = groups->failed;
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    td_say_leads(pool, result->explanations, failed, lines);
    say_findings(pool, failed, NULL, lines);
    if (failed->len > LEAD_METRICS)
        td_add_item(lines, td_say(pool, "Also: %s", td_say_tally(pool, failed, LEAD_METRICS)));
    if (groups->accepted->len > 0)
        td_add_item(lines, td_say(pool, "Accepted as intended: %s",
                                  td_say_count(pool, groups->accepted->len, "metric")));
    bool is_green = td_verdict_is_green(result->verdict);
    if (is_green)
        say_let_through(outline, groups->passed, lines);
    td_say_sensitivity(pool, groups->passed, is_green, lines);
    if (lines->len > 0)
        g_ptr_array_extend(
            td_outline_add_passage(outline, (struct td_passage){.kind = TD_PASSAGE_LEAD}), lines,
            NULL, NULL);
}

static void add_reruns(struct td_outline *outline, const GArray *reruns)
{
    if (!reruns || reruns->len == 0)
        return;
    GPtrArray *pool = outline->pool, *lines = td_outline_add_list(outline);
    for (guint i = 0; i < reruns->len; i++) {
        const struct td_rerun *rerun = &g_array_index(reruns, struct td_rerun, i);
        td_add_item(lines, td_say(pool, "To decide, add %s a side%s%s",
                                  td_say_count(pool, rerun->more_runs, "more run"),
                                  td_say_after(pool, " in ", rerun->scenario),
                                  td_say_after(pool, " on ", rerun->model)));
    }
}

static void add_warnings(struct td_outline *outline, const GPtrArray *warnings)
{
    if (warnings->len == 0)
        return;
    GPtrArray *pool = outline->pool, *lines = td_outline_add_list(outline);
    for (guint i = 0; i < warnings->len; i++)
        td_add_item(lines, td_say(pool, "Warning: %s", td_say_quoted(pool, warnings->pdata[i])));
}

void td_outline_add_lead(struct td_outline *outline, const struct td_gate_result *result,
                         const struct td_groups *groups)
{
    add_titles(outline, result, groups);
    add_findings(outline, result, groups);
    add_reruns(outline, result->reruns);
    add_warnings(outline, result->warnings);
}
