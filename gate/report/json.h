/* The JSON that docs/gate.md and docs/detect.md describe. Only stored.c adds to it.
 * The caller deletes what these return. No state. */
#ifndef TD_GATE_JSON_H
#define TD_GATE_JSON_H

#include "base/json.h"
#include "gate/detect/detect.h"
#include "gate/judge/calibrate.h"
#include "gate/result/result.h"

#include <stdio.h>

/* A result is its head, which has all but the metrics, and then those. */
cJSON *td_result_head_json(const struct td_gate_result *result);
cJSON *td_metric_json(const struct td_metric_result *metric);

/* `verdict_id` may be 0, and `links_root` NULL. */
void td_write_result_json(FILE *out, const cJSON *head, const GPtrArray *metrics,
                          int64_t verdict_id, const char *links_root);

/* Adds the members that identify a run. */
void td_fill_run_json(cJSON *json, const struct td_run *run);

void td_fill_change_point_json(cJSON *json, const struct td_change_point *point);

cJSON *td_calibration_json(const struct td_calibration *calibration);
cJSON *td_detection_json(const struct td_detection *detection, const char *links_root);

#endif
