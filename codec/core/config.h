/* Table recording_config: how a trace was recorded, in a form that can be compared.
 * On the trace's thread. */
#ifndef TD_CONFIG_H
#define TD_CONFIG_H

#include "codec/core/trace.h"

#include <cJSON.h>

/* Writes the row of one recorder or plugin. Both objects are only lent, and their text must be
 * valid UTF-8. `config` has every setting. `comparable` has those that change the numbers, and is
 * stored as "key=value; key=value", sorted by key. A list there is a set, so it is sorted too;
 * null, false and an empty list are left out. */
void td_config_write(struct td_trace *trace, const char *source, const cJSON *config,
                     const cJSON *comparable);

#endif
