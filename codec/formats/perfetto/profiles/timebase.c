#include "codec/formats/perfetto/profiles/timebase.h"

#include "codec/core/unpack.h"
#include "codec/metrics/names.h"

#include <glib.h>
#include <inttypes.h>

enum {
    CPU_CLOCK = 0, /* configs of software events */
    TASK_CLOCK = 1,
    FIRST_HARDWARE_COUNTER = 10, /* of Perfetto's; ten follow in the kernel's order */
    COUNTS_USER = 1,             /* modifiers */
    COUNTS_KERNEL = 2,
    SHORTEST_TIMER_NS = 10000,
    NS_PER_SECOND = 1000000000,
    LINUX_BOOTTIME = 7,
};

/* The kernel's configs, by Perfetto's numbers for the software counters. */
static const int64_t software_configs[FIRST_HARDWARE_COUNTER] = {
    CPU_CLOCK, CPU_CLOCK, 2, TASK_CLOCK, 3, 4, 5, 6, 7, 8};

static void identify(const Profiles__Timebase *stated, struct td_sampled_event_row *row)
{
    if (stated->tracepoint) {
        row->type = TD_PERF_TYPE_TRACEPOINT;
    } else if (stated->raw) {
        row->type = stated->raw->type;
        row->config = (int64_t)stated->raw->config;
    } else if (stated->counter < FIRST_HARDWARE_COUNTER) {
        row->type = TD_PERF_TYPE_SOFTWARE;
        row->config = software_configs[stated->counter];
    } else if (stated->counter < 2 * FIRST_HARDWARE_COUNTER) {
        row->type = TD_PERF_TYPE_HARDWARE;
        row->config = stated->counter - FIRST_HARDWARE_COUNTER;
    }
}

/* As for a perf.data file. The caller frees it. */
static char *plain_name(const Profiles__Timebase *stated, const struct td_sampled_event_row *row)
{
    if (stated->tracepoint) {
        struct td_bytes name = td_bytes_head(td_pb(stated->tracepoint->name), TD_MAX_SUBJECT);
        return g_strdelimit(g_strdup_printf("%.*s", TD_BYTES_ARG(name)), "/", ':');
    }
    if (row->type == TD_NULL)
        return g_strdup_printf("counter%" PRIu32, stated->counter);
    uint64_t config = (uint64_t)row->config;
    char *name = config >> 32 ? NULL : td_generic_event_name((uint32_t)row->type, (uint32_t)config);
    if (name)
        return name;
    if (row->type == TD_PERF_TYPE_RAW)
        return g_strdup_printf("r%" PRIx64, config);
    return g_strdup_printf("type%" PRId64 "/config=0x%" PRIx64 "/", row->type, config);
}

static const char *mode_suffix(const Profiles__Timebase *stated)
{
    bool user = false, kernel = false;
    for (size_t i = 0; i < stated->n_modifiers; i++) {
        user |= stated->modifiers[i] == COUNTS_USER;
        kernel |= stated->modifiers[i] == COUNTS_KERNEL;
    }
    if (user == kernel)
        return "";
    return user ? ":u" : ":k";
}

/* The kernel turns a clock's frequency into a timer with a fixed period. */
static int64_t fixed_period(const struct td_timebase *timebase)
{
    int64_t period = timebase->row.period, frequency = timebase->row.frequency;
    if (!timebase->is_time || (period == TD_NULL && frequency == TD_NULL))
        return period;
    return MAX(period == TD_NULL ? NS_PER_SECOND / frequency : period, SHORTEST_TIMER_NS);
}

static int64_t rate(struct td_trace *trace, uint64_t stated)
{
    return stated ? td_trace_quantity(trace, "perf_event", stated) : TD_NULL;
}

struct td_timebase td_timebase_make(struct td_trace *trace, const Profiles__Timebase *stated,
                                    struct td_dict uses[2])
{
    struct td_timebase timebase = {.row = {.canonical_name = td_str(TD_UNKNOWN_NAME),
                                           .type = TD_NULL,
                                           .config = TD_NULL,
                                           .frequency = TD_NULL,
                                           .period = TD_NULL,
                                           .sample_type = TD_NULL,
                                           .read_format = TD_NULL,
                                           .flags = TD_NULL,
                                           .clock_id = LINUX_BOOTTIME}};
    struct td_sampled_event_row *row = &timebase.row;
    if (stated) {
        identify(stated, row);
        g_autofree char *name = plain_name(stated, row);
        row->canonical_name = td_arena_printf(&trace->arena, "%s%s", name, mode_suffix(stated));
        if (stated->name.len)
            row->stored_name =
                td_arena_copy(&trace->arena, td_bytes_head(td_pb(stated->name), TD_MAX_SUBJECT));
        row->frequency = rate(trace, stated->frequency);
        row->period = rate(trace, stated->period);
    }
    row->name = row->stored_name.size ? row->stored_name : row->canonical_name;
    row->name = td_unique_event_name(&trace->arena, &uses[0], row->name);
    row->canonical_name = td_unique_event_name(&trace->arena, &uses[1], row->canonical_name);
    timebase.is_time = row->type == TD_PERF_TYPE_SOFTWARE &&
                       (row->config == CPU_CLOCK || row->config == TASK_CLOCK);
    timebase.fixed_period = fixed_period(&timebase);
    return timebase;
}
