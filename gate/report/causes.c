#include "gate/report/causes.h"

#include "codec/metrics/profile.h"
#include "export/page.h"
#include "gate/report/causes_names.h"
#include "gate/report/links.h"
#include "gate/report/passages.h"
#include "gate/report/waits.h"

#include <inttypes.h>
#include <math.h>

#define LEAST_ROW 0.1 /* of the largest change of its kind */

enum {
    LEAD_SCENARIOS = 3,
    NAMED_LEADS = 3, /* of one explanation */
    ROWS_PER_CAUSE = 3,
    RENAME_ROWS = 5,
    PATH_NAMES = 8,
};

static const struct {
    const char *name, *words;
} no_functions[] = {
    [TD_NO_GROWTH] = {"no_growth", "it is past its budget, but did not clearly grow"},
    [TD_NO_SHARED_DEVICE] = {"devices_differ", "the sides ran on devices of different speeds"},
    [TD_NO_CPU_METRIC] = {"not_a_cost", "no profile measures it"},
    [TD_NO_PROFILE] = {"no_profile", "the runs have no CPU profile to compare it with"},
    [TD_NO_PROCESS] = {"no_process", "it is not known to belong to a profiled process"},
    [TD_NO_ALLOCATIONS] = {"no_allocations", "the runs did not record its process's allocations"},
    [TD_NOT_ON_CPU] = {"waited", "it waited longer, or ran on a slower clock"},
    [TD_NOT_IN_PROFILE] = {"not_in_profile", "what was recorded of its process grew too little"},
    [TD_NOT_WITHIN] = {"not_within", "what grew in its process is not known to lie within it"},
    [TD_NOT_NAMED] = {"no_symbols", "the code that grew has no symbols"},
    [TD_ALL_OVER] = {"all_over", "its process grew all over, as on a slower device or more input"},
    [TD_IN_COLLECTOR] = {"collector", "Go's collector or scheduler grew, but nobody's allocations"},
    [TD_NOTHING_STANDS_OUT] = {"noise", "none stands out from noise with a fifth of the change"},
    [TD_NOT_SOUGHT] = {"not_sought", "the release that judged it only listed the largest changes"},
};

const char *td_no_function_name(enum td_no_function reason)
{
    return no_functions[reason].name;
}

static const char *say_kind(enum td_cost_kind kind)
{
    return kind == TD_COST_ALLOCATION_SITE ? "allocation site" : td_cost_kind_name(kind);
}

static const char *say_function(GPtrArray *pool, const char *name)
{
    g_autofree char *shortened = td_shorten_function(name);
    return td_say_quoted(pool, shortened);
}

static const char *say_name(GPtrArray *pool, enum td_cost_kind kind, const char *name)
{
    if (!name || !*name)
        return "(unnamed)";
    bool is_code = kind == TD_COST_FUNCTION || kind == TD_COST_ALLOCATION_SITE;
    return is_code ? say_function(pool, name) : td_say_quoted(pool, name);
}

const char *td_say_part(GPtrArray *pool, const struct td_explanation *explanation,
                        const struct td_cost_change *part)
{
    g_autofree char *link = NULL;
    if (explanation->flame_graph && part->kind == TD_COST_FUNCTION)
        link = td_flame_link(&(struct td_flame_target){explanation->scenario, part->measure,
                                                       part->process, part->name, part->library});
    const char *slash = part->library ? strrchr(part->library, '/') : NULL;
    return td_say(pool, "%s%s%s%s", td_say_link(pool, link, say_name(pool, part->kind, part->name)),
                  part->old_name ? td_say(pool, " (was %s)", say_function(pool, part->old_name))
                                 : "",
                  td_say_after(pool, " in ", slash ? slash + 1 : part->library),
                  td_say_after(pool, " of ", part->process));
}

static const char *say_part_change(GPtrArray *pool, const struct td_cost_change *part,
                                   const char *unit)
{
    const char *share =
        part->baseline > 0 ? td_say(pool, "%+.1f%%", 100 * part->change / part->baseline) : "new";
    return td_say(pool, "%s (%s)", td_say_rise(pool, part->change, unit), share);
}

static const char *say_place(GPtrArray *pool, const struct td_explanation *explanation)
{
    return td_say(pool, "%s%s", td_say_after(pool, " in ", explanation->scenario),
                  explanation->is_on_one_model ? td_say_after(pool, " on ", explanation->model)
                                               : "");
}

static const char *say_source(GPtrArray *pool, const struct td_lead *lead)
{
    if (!lead->line || !lead->source_file)
        return "";
    const char *slash = strrchr(lead->source_file, '/');
    return td_say_after(
        pool, ", at ",
        td_say(pool, "%s:%" PRId64, slash ? slash + 1 : lead->source_file, lead->line));
}

/* "function F in L of P, +2 ms (+50.0%) cpu-clock per run" */
static const char *say_lead_part(GPtrArray *pool, const struct td_explanation *explanation,
                                 const struct td_lead *lead)
{
    return td_say(pool, "%s %s, %s %s per run", say_kind(lead->part.kind),
                  td_say_part(pool, explanation, &lead->part),
                  say_part_change(pool, &lead->part, lead->unit),
                  td_say_quoted(pool, lead->part.measure));
}

/* Which of a function's costs its figures are: a flame graph shows it with all its callees. */
static const char *say_extent(GPtrArray *pool, const struct td_lead *lead)
{
    if (!lead->callee)
        return lead->with_callees ? "its total cost, with callees"
                                  : "its self cost, without callees";
    return td_say(pool, "%s its calls of %s",
                  lead->is_only_callee ? "the cost of" : "its total cost, which grew in",
                  say_function(pool, lead->callee));
}

/* Without a call graph, or where unwinding failed at once. */
static bool lacks_callers(const struct td_lead *lead)
{
    const GPtrArray *path = lead->path;
    return path->len == 1 || (path->len == 2 && g_strcmp0(path->pdata[0], TD_MISSING_CALLERS) == 0);
}

static void add_details(GPtrArray *pool, const struct td_lead *lead, GPtrArray *lines)
{
    if (lead->part.kind == TD_COST_FUNCTION)
        td_add_item(lines, td_say(pool, TD_DETAIL "That is %s%s", say_extent(pool, lead),
                                  say_source(pool, lead)));
    const char *subject = lead->collector_change > 0
                              ? td_say(pool, "With %s of garbage collection, it",
                                       td_say_rise(pool, lead->collector_change, lead->unit))
                              : "It";
    td_add_item(lines, td_say(pool, TD_DETAIL "%s accounts for %.0f%% of the change in %s", subject,
                              lead->share_percent, td_say_quoted(pool, lead->metric)));
    if (lead->part.kind == TD_COST_FUNCTION && lacks_callers(lead))
        td_add_item(lines, TD_DETAIL "But its callers are unknown, and one may call it more often");
    if (lead->is_alone)
        td_add_item(lines, TD_DETAIL "But little else ran, so a slower device would look the same");
    if (lead->is_caller_in_doubt)
        td_add_item(lines, lead->callee ? TD_DETAIL
                               "But frame pointers leave in doubt who makes those calls"
                                        : TD_DETAIL
                               "But frame pointers could hide a caller that calls it more");
}

static void add_lead(GPtrArray *pool, const char *opening, const struct td_explanation *explanation,
                     const struct td_lead *lead, GPtrArray *lines)
{
    td_add_item(lines, td_say(pool, "%s: %s", opening, say_lead_part(pool, explanation, lead)));
    add_details(pool, lead, lines);
}

static void add_first_lines(GPtrArray *pool, const struct td_explanation *explanation,
                            GPtrArray *lines)
{
    const struct td_lead *lead = td_explanation_lead(explanation);
    const char *place = say_place(pool, explanation);
    if (td_lead_names_code(lead)) {
        add_lead(pool, td_say(pool, "Grew most%s", place), explanation, lead, lines);
        return;
    }
    const char *start = td_say(pool, "%s %s%s",
                               explanation->no_function == TD_NOT_SOUGHT ? "No cause was sought for"
                                                                         : "No function explains",
                               td_say_quoted(pool, explanation->metric), place);
    const char *wait = lead ? NULL : td_say_wait_lead(pool, explanation->waits);
    td_add_item(lines,
                wait ? td_say(pool, "%s. Grew most: %s", start, wait)
                     : td_say(pool, "%s: %s", start, no_functions[explanation->no_function].words));
    if (lead)
        add_lead(pool, "Grew most", explanation, lead, lines);
}

void td_say_lead(GPtrArray *pool, const struct td_explanation *explanation, GPtrArray *lines)
{
    add_first_lines(pool, explanation, lines);
    for (guint i = 1; i < MIN(explanation->leads->len, NAMED_LEADS); i++)
        add_lead(pool, "Also grew", explanation, explanation->leads->pdata[i], lines);
    const char *wait = td_say_wait_lead(pool, explanation->waits);
    if (wait && explanation->leads->len > 0)
        td_add_item(lines, td_say(pool, "Also grew, in %s: %s",
                                  td_say_quoted(pool, explanation->waits_metric), wait));
}

/* On any model, or on the one that is past its budget. */
static bool lacks_baseline(const struct td_metric_result *metric)
{
    double sign = td_direction_sign(metric->direction);
    for (guint i = 0; i < metric->models->len; i++) {
        const struct td_model_result *model = metric->models->pdata[i];
        bool is_past = sign * (td_median_of(model->sides[TD_ROLE_CANDIDATE]) - metric->budget) > 0;
        if (td_model_has_baseline(model) && (is_past || !metric->is_past_budget))
            return false;
    }
    return true;
}

void td_say_leads(GPtrArray *pool, const GPtrArray *explanations, const GPtrArray *failed,
                  GPtrArray *lines)
{
    for (guint i = 0; i < MIN(explanations->len, LEAD_SCENARIOS); i++)
        td_say_lead(pool, explanations->pdata[i], lines);
    const struct td_metric_result *worst = failed->len > 0 ? failed->pdata[0] : NULL;
    if (explanations->len == 0 && worst && worst->verdict == TD_REGRESSION && lacks_baseline(worst))
        td_add_item(lines,
                    td_say(pool, "No function explains %s: no baseline has it to compare with",
                           td_say_subject(pool, worst)));
}

static const char *say_typical(const struct td_outline *outline,
                               const struct td_explanation *explanation, enum td_role side)
{
    GPtrArray *pool = outline->pool;
    const struct td_typical_run *typical = &explanation->typical[side];
    const char *ids = td_say_traces(pool, outline->result, typical->trace_ids);
    return td_say(pool, "Typical trace of the %s: %s%s%s", td_side_name(side), ids,
                  td_say_after(pool, " on ", typical->run.model),
                  td_say_after(pool, ", device ", typical->run.device));
}

/* Its innermost callers. */
static const char *say_path(GPtrArray *pool, const GPtrArray *path)
{
    guint first = path->len > PATH_NAMES ? path->len - PATH_NAMES : 0;
    const char *names = first > 0 ? "…" : "";
    for (guint i = first; i < path->len; i++)
        names =
            td_say(pool, "%s%s%s", names, *names ? " → " : "", say_function(pool, path->pdata[i]));
    return td_say(pool, "Called as: %s", names);
}

struct table {
    struct td_outline *outline;
    const struct td_explanation *explanation;
    GPtrArray *cells; /* NULL until it has a row */
};

static void add_row(struct table *table, const char *kind, const struct td_cost_change *part,
                    const char *unit, const char *extent)
{
    GPtrArray *pool = table->outline->pool;
    if (!table->cells)
        table->cells =
            td_outline_add_table(table->outline, TD_ROW("Kind", "Name", "Measure", "Baseline",
                                                        "Candidate", "Change per run"));
    td_add_cells(table->cells,
                 TD_ROW(kind, td_say_part(pool, table->explanation, part),
                        td_say(pool, "%s%s", td_say_quoted(pool, part->measure), extent),
                        td_say_amount(pool, part->baseline, unit),
                        td_say_amount(pool, part->candidate, unit),
                        say_part_change(pool, part, unit)));
}

static bool is_a_lead(const struct td_explanation *explanation, const struct td_cost_change *part)
{
    for (guint i = 0; i < explanation->leads->len; i++) {
        const struct td_cost_change *lead = &((struct td_lead *)explanation->leads->pdata[i])->part;
        if (lead->kind == part->kind && lead->name == part->name &&
            lead->process == part->process && g_str_equal(lead->measure, part->measure))
            return true;
    }
    return false;
}

/* A function that is no lead may grow for another's sake, and in a table it would look guilty. */
static void add_cause(struct table *table, const struct td_cause *cause)
{
    double least = LEAST_ROW * fabs(g_array_index(cause->parts, struct td_cost_change, 0).change);
    for (guint i = 0; cause->kind != TD_COST_FUNCTION && i < MIN(cause->parts->len, ROWS_PER_CAUSE);
         i++) {
        const struct td_cost_change *part = &g_array_index(cause->parts, struct td_cost_change, i);
        if (part->stands_out && fabs(part->change) >= least && !is_a_lead(table->explanation, part))
            add_row(table, say_kind(cause->kind), part, cause->unit, "");
    }
}

/* All that format 1 found. */
static void add_largest_changes(struct table *table, const struct td_cause *cause)
{
    for (guint i = 0; i < MIN(cause->parts->len, ROWS_PER_CAUSE); i++)
        add_row(table, say_kind(cause->kind),
                &g_array_index(cause->parts, struct td_cost_change, i), cause->unit, "");
}

static void add_table(struct td_outline *outline, const struct td_explanation *explanation)
{
    struct table table = {outline, explanation, NULL};
    for (guint i = 0; i < explanation->leads->len; i++) {
        const struct td_lead *lead = explanation->leads->pdata[i];
        const char *extent = lead->with_callees ? " with callees" : "";
        add_row(&table, say_kind(lead->part.kind), &lead->part, lead->unit,
                lead->is_only_callee ? " in those calls" : extent);
    }
    for (guint i = 0; i < explanation->causes->len; i++)
        if (explanation->no_function == TD_NOT_SOUGHT)
            add_largest_changes(&table, explanation->causes->pdata[i]);
        else
            add_cause(&table, explanation->causes->pdata[i]);
}

static void add_renames(GPtrArray *pool, const struct td_explanation *explanation, GPtrArray *lines)
{
    const GArray *renames = explanation->renames;
    for (guint i = 0; i < MIN(renames->len, RENAME_ROWS); i++) {
        const struct td_cost_change *part = &g_array_index(renames, struct td_cost_change, i);
        td_add_item(lines,
                    td_say(pool, "Renamed or replaced: %s is now %s",
                           say_function(pool, part->old_name), say_function(pool, part->name)));
    }
    if (renames->len > RENAME_ROWS)
        td_add_item(lines, td_say(pool, "And %s",
                                  td_say_count(pool, renames->len - RENAME_ROWS, "more rename")));
}

void td_outline_add_explanation(struct td_outline *outline,
                                const struct td_explanation *explanation)
{
    GPtrArray *pool = outline->pool;
    td_outline_add_heading(outline, td_say(pool, "What changed%s", say_place(pool, explanation)));
    GPtrArray *lines = td_outline_add_list(outline);
    for (guint i = 0; i < explanation->leads->len; i++) {
        const struct td_lead *lead = explanation->leads->pdata[i];
        if (lead->path->len > 1)
            td_add_item(lines, say_path(pool, lead->path));
    }
    add_renames(pool, explanation, lines);
    bool has_traces = explanation->typical[TD_ROLE_BASELINE].trace_ids->len &&
                      explanation->typical[TD_ROLE_CANDIDATE].trace_ids->len;
    if (has_traces) /* a run can be a harness's results alone */
        td_add_cells(lines, TD_ROW(say_typical(outline, explanation, TD_ROLE_BASELINE),
                                   say_typical(outline, explanation, TD_ROLE_CANDIDATE)));
    if (explanation->no_function == TD_NOT_SOUGHT && explanation->causes->len > 0)
        td_add_item(lines, "The largest changes follow; any of them may be noise, or not to blame");
    add_table(outline, explanation);
    td_outline_add_waits(outline, explanation->waits);
    if (explanation->flame_graph)
        td_add_item(
            td_outline_add_passage(outline,
                                   (struct td_passage){.kind = TD_PASSAGE_FLAME_GRAPH,
                                                       .flame_graph = explanation->flame_graph}),
            td_say(pool, "Stacks of all runs%s", td_say_after(pool, " on ", explanation->model)));
}
