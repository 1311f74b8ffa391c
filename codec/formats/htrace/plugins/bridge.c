#include "codec/formats/htrace/plugins/bridge.h"

#include <glib.h>

void td_bridge_anchor(struct td_bridge *bridge, const struct td_trace *trace,
                      const struct td_record *record, uint64_t newest)
{
    if (bridge->anchored || !newest)
        return;
    bridge->anchored = true;
    const struct td_clocks *clocks = &trace->clocks;
    bool in_snapshot = clocks->snapshot[TD_CLOCK_BOOTTIME] && td_clocks_know(clocks, bridge->clock);
    if (!in_snapshot && bridge->clock != record->clock && record->time)
        bridge->shift =
            td_record_ts(trace, record) - td_clocks_convert(clocks, bridge->clock, newest);
}

int64_t td_bridge_ts(const struct td_bridge *bridge, const struct td_trace *trace,
                     const struct td_record *record, uint64_t time)
{
    if (!time)
        return td_record_ts(trace, record);
    int64_t ts = td_clocks_convert(&trace->clocks, bridge->clock, time) + bridge->shift;
    return CLAMP(ts, 0, TD_MAX_TIME);
}
