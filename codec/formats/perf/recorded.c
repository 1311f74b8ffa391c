/* The attrs say what the kernel was asked for, however it was spelt and whatever the recorder's
 * defaults are. So they decide, and the command line adds only what they do not show. */
#include "codec/formats/perf/recorded.h"

#include "base/json.h"
#include "codec/core/config.h"
#include "codec/formats/perf/events.h"
#include "codec/formats/perf/options/options.h"
#include "codec/formats/perf/sample.h"

#include <glib.h>
#include <inttypes.h>

/* cJSON does not draw on the trace's heap, so its needs are estimated ahead. */
enum {
    BYTES_PER_EVENT = 4096,
    BYTES_PER_COMMAND_BYTE = 128,
};

/* simpleperf gives an event that it only counts a period that never ends. */
#define ENDLESS_PERIOD (UINT64_C(1) << 62)

/* The first key that is set decides. */
static const struct {
    const char *key, *target;
} targets[] = {
    {"cgroups", "cgroup"}, {"app", "app"},   {"pids", "process"},
    {"tids", "thread"},    {"user", "user"}, {"system_wide", "system"},
};

/* By bit of branch_sample_type. */
static const char *const branch_filters[] = {
    "u",     "k",     "hv",    "any",  "any_call", "any_ret", "ind_call",
    "abort", "in_tx", "no_tx", "cond", "stack",    "ind_jmp", "call",
};

static const struct td_recorder *recorder_of(const struct td_perf_header *header,
                                             char *const *arguments)
{
    if (header->dialect == TD_PERF_HIPERF)
        return &td_hiperf;
    /* Old simpleperf files have the layout of Linux perf's. */
    g_autofree char *program = g_path_get_basename(arguments && *arguments ? *arguments : "");
    bool is_simpleperf = header->dialect == TD_PERF_SIMPLEPERF || strstr(program, "simpleperf");
    return is_simpleperf ? &td_simpleperf : &td_linux_perf;
}

static const char *target_of(const struct td_recorder *recorder, const cJSON *options)
{
    if (!options)
        return "unknown";
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
        if (td_option_is_set(options, targets[i].key))
            return targets[i].target;
    bool is_linux = recorder == &td_linux_perf; /* it then records everything on its CPUs */
    if (td_option_is_set(options, "command") && !(is_linux && td_option_is_set(options, "cpus")))
        return "command";
    return is_linux ? "system" : "unknown";
}

/* "cycles@4000Hz", "sched:sched_switch@1", or the name alone for what is only counted. */
static cJSON *event_text(const struct td_perf_event *event)
{
    struct td_bytes name = event->canonical_name;
    g_autofree char *valid = g_utf8_make_valid((const char *)name.data, (gssize)name.size);
    g_autofree char *text = g_strdup_printf("%s@%" PRIu64 "%s", valid, event->period,
                                            event->flags & TD_PERF_BY_FREQUENCY ? "Hz" : "");
    return cJSON_CreateString(event->period && event->period < ENDLESS_PERIOD ? text : valid);
}

static cJSON *call_stack_text(const struct td_perf_event *event)
{
    const char *mode = td_perf_call_stack_mode(event);
    g_autofree char *sized = g_strdup_printf("%s,%" PRIu32, mode, event->user_stack_size);
    return cJSON_CreateString(td_perf_has(event, TD_PERF_STACK_USER) ? sized : mode);
}

static cJSON *branch_filter_list(uint64_t bits)
{
    cJSON *list = cJSON_CreateArray();
    for (size_t bit = 0; bit < G_N_ELEMENTS(branch_filters); bit++)
        if (bits >> bit & 1)
            cJSON_AddItemToArray(list, cJSON_CreateString(branch_filters[bit]));
    return list;
}

static void add_attrs(cJSON *effective, const struct td_perf_header *header)
{
    cJSON *events = cJSON_AddArrayToObject(effective, "events");
    cJSON *call_stacks = cJSON_AddArrayToObject(effective, "call_stack");
    uint64_t branch_bits = 0;
    TD_VEC_EACH(event, &header->events) {
        if (td_perf_is_dummy(event))
            continue;
        cJSON_AddItemToArray(events, event_text(event));
        cJSON_AddItemToArray(call_stacks, call_stack_text(event));
        branch_bits |= td_perf_has(event, TD_PERF_BRANCH_STACK) ? event->branch_sample_type : 0;
    }
    cJSON_AddItemToObject(effective, "branch_filter", branch_filter_list(branch_bits));
}

/* Linux perf's "--call-graph fp,8" keeps 8 frames of each stack. */
static void add_stack_depth(cJSON *effective, const cJSON *options)
{
    const char *mode = td_json_text(options, "call_stack");
    if (mode && g_str_has_prefix(mode, "fp,"))
        cJSON_AddStringToObject(effective, "stack_depth", mode + strlen("fp,"));
}

static void add_options(cJSON *effective, const struct td_recorder *recorder, const cJSON *options)
{
    for (size_t i = 0; options && i < recorder->option_count; i++) {
        const char *key = recorder->options[i].key;
        if (recorder->options[i].compared)
            cJSON_AddItemToObject(
                effective, key,
                cJSON_Duplicate(cJSON_GetObjectItemCaseSensitive(options, key), true));
    }
}

bool td_perf_write_config(struct td_trace *trace, const struct td_perf_header *header,
                          char *const *arguments, struct td_error *err)
{
    size_t needed = header->events.count * BYTES_PER_EVENT +
                    header->features[TD_PERF_CMDLINE].left * BYTES_PER_COMMAND_BYTE;
    if (!td_trace_check_memory(trace, needed, err))
        return false;

    const struct td_recorder *recorder = recorder_of(header, arguments);
    cJSON *options = arguments && *arguments ? td_options_parse(recorder, arguments) : NULL;
    cJSON *config = cJSON_CreateObject();
    cJSON_AddItemToObject(config, "options", options ? options : cJSON_CreateNull());

    cJSON *effective = cJSON_AddObjectToObject(config, "effective");
    cJSON_AddStringToObject(effective, "target", target_of(recorder, options));
    add_attrs(effective, header);
    add_options(effective, recorder, options);
    add_stack_depth(effective, options);
    td_config_write(trace, recorder->name, config, effective);
    cJSON_Delete(config);
    return true;
}
