/* hidump-plugin: the screen's frame rate. */
#include "codec/formats/htrace/plugins/bridge.h"
#include "codec/formats/htrace/plugins/polls.h"
#include "codec/metrics/metrics.h"

#include <glib.h>
#include <hidump.pb-c.h>

#define FPS_COLUMNS(X) \
    X(I64, ts)         \
    X(I32, fps)
TD_TABLE(fps, TD_BLOCKS, FPS_COLUMNS);

struct hidump {
    struct td_trace *trace;
    struct td_bridge bridges[TD_CLOCK_COUNT];
};

/* Each reading names its clock, though every known recorder uses the wall clock. */
static struct td_bridge *bridge_of(struct hidump *hidump, const Pb__FpsData *reading)
{
    enum td_clock clock = td_clock_from_plugin_id(reading->id);
    if (clock == TD_CLOCK_UNKNOWN)
        clock = TD_CLOCK_REALTIME;
    hidump->bridges[clock].clock = clock;
    return &hidump->bridges[clock];
}

static bool use_readings(void *context, const struct td_record *record, const void *message,
                         G_GNUC_UNUSED struct td_error *err)
{
    struct hidump *hidump = context;
    struct td_trace *trace = hidump->trace;
    const Pb__HidumpInfo *info = message;
    for (size_t i = info->n_fps_event; i > 0; i--) {
        const Pb__FpsData *reading = info->fps_event[i - 1];
        td_bridge_anchor(bridge_of(hidump, reading), trace, record, TD_TIME_OF(reading->time));
    }
    for (size_t i = 0; i < info->n_fps_event; i++) {
        const Pb__FpsData *reading = info->fps_event[i];
        int64_t ts =
            td_bridge_ts(bridge_of(hidump, reading), trace, record, TD_TIME_OF(reading->time));
        TD_ADD_ROW(trace, fps, .ts = ts, .fps = reading->fps);
        td_metrics_add(
            trace, (struct td_metric){.family = TD_M_FPS_MEAN, .value = reading->fps, .weight = 1});
    }
    trace->summary->events += info->n_fps_event;
    return true;
}

bool td_hidump_plugin(struct td_trace *trace, const struct td_recording *recording,
                      struct td_error *err)
{
    struct hidump hidump = {.trace = trace};
    struct td_record_pass pass = {
        .type = &pb__hidump_info__descriptor, .use = use_readings, .context = &hidump};
    return td_records_pass(trace, recording, &pass, err);
}
