/* What the reports say of explanations. No state. */
#ifndef TD_GATE_REPORT_CAUSES_H
#define TD_GATE_REPORT_CAUSES_H

#include "base/json.h"
#include "gate/detect/detect.h"
#include "gate/report/outline.h"

/* Appends the first lines of a report to `lines`. `failed` are struct td_metric_result. */
void td_say_leads(GPtrArray *pool, const GPtrArray *explanations, const GPtrArray *failed,
                  GPtrArray *lines);

/* Those of one explanation. */
void td_say_lead(GPtrArray *pool, const struct td_explanation *explanation, GPtrArray *lines);

/* "F in L of P". A function links to the explanation's flame graph, if that has one. */
const char *td_say_part(GPtrArray *pool, const struct td_explanation *explanation,
                        const struct td_cost_change *part);

void td_outline_add_explanation(struct td_outline *outline,
                                const struct td_explanation *explanation);

/* The caller deletes it. */
cJSON *td_explanation_json(const struct td_explanation *explanation);

/* Adds the explanations to a detection's JSON, and a lead to each of its change points. */
void td_add_change_causes_json(cJSON *json, const struct td_detection *detection);

/* As in the JSON. */
const char *td_no_function_name(enum td_no_function reason);

#endif
