/* What the reports say of waits, CPU frequency and load. `waits` may be NULL. No state. */
#ifndef TD_GATE_REPORT_WAITS_H
#define TD_GATE_REPORT_WAITS_H

#include "base/json.h"
#include "gate/report/outline.h"
#include "gate/result/waits.h"

/* "sleeping, +80 ms (99% of the growth), waiting for thread loader of app in slice H:Load", to
 * follow "Grew most in SCENARIO: ". NULL if td_waits_lead() finds none. */
const char *td_say_wait_lead(GPtrArray *pool, const struct td_waits *waits);

/* "waiting for a CPU" */
const char *td_say_wait_part(enum td_wait_part part);

/* "thread loader of app, held up by I/O" */
const char *td_say_waited_for(GPtrArray *pool, const struct td_waited_for *wait);

void td_outline_add_waits(struct td_outline *outline, const struct td_waits *waits);

/* An object, or null. The caller deletes it. */
cJSON *td_waits_json(const struct td_waits *waits, const char *metric);

/* As in that JSON. */
const char *td_wait_subject_name(enum td_wait_subject subject);

#endif
