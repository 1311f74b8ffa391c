/* What a gate found, as docs/gate.md describes it. Every report is made from this alone.
 *
 * It owns all that it points to. A figure that has no value, such as a share of zero, is NaN.
 * One thread at a time. */
#ifndef TD_GATE_RESULT_H
#define TD_GATE_RESULT_H

#include "gate/judge/judge.h"
#include "gate/result/explanation.h"
#include "gate/stats/summary.h"

#include <math.h>

/* A rise from the baseline. */
struct td_change {
    double amount; /* in the metric's unit */
    double percent;
};

/* The comparison of the two sides, on one model or on all. */
struct td_figures {
    double baseline, candidate;
    struct td_change change;
    bool two_peaked;

    bool is_tested;             /* if not, the rest is NaN */
    struct td_change low, high; /* the interval of the change */
    struct td_change detectable;
    double p;
};

struct td_model_result {
    const char *model;
    enum td_verdict verdict; /* only if it is tested */
    struct td_figures figures;
    const int64_t *run_ids[TD_COMPARED_GROUPS]; /* in the values' order; NULL in format 1 */
    struct td_group sides[TD_COMPARED_GROUPS];  /* the values of their runs, which lie in: */
    double storage[];
};

struct td_metric_result {
    const char *name, *scenario, *unit;
    enum td_direction direction;
    bool is_gated;
    enum td_verdict verdict;
    const char *reason; /* may be NULL */
    size_t more_runs;   /* a side on each model; 0 unless they would settle it */
    size_t runs[TD_COMPARED_GROUPS];
    struct td_figures figures; /* of all models; NaN if there are none, but for a new one's value */
    /* Of struct td_model_result: those that both sides ran on. With a budget, the candidate's
     * others follow, and their only figure is its median. */
    GPtrArray *models;
    /* These three are as in struct td_finding. */
    const struct td_model_result *deciding_model;
    bool is_past_budget;
    const char *let_through_by;
    double budget; /* NaN if it has none */
    bool is_brief; /* only its figures were stored, so it has no models */
};

struct td_side_summary {
    GPtrArray *builds; /* their names */
    size_t runs;
};

/* Where the farm should add runs. */
struct td_rerun {
    const char *scenario, *model;
    size_t more_runs; /* a side */
};

typedef struct td_gate_result {
    enum td_verdict verdict; /* TD_PASS or a graver one */
    struct td_side_summary baseline, candidate, history;
    bool only_budgets;    /* no baseline was asked for */
    GPtrArray *baselines; /* of struct td_baseline_choice */
    double false_alarm_percent;
    GArray *reruns;           /* of struct td_rerun; NULL without --max-runs */
    size_t more_runs;         /* the most that one of them needs */
    GPtrArray *warnings;      /* texts */
    struct td_run_list *runs; /* those that the models' values are from */
    GPtrArray *left_out;      /* of struct td_listed_run, each with its reason */
    GPtrArray *explanations;  /* of struct td_explanation, the largest regression first */
    GPtrArray *metrics;       /* of struct td_metric_result, gated ones first and worst first */
    int64_t verdict_id;       /* 0 unless it is stored */
    const char *project;      /* NULL for a file of measurements */
    const char *links_root;   /* as in base/links.h; NULL for no links */
    GStringChunk *texts;
} td_gate_result;

/* It has no warnings or explanations yet. Ungated findings lose their models to it, or a large gate
 * would hold them all twice. */
struct td_gate_result *td_result_new(struct td_judgement *judgement);
struct td_gate_result *td_result_new_empty(void);
void td_result_free(struct td_gate_result *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_gate_result, td_result_free)

/* Without figures or models. */
struct td_metric_result *td_result_add_metric(struct td_gate_result *result, const char *name,
                                              const char *scenario, const char *unit);

void td_result_warn(struct td_gate_result *result, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Copies that last as long as the result. A NULL text stays NULL. */
const char *td_result_text(struct td_gate_result *result, const char *text);
struct td_run td_result_run(struct td_gate_result *result, const struct td_run *run);

/* Whether a metric keeps the gate from passing. */
static inline bool td_metric_fails(const struct td_metric_result *metric)
{
    return metric->is_gated && !td_verdict_is_green(metric->verdict);
}

static inline bool td_metric_is_new(const struct td_metric_result *metric)
{
    return !metric->runs[TD_ROLE_BASELINE] && !isnan(metric->figures.candidate);
}

static inline bool td_model_has_baseline(const struct td_model_result *model)
{
    return model->sides[TD_ROLE_BASELINE].count > 0;
}

/* 0 if it is not known. */
static inline int64_t td_model_run_id(const struct td_model_result *model, enum td_role side,
                                      size_t index)
{
    return model->run_ids[side] ? model->run_ids[side][index] : 0;
}

/* Whether both sides have it on some model. */
static inline bool td_metric_is_compared(const struct td_metric_result *metric)
{
    if (metric->is_brief)
        return !isnan(metric->figures.baseline);
    return metric->models->len > 0 && td_model_has_baseline(metric->models->pdata[0]);
}

/* What a metric is judged by: the figures of its deciding model, or else its own. */
static inline const struct td_figures *td_deciding_figures(const struct td_metric_result *metric)
{
    return metric->deciding_model ? &metric->deciding_model->figures : &metric->figures;
}

#endif
