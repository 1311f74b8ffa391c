#include "gate/report/causes.h"

#include "gate/report/passages.h"

#include <inttypes.h>

enum {
    LEAD_CAUSES = 3,
    FIRST_CAUSE_ROWS = 5,
    OTHER_CAUSE_ROWS = 3,
};

static const char *say_kind(enum td_cost_kind kind)
{
    return kind == TD_COST_ALLOCATION_SITE ? "allocation site" : td_cost_kind_name(kind);
}

static const char *say_part(GPtrArray *pool, const struct td_cost_change *part)
{
    const char *slash = part->library ? strrchr(part->library, '/') : NULL;
    const char *file = slash ? slash + 1 : part->library;
    const char *name = td_say_quoted(pool, part->name);
    return td_say(pool, "%s%s%s", *name ? name : "(unnamed)", td_say_after(pool, " in ", file),
                  td_say_after(pool, " of ", part->process));
}

static const char *say_part_change(GPtrArray *pool, const struct td_cost_change *part,
                                   const char *unit)
{
    const char *share =
        part->baseline > 0 ? td_say(pool, "%+.1f%%", 100 * part->change / part->baseline) : "new";
    return td_say(pool, "%s (%s)", td_say_rise(pool, part->change, unit), share);
}

static bool is_memory_unit(const char *unit)
{
    return g_str_equal(unit, "bytes");
}

static bool is_about_memory(const struct td_explanation *explanation, const GPtrArray *failed)
{
    for (guint i = 0; i < failed->len; i++) {
        const struct td_metric_result *metric = failed->pdata[i];
        if (g_str_equal(metric->name, explanation->metric))
            return is_memory_unit(metric->unit);
    }
    return false;
}

/* NULL if none grew. */
static const struct td_cost_change *part_that_grew_most(const struct td_cause *cause)
{
    for (guint i = 0; i < cause->parts->len; i++) {
        const struct td_cost_change *part = &g_array_index(cause->parts, struct td_cost_change, i);
        if (part->change > 0)
            return part;
    }
    return NULL;
}

/* The part that grew most, of the first cause that has one. Time does not explain memory. */
static const char *say_suspect(GPtrArray *pool, const struct td_explanation *explanation,
                               bool is_memory)
{
    for (guint i = 0; i < explanation->causes->len; i++) {
        const struct td_cause *cause = explanation->causes->pdata[i];
        const struct td_cost_change *part = part_that_grew_most(cause);
        if (part && is_memory_unit(cause->unit) == is_memory)
            return td_say(pool, "Grew most%s: %s %s, %s %s per run",
                          td_say_after(pool, " in ", explanation->scenario), say_kind(cause->kind),
                          say_part(pool, part), say_part_change(pool, part, cause->unit),
                          td_say_quoted(pool, cause->measure));
    }
    return NULL;
}

void td_say_leads(GPtrArray *pool, const GPtrArray *explanations, const GPtrArray *failed,
                  GPtrArray *lines)
{
    for (guint i = 0; i < explanations->len && lines->len < LEAD_CAUSES; i++) {
        const struct td_explanation *explanation = explanations->pdata[i];
        const char *suspect = say_suspect(pool, explanation, is_about_memory(explanation, failed));
        if (suspect)
            td_add_item(lines, suspect);
    }
}

static const char *say_typical(GPtrArray *pool, const struct td_explanation *explanation,
                               enum td_role side)
{
    const struct td_typical_run *typical = &explanation->typical[side];
    const char *ids = "";
    for (guint i = 0; i < typical->trace_ids->len; i++)
        ids = td_say(pool, "%s%s%" PRId64, ids, i > 0 ? ", " : "",
                     g_array_index(typical->trace_ids, int64_t, i));
    return td_say(pool, "Typical trace of the %s: %s%s%s", td_side_name(side), ids,
                  td_say_after(pool, " on ", typical->run.model),
                  td_say_after(pool, ", device ", typical->run.device));
}

static void add_parts(GPtrArray *pool, GPtrArray *cells, const struct td_cause *cause, guint most)
{
    for (guint i = 0; i < MIN(cause->parts->len, most); i++) {
        const struct td_cost_change *part = &g_array_index(cause->parts, struct td_cost_change, i);
        td_add_cells(cells, TD_ROW(say_kind(cause->kind), say_part(pool, part),
                                   td_say_quoted(pool, cause->measure),
                                   td_say_amount(pool, part->baseline, cause->unit),
                                   td_say_amount(pool, part->candidate, cause->unit),
                                   say_part_change(pool, part, cause->unit)));
    }
}

static void add_causes(struct td_outline *outline, const GPtrArray *causes)
{
    if (causes->len == 0)
        return;
    GPtrArray *cells = td_outline_add_table(
        outline, TD_ROW("Kind", "Name", "Measure", "Baseline", "Candidate", "Change per run"));
    for (guint i = 0; i < causes->len; i++)
        add_parts(outline->pool, cells, causes->pdata[i],
                  i == 0 ? FIRST_CAUSE_ROWS : OTHER_CAUSE_ROWS);
}

void td_outline_add_explanation(struct td_outline *outline,
                                const struct td_explanation *explanation)
{
    GPtrArray *pool = outline->pool;
    td_outline_add_heading(
        outline, td_say(pool, "What changed%s", td_say_after(pool, " in ", explanation->scenario)));
    td_add_cells(td_outline_add_list(outline),
                 TD_ROW(say_typical(pool, explanation, TD_ROLE_BASELINE),
                        say_typical(pool, explanation, TD_ROLE_CANDIDATE)));
    if (explanation->flame_graph)
        td_add_item(
            td_outline_add_passage(outline,
                                   (struct td_passage){.kind = TD_PASSAGE_FLAME_GRAPH,
                                                       .flame_graph = explanation->flame_graph}),
            td_say(pool, "Stacks of all runs%s", td_say_after(pool, " on ", explanation->model)));
    add_causes(outline, explanation->causes);
}
