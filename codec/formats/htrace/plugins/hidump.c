/* hidump-plugin: the screen's frame rate.
 *
 * An idle second gives one reading. A busy one gives a reading for each of the configuration's
 * `sections`, which release 4.1 precedes with one for the whole second. So the mean is taken
 * over seconds. Without `sections`, releases from 5.0 drop every busy second. */
#include "codec/formats/htrace/plugins/bridge.h"
#include "codec/formats/htrace/plugins/polls.h"
#include "codec/metrics/metrics.h"

#include <config.pb-c.h>
#include <glib.h>
#include <hidump.pb-c.h>

#define FPS_COLUMNS(X) \
    X(I64, ts)         \
    X(I32, fps)
TD_TABLE(fps, TD_BLOCKS, FPS_COLUMNS);

enum {
    MAX_SECTIONS = 10,
    SECTIONS_SPAN_NS = 950000000, /* the last of ten begins after 0.9 s */
};

struct second {
    int64_t first_ts, last_ts;
    double sum;
    uint64_t readings;
    bool has_total; /* `sum` is the reading of the whole second */
};

struct hidump {
    struct td_trace *trace;
    bool has_config;
    uint32_t sections;
    struct second second;
    uint64_t seconds;
    double sum; /* of those seconds' rates */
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

static void end_second(struct hidump *hidump)
{
    const struct second *second = &hidump->second;
    if (!second->readings)
        return;
    hidump->sum += second->has_total ? second->sum : second->sum / (double)second->readings;
    hidump->seconds++;
}

/* Where the file has no configuration, the times alone tell. */
static bool is_next_section(const struct hidump *hidump, int64_t ts)
{
    const struct second *second = &hidump->second;
    return (hidump->sections > 1 || !hidump->has_config) && second->readings &&
           ts > second->last_ts && ts - second->first_ts < SECTIONS_SPAN_NS;
}

static void add_to_mean(struct hidump *hidump, int64_t ts, uint32_t fps)
{
    struct second *second = &hidump->second;
    if (hidump->sections > 1 && second->readings == 1 && ts == second->first_ts) {
        second->has_total = true;
    } else if (!is_next_section(hidump, ts)) {
        end_second(hidump);
        *second = (struct second){.first_ts = ts};
    }
    second->last_ts = ts;
    second->readings++;
    if (!second->has_total)
        second->sum += fps;
}

/* A file does not name its release, but one busy second shows that none was dropped. */
static bool may_lack_busy_seconds(const struct hidump *hidump)
{
    return hidump->has_config && (!hidump->sections || hidump->sections > MAX_SECTIONS) &&
           hidump->sum == 0;
}

static void report_mean(const struct hidump *hidump)
{
    double seconds = (double)hidump->seconds;
    if (may_lack_busy_seconds(hidump))
        td_trace_count(hidump->trace, TD_Q_BAD_VALUES,
                       "fps_mean: without sections (1 to 10), hidump reports only idle seconds", 1);
    else if (hidump->seconds)
        td_metrics_add(hidump->trace, (struct td_metric){.family = TD_M_FPS_MEAN,
                                                         .value = hidump->sum / seconds,
                                                         .weight = seconds});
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
        add_to_mean(hidump, ts, reading->fps);
    }
    trace->summary->events += info->n_fps_event;
    return true;
}

bool td_hidump_plugin(struct td_trace *trace, const struct td_recording *recording,
                      struct td_error *err)
{
    const Pb__HidumpConfig *config =
        td_recording_config(trace, recording, &pb__hidump_config__descriptor, err);
    if (!config)
        return false;
    struct hidump hidump = {
        .trace = trace, .has_config = recording->config.size > 0, .sections = config->sections};
    struct td_record_pass pass = {
        .type = &pb__hidump_info__descriptor, .use = use_readings, .context = &hidump};
    if (!td_records_pass(trace, recording, &pass, err))
        return false;
    end_second(&hidump);
    report_mean(&hidump);
    return true;
}
