/* gpu-plugin: the driver's utilisation figure, one reading to a record or an array of them. */
#include "codec/formats/htrace/plugins/bridge.h"
#include "codec/formats/htrace/plugins/polls.h"

#include <glib.h>
#include <gpu.pb-c.h>

#define GPU_USAGE_COLUMNS(X) \
    X(I64, ts)               \
    X(I32, utilisation)      \
    X(I64, boot_ts)
TD_TABLE(gpu_usage, TD_BLOCKS, GPU_USAGE_COLUMNS);

/* Three years in milliseconds, and 100 seconds in nanoseconds. */
#define LONGEST_UPTIME_MS UINT64_C(100000000000)

struct gpu {
    struct td_trace *trace;
    struct td_bridge bridge;
};

/* The open recorders write milliseconds. What is too large for that can only be nanoseconds. */
static uint64_t boot_ns(uint64_t boottime)
{
    return boottime < LONGEST_UPTIME_MS ? boottime * 1000000 : boottime;
}

static void add_reading(const struct gpu *gpu, const struct td_record *record, uint64_t boottime,
                        uint64_t utilisation)
{
    struct td_trace *trace = gpu->trace;
    TD_ADD_ROW(trace, gpu_usage, .ts = td_bridge_ts(&gpu->bridge, trace, record, boot_ns(boottime)),
               .utilisation = td_trace_quantity(trace, "gpu_usage", utilisation),
               .boot_ts = td_time_or_null(boot_ns(boottime)));
    trace->summary->events++;
}

static bool use_readings(void *context, const struct td_record *record, const void *message,
                         G_GNUC_UNUSED struct td_error *err)
{
    struct gpu *gpu = context;
    const Pb__GpuData *data = message;
    size_t count = data->n_gpu_data_array;
    uint64_t newest = count ? data->gpu_data_array[count - 1]->boottime : data->boottime;
    td_bridge_anchor(&gpu->bridge, gpu->trace, record, boot_ns(newest));

    /* The outer fields are zero beside an array, and when the driver's file could not be read. */
    if (data->boottime || data->gpu_utilisation)
        add_reading(gpu, record, data->boottime, data->gpu_utilisation);
    for (size_t i = 0; i < count; i++)
        add_reading(gpu, record, data->gpu_data_array[i]->boottime,
                    data->gpu_data_array[i]->gpu_utilisation);
    return true;
}

bool td_gpu_plugin(struct td_trace *trace, const struct td_recording *recording,
                   struct td_error *err)
{
    struct gpu gpu = {.trace = trace, .bridge.clock = TD_CLOCK_BOOTTIME};
    struct td_record_pass pass = {
        .type = &pb__gpu_data__descriptor, .use = use_readings, .context = &gpu};
    return td_records_pass(trace, recording, &pass, err);
}
