/* What a verdict rests on, where the figures of all models together do not show it: one model, or
 * a limit that lets a worsening through. */
#include "gate/judge/finding.h"
#include "gate/measurements/units.h"

#include <math.h>

const struct td_comparison *td_finding_model_named(const struct td_finding *finding,
                                                   const char *name)
{
    for (guint i = 0; i < finding->models->len; i++)
        if (td_finding_model(finding, i)->model == name)
            return td_finding_model(finding, i);
    return NULL;
}

typedef bool comparison_test(const struct td_finding *finding,
                             const struct td_comparison *comparison);

static bool has_regressed(G_GNUC_UNUSED const struct td_finding *finding,
                          const struct td_comparison *comparison)
{
    return comparison->is_tested && comparison->verdict == TD_REGRESSION;
}

bool td_is_clearly_worse(const struct td_finding *finding, const struct td_comparison *comparison)
{
    return comparison->is_tested && td_worsening(finding, comparison) > comparison->half_width;
}

/* The worst model of which `holds` is true; NULL if that is none, or every one and the whole. */
static const struct td_comparison *model_apart(const struct td_finding *finding,
                                               comparison_test *holds)
{
    const struct td_comparison *worst = NULL;
    bool is_common = holds(finding, &finding->all);
    for (guint i = 0; finding->models->len > 1 && i < finding->models->len; i++) {
        const struct td_comparison *model = td_finding_model(finding, i);
        if (!holds(finding, model))
            is_common = false;
        else if (!worst ||
                 td_relative_worsening(finding, model) > td_relative_worsening(finding, worst))
            worst = model;
    }
    return is_common ? NULL : worst;
}

void td_finding_blame_model(struct td_finding *finding)
{
    const struct td_comparison *worst = model_apart(finding, has_regressed);
    td_finding_decide(finding, TD_REGRESSION, "on model \"%s\"",
                      (worst ? worst : td_finding_model(finding, 0))->model);
}

void td_finding_find_deciding_model(struct td_finding *finding)
{
    if (finding->verdict != TD_REGRESSION && finding->verdict != TD_ACCEPTED)
        return;
    if (finding->is_past_budget && finding->models->len > 1)
        finding->deciding_model = td_finding_model_named(finding, finding->worst.model);
    else
        finding->deciding_model = model_apart(finding, has_regressed);
}

void td_finding_name_tolerance(struct td_finding *finding)
{
    const struct td_rule *rule = &finding->rule;
    if (finding->verdict != TD_PASS || !finding->all.is_tested ||
        rule->direction == TD_NO_DIRECTION)
        return;
    const struct td_comparison *model = model_apart(finding, td_is_clearly_worse);
    const struct td_comparison *worse = model ? model : &finding->all;
    double from = td_finding_value(finding, worse->difference.baseline);
    double size =
        td_finding_sign(finding) * (td_finding_value(finding, worse->difference.candidate) - from);
    double relative_floor = rule->floor * fabs(from);
    bool is_clear = td_is_clearly_worse(finding, worse);
    const char *key = NULL;
    g_autofree char *why = NULL;
    /* Even if it may be noise, a change that looks large needs its reason. */
    if (size > relative_floor && size <= rule->absolute_floor) {
        g_autofree char *amount = td_amount_text(size, finding->series->unit);
        g_autofree char *limit = td_amount_text(rule->absolute_floor, finding->series->unit);
        key = "absolute_floor";
        why = g_strdup_printf("%s worse, within its absolute floor of %s", amount, limit);
    } else if (is_clear && size <= relative_floor) {
        key = "floor_percent";
        why = g_strdup_printf("within its floor of %g%%", 100 * rule->floor);
    } else if (is_clear && rule->allowance > 0) {
        key = "budget_percent";
        why = g_strdup_printf("not clearly beyond its budget of %g%%", 100 * rule->allowance);
    } else {
        return;
    }
    g_autofree char *earlier = g_steal_pointer(&finding->reason);
    td_finding_decide(finding, TD_PASS, "%s%s%s", why, earlier ? "; " : "", earlier ? earlier : "");
    finding->let_through_by = is_clear ? key : NULL;
    finding->deciding_model = model;
}
