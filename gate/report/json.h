/* The JSON that docs/gate.md and docs/detect.md describe. Nothing else in gate/ writes JSON.
 * The caller deletes what these return. No state. */
#ifndef TD_GATE_JSON_H
#define TD_GATE_JSON_H

#include "base/json.h"
#include "gate/detect/detect.h"
#include "gate/judge/calibrate.h"
#include "gate/result/result.h"

cJSON *td_result_json(const struct td_gate_result *result);
cJSON *td_calibration_json(const struct td_calibration *calibration);
cJSON *td_detection_json(const struct td_detection *detection);

#endif
