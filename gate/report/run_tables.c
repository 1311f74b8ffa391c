#include "gate/report/anchors.h"
#include "gate/report/links.h"
#include "gate/report/passages.h"
#include "gate/report/tables.h"
#include "gate/result/runs.h"

#include <inttypes.h>

void td_outline_add_left_out(struct td_outline *outline, const GPtrArray *runs)
{
    if (runs->len == 0)
        return;
    GPtrArray *pool = outline->pool;
    td_outline_add_heading(outline, "Runs left out");
    bool has_links = outline->result->links_root != NULL;
    GPtrArray *cells =
        td_outline_add_table(outline, TD_ROW("Run", "Reason", "Build", "Scenario", "Model",
                                             "Device", has_links ? "Trace" : NULL));
    for (guint i = 0; i < runs->len; i++) {
        const struct td_listed_run *listed = runs->pdata[i];
        const struct td_run *run = &listed->run;
        td_add_cells(cells,
                     TD_ROW(td_say(pool, "%" PRId64, run->id),
                            td_say_quoted(pool, run->left_out_reason),
                            td_say_quoted(pool, run->build), td_say_quoted(pool, run->scenario),
                            td_say_quoted(pool, run->model), td_say_quoted(pool, run->device)));
        if (has_links)
            td_add_item(cells, td_say_traces(pool, outline->result, listed->trace_ids));
    }
}

static void add_baseline(GPtrArray *pool, GPtrArray *cells, const struct td_baseline_choice *choice)
{
    const char *builds = choice->builds->len > 0 ? "" : "none";
    for (guint i = 0; i < choice->builds->len; i++)
        builds = td_say(pool, "%s%s%s", builds, i > 0 ? ", " : "",
                        td_say_quoted(pool, choice->builds->pdata[i]));
    const char *unmeasured =
        choice->unmeasured_commits < 0 ? "" : td_say(pool, "%d", choice->unmeasured_commits);
    const char *why =
        td_say(pool, "%s%s%s", td_say_quoted(pool, choice->metric), choice->metric ? ": " : "",
               td_say(pool, TD_QUOTE "%s" TD_QUOTE, td_say_escaped(pool, choice->reason)));
    td_add_cells(cells,
                 TD_ROW(td_basis_name(choice->basis), why, td_say_quoted(pool, choice->scenario),
                        td_say_quoted(pool, choice->model), builds, unmeasured));
}

/* Where --baseline names the build for all, the title says enough. */
void td_outline_add_baselines(struct td_outline *outline, const GPtrArray *choices)
{
    bool is_all_named = true;
    for (guint i = 0; i < choices->len; i++)
        is_all_named &= ((struct td_baseline_choice *)choices->pdata[i])->basis == TD_BASIS_NAMED;
    if (is_all_named)
        return;
    td_outline_add_heading(outline, "Baselines");
    GPtrArray *cells = td_outline_add_table(
        outline, TD_ROW("Basis", "Why", "Scenario", "Model", "Builds", "Commits not measured"));
    for (guint i = 0; i < choices->len; i++)
        add_baseline(outline->pool, cells, choices->pdata[i]);
}

/* The page's script shows a row beside its dot, with any link that it holds. */
void td_outline_add_runs(struct td_outline *outline, const struct td_gate_result *result)
{
    g_autoptr(GPtrArray) runs = td_result_runs(result);
    if (runs->len == 0)
        return;
    GPtrArray *pool = outline->pool;
    td_outline_add_heading(outline, "Runs");
    td_outline_begin_fold(
        outline, td_say(pool, "%s compared", td_say_count(pool, runs->len, "run")), NULL, false);
    GPtrArray *cells = td_outline_add_table(
        outline, TD_ROW("Run id", "Build", "Scenario", "Model", "Device", "Run", "Trace"));
    for (guint i = 0; i < runs->len; i++) {
        const struct td_listed_run *listed = runs->pdata[i];
        const struct td_run *run = &listed->run;
        td_add_cells(cells,
                     TD_ROW(td_say(pool, "%" PRId64, run->id), td_say_quoted(pool, run->build),
                            td_say_quoted(pool, run->scenario), td_say_quoted(pool, run->model),
                            td_say_quoted(pool, run->device), td_say_quoted(pool, run->label),
                            td_say_traces(pool, result, listed->trace_ids)));
        td_outline_anchor_row(outline, td_run_anchor(pool, run->id));
    }
    td_outline_end_fold(outline);
}
