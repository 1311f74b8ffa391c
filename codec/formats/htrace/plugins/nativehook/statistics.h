/* Table native_hook_statistic. In statistics mode the recorder matches releases itself, and at
 * intervals reports the running totals of each stack that changed. Calls come in time order. */
#ifndef TD_HOOK_STATISTICS_H
#define TD_HOOK_STATISTICS_H

#include "codec/formats/htrace/plugins/nativehook/ledger.h"

struct td_statistics *td_statistics_new(struct td_trace *trace, struct td_ledger *ledger);
void td_statistics_add(struct td_statistics *statistics, const struct td_hook_change *change);

/* Adds each stack's latest totals to the ledger. */
void td_statistics_finish(struct td_statistics *statistics);

#endif
