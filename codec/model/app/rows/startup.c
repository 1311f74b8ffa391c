#include "codec/model/app/rows/startup.h"

#include "codec/metrics/metrics.h"
#include "codec/metrics/names.h"

#define APP_STARTUP_COLUMNS(X) \
    X(I64, ts)                 \
    X(I64, dur)                \
    X(I64, itid)               \
    X(I64, ipid)               \
    X(TEXT, bundle)            \
    X(I16, step)               \
    X(BOOL, cold)              \
    X(I64, startup_id)         \
    X(I16, start_type)
TD_TABLE(app_startup, TD_BLOCKS, APP_STARTUP_COLUMNS);

const char *td_phase_name(enum td_phase phase)
{
    static const char *const names[TD_PHASE_COUNT] = {NULL,
                                                      "touch",
                                                      "start_request",
                                                      "process_creation",
                                                      "application_launch",
                                                      "ability_launch",
                                                      "foreground",
                                                      "first_frame",
                                                      "first_render"};
    return names[phase];
}

const char *td_start_type_name(enum td_start_type type)
{
    static const char *const names[TD_START_TYPES] = {NULL, "cold", "warm", "hot"};
    return names[type];
}

void td_startup_add_row(struct td_trace *trace, const struct td_startup *startup,
                        enum td_phase phase, const struct td_thread *thread, int64_t ts,
                        int64_t end_ts)
{
    TD_ADD_ROW(trace, app_startup, .ts = ts, .dur = td_duration(ts, end_ts), .itid = thread->itid,
               .ipid = td_process_id(startup->process), .bundle = startup->bundle, .step = phase,
               .cold = startup->type == TD_START_COLD, .startup_id = startup->id,
               .start_type = startup->type ? (int64_t)startup->type : TD_NULL);
}

void td_startup_add_metric(struct td_trace *trace, const struct td_startup *startup,
                           const char *part, int64_t dur, const struct td_split *split)
{
    struct td_bytes bundle = startup->bundle.size ? startup->bundle : td_str(TD_UNKNOWN_NAME);
    td_metrics_add(trace, (struct td_metric){.family = TD_M_STARTUP,
                                             .of = bundle,
                                             .part = td_str(part),
                                             .value = (double)dur,
                                             .weight = 1,
                                             .importance = (double)dur});
    if (split)
        td_by_wait_add_startup(trace, startup->process, bundle, part, split);
}
