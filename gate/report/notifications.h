/* The data of the events that docs/notifications.md describes. The caller deletes it. No state. */
#ifndef TD_GATE_REPORT_NOTIFICATIONS_H
#define TD_GATE_REPORT_NOTIFICATIONS_H

#include "base/json.h"
#include "gate/result/result.h"

cJSON *td_verdict_notification(const char *project, const char *candidate,
                               const struct td_gate_result *result);

/* `changes` are the struct td_change_point of one group, at least one, and get sorted. The
 * explanation may be NULL. */
cJSON *td_changes_notification(GArray *changes, const struct td_explanation *explanation);

#endif
