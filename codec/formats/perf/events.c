#include "codec/formats/perf/events.h"

#include "codec/formats/perf/hybrid.h"
#include "codec/formats/perf/sample.h"

#include <glib.h>
#include <inttypes.h>

enum {
    SOFTWARE_TASK_CLOCK = 1, /* after the CPU clock */
    SOFTWARE_DUMMY = 9,
    LONGEST_NAME = 512,
};

const char *td_perf_call_stack_mode(const struct td_perf_event *event)
{
    if (td_perf_has(event, TD_PERF_STACK_USER))
        return "dwarf";
    if (td_perf_branches_are_calls(event))
        return "lbr";
    return td_perf_has(event, TD_PERF_CALLCHAIN) ? "fp" : "none";
}

bool td_perf_is_clock(const struct td_perf_event *event)
{
    return event->type == TD_PERF_TYPE_SOFTWARE && event->config <= SOFTWARE_TASK_CLOCK;
}

bool td_perf_is_dummy(const struct td_perf_event *event)
{
    return event->type == TD_PERF_TYPE_SOFTWARE && event->config == SOFTWARE_DUMMY;
}

struct td_bytes td_perf_meta_info(const struct td_perf_header *header, const char *key)
{
    struct td_reader in = header->features[TD_PERF_META_INFO];
    while (in.left) {
        struct td_bytes found = td_read_string(&in), value = td_read_string(&in);
        if (td_bytes_is(found, key))
            return value;
    }
    return TD_NO_BYTES;
}

static bool read_descriptions(struct td_perf_header *header)
{
    struct td_reader in = header->features[TD_PERF_EVENT_DESC];
    if (!in.left)
        return true;
    uint32_t count = td_read_u32(&in);
    uint32_t attr_size = td_read_u32(&in);
    for (size_t i = 0; i < count && !in.failed; i++) {
        td_read_bytes(&in, attr_size);
        uint64_t id_count = td_read_u32(&in);
        struct td_bytes name = td_perf_read_text(&in);
        td_read_bytes(&in, id_count * sizeof(uint64_t));
        if (i < header->events.count && name.size)
            header->events.items[i].name = name;
    }
    return !in.failed;
}

/* simpleperf has a line of "name,type,config" for each kind of event. */
static void read_simpleperf_names(struct td_trace *trace, struct td_perf_header *header)
{
    struct td_dict names = td_dict_make(trace->heap, sizeof(struct td_bytes));
    struct td_bytes rest = td_perf_meta_info(header, "event_type_info");
    while (rest.size && !td_heap_exceeded(trace->heap, 0)) {
        struct td_bytes line = rest, head, name, number;
        if (!td_bytes_split(rest, "\n", &line, &rest))
            rest = TD_NO_BYTES;
        if (td_bytes_split_last(line, ',', &head, &number) &&
            td_bytes_split_last(head, ',', &name, &number))
            *(struct td_bytes *)td_dict_put(&names, td_bytes_skip(line, name.size), NULL) = name;
    }
    TD_VEC_EACH(event, &header->events) {
        g_autofree char *key = g_strdup_printf(",%" PRIu32 ",%" PRIu64, event->type, event->config);
        const struct td_bytes *name = td_dict_find(&names, td_str(key));
        if (name && !event->name.size)
            event->name = *name;
    }
    td_dict_clear(&names);
}

/* "sched:sched_switch" from "sched:sched_switch/period=2/" or "sched:sched_switch:k". */
static char *tracepoint_name(struct td_bytes stored)
{
    struct td_bytes system, name, ignored;
    if (!td_bytes_split(td_bytes_head(stored, LONGEST_NAME), ":", &system, &name))
        return NULL;
    td_bytes_split(name, "/", &name, &ignored);
    td_bytes_split(name, ":", &name, &ignored);
    return g_strdup_printf("%.*s:%.*s", TD_BYTES_ARG(system), TD_BYTES_ARG(name));
}

/* The types of PMUs, like the configs of tracepoints, change from boot to boot. Names do not. */
static char *name_in_pmu(const struct td_map *pmu_names, uint32_t type, const char *event)
{
    const struct td_bytes *pmu = td_map_find(pmu_names, type, 0);
    if (!pmu)
        return g_strdup_printf("type%" PRIu32 "/%s/", type, event);
    return g_strdup_printf("%.*s/%s/", TD_BYTES_ARG(td_bytes_head(*pmu, LONGEST_NAME)), event);
}

static char *plain_name(const struct td_perf_event *event, const struct td_map *pmu_names)
{
    g_autofree char *name = event->type == TD_PERF_TYPE_TRACEPOINT
                                ? tracepoint_name(event->name)
                                : td_generic_event_name(event->type, (uint32_t)event->config);
    uint32_t core_type = (uint32_t)(event->config >> 32); /* on CPUs with two kinds of core */
    if (name)
        return core_type ? name_in_pmu(pmu_names, core_type, name) : g_steal_pointer(&name);
    if (event->type == TD_PERF_TYPE_TRACEPOINT)
        return g_strdup_printf("tracepoint:%" PRIu64, event->config);
    if (event->type == TD_PERF_TYPE_RAW)
        return g_strdup_printf("r%" PRIx64, event->config);
    name = g_strdup_printf("config=0x%" PRIx64, event->config);
    return name_in_pmu(pmu_names, event->type, name);
}

struct td_bytes td_perf_with_modifiers(struct td_arena *arena, struct td_bytes name, uint64_t flags)
{
    const char *mode = flags & TD_PERF_EXCLUDE_KERNEL ? "u"
                       : flags & TD_PERF_EXCLUDE_USER ? "k"
                                                      : "";
    int precision = (int)(flags >> TD_PERF_PRECISION_SHIFT & 3);
    return td_arena_printf(arena, "%.*s%s%s%.*s", TD_BYTES_ARG(name), *mode || precision ? ":" : "",
                           mode, precision, "ppp");
}

static void write_event(struct td_trace *trace, int64_t id, const struct td_perf_event *event)
{
    bool by_frequency = event->flags & TD_PERF_BY_FREQUENCY;
    int64_t rate = event->period ? td_trace_quantity(trace, "perf_event", event->period) : TD_NULL;
    td_samples_add_event(
        trace, &(struct td_sampled_event_row){
                   .event_type_id = id,
                   .name = event->name,
                   .stored_name = event->stored_name,
                   .combined_name = event->combined_name,
                   .canonical_name = event->canonical_name,
                   .type = event->type,
                   .config = (int64_t)event->config,
                   .frequency = by_frequency ? rate : TD_NULL,
                   .period = by_frequency ? TD_NULL : rate,
                   .call_stack = td_str(td_perf_call_stack_mode(event)),
                   .sample_type = (int64_t)event->sample_type,
                   .read_format = (int64_t)event->read_format,
                   .flags = (int64_t)event->flags,
                   .clock_id = event->flags & TD_PERF_OWN_CLOCK ? event->clock_id : TD_NULL});
}

bool td_perf_events_name(struct td_trace *trace, struct td_perf_header *header,
                         const struct td_map *pmu_names, struct td_error *err)
{
    if (!read_descriptions(header))
        return td_perf_fail_feature(trace, header, TD_PERF_EVENT_DESC, err);
    read_simpleperf_names(trace, header);
    TD_VEC_EACH(event, &header->events) {
        g_autofree char *name = plain_name(event, pmu_names);
        event->canonical_name = td_perf_with_modifiers(&trace->arena, td_str(name), event->flags);
        event->stored_name = event->name;
        if (!event->name.size)
            event->name = event->canonical_name;
        if (!td_trace_check_memory(trace, 0, err))
            return false;
    }
    td_perf_combine_events(trace, header, pmu_names);
    TD_VEC_EACH(event, &header->events)
        write_event(trace, event - header->events.items, event);
    return td_trace_check_memory(trace, 0, err);
}
