#include "gate/explain/parts.h"

#include "base/heap.h"
#include "export/calls.h"
#include "gate/search/growth.h"

#include <math.h>

#define CHANCE 0.005 /* 5% over the parts of a cause */

enum {
    PARTS_PER_CAUSE = 10,
};

const char *td_unit_of_event(const char *event)
{
    return g_str_equal(td_calls_unit(event), "nanoseconds") ? "ns" : "count";
}

static const char *unit_of(const struct td_cost_change *part)
{
    if (part->kind == TD_COST_ALLOCATION_SITE)
        return "bytes";
    bool is_time = part->kind == TD_COST_SLICE || g_str_equal(part->measure, "cpu_time");
    return is_time ? "ns" : td_unit_of_event(part->measure);
}

static struct td_cost_change *part_at(const GArray *parts, guint index)
{
    return &g_array_index(parts, struct td_cost_change, index);
}

/* The index of a renamed function's part under `name`, by one measure; past the end if none. */
static guint find_part(const GArray *parts, const struct td_cost_change *part, const char *name)
{
    guint i = 0;
    while (i < parts->len &&
           (part_at(parts, i)->kind != part->kind || part_at(parts, i)->name != name ||
            part_at(parts, i)->measure != part->measure ||
            part_at(parts, i)->process != part->process ||
            part_at(parts, i)->library != part->library))
        i++;
    return i;
}

/* A part under the old name gives its baseline to that under the new. Equal texts have one
 * address. */
static void merge_rename(GArray *parts, const struct td_cost_change *rename, double *values,
                         guint runs)
{
    for (guint i = 0; i < parts->len; i++) {
        struct td_cost_change *part = part_at(parts, i);
        if (part->kind != TD_COST_FUNCTION || part->name != rename->name ||
            part->library != rename->library || part->process != rename->process)
            continue;
        guint old = find_part(parts, part, rename->old_name);
        part->old_name = rename->old_name;
        if (old == parts->len) {
            part->change = 0; /* it is not known */
            continue;
        }
        part->baseline = part_at(parts, old)->baseline;
        part->change = part->candidate - part->baseline;
        part_at(parts, old)->change = 0;
        for (guint run = 0; run < runs; run++)
            values[i * runs + run] += values[old * runs + run];
    }
}

static bool stands_out(const GArray *runs, double *values, double change)
{
    for (guint i = 0; change < 0 && i < runs->len; i++)
        values[i] = -values[i];
    return td_growth_of(runs, values).chance < CHANCE;
}

static int largest_first(const void *a, const void *b)
{
    double first = fabs(((const struct td_cost_change *)a)->change);
    double second = fabs(((const struct td_cost_change *)b)->change);
    return TD_COMPARE(second, first);
}

static void group_into_causes(struct td_explanation *explanation, const GArray *parts)
{
    struct td_cause *cause = NULL;
    for (guint i = 0; i < parts->len; i++) {
        const struct td_cost_change *part = part_at(parts, i);
        if (part->change == 0)
            continue;
        if (!cause || cause->kind != part->kind || !g_str_equal(cause->measure, part->measure)) {
            cause = td_explanation_add_cause(explanation);
            cause->kind = part->kind;
            cause->measure = part->measure;
            cause->unit = unit_of(part);
        }
        g_array_append_vals(cause->parts, part, 1);
    }
    for (guint i = 0; i < explanation->causes->len; i++)
        g_array_sort(((struct td_cause *)explanation->causes->pdata[i])->parts, largest_first);
}

bool td_add_parts(const struct td_inquiry *inquiry, const GArray *runs,
                  struct td_explanation *explanation)
{
    if (runs->len == 0)
        return true;
    g_autoptr(GArray) parts =
        td_select_largest_changes(inquiry->db, runs, PARTS_PER_CAUSE, inquiry->texts, inquiry->err);
    g_autoptr(GArray) costs =
        parts ? td_select_part_costs(inquiry->db, runs, parts, inquiry->err) : NULL;
    if (!costs)
        return false;
    g_autofree double *values = g_new0(double, (size_t)parts->len * runs->len);
    for (guint i = 0; i < costs->len; i++) {
        const struct td_part_cost *cost = &g_array_index(costs, struct td_part_cost, i);
        values[cost->part * runs->len + cost->run] = cost->value;
    }
    for (guint i = 0; i < explanation->renames->len; i++)
        merge_rename(parts, part_at(explanation->renames, i), values, runs->len);
    for (guint i = 0; i < parts->len; i++)
        part_at(parts, i)->stands_out =
            stands_out(runs, &values[(size_t)i * runs->len], part_at(parts, i)->change);
    group_into_causes(explanation, parts);
    return true;
}
