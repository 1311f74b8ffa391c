#include "recipe/plugins.h"

enum {
    LINUX_MAX_BUFFER_KB = 65536,
    KB_PER_PAGE = 4,
    MAX_RESPONSE_LIBRARY_PROCESSES = 8,
};

/* Settings that nativehook turns on for the sake of others. */
static const struct {
    const char *key, *causes;
} forced[] = {
    {"fp_unwind", "response_library_mode"},
    {"offline_symbolization", "response_library_mode"},
    {"record_accurately", "statistics_interval malloc_free_matching_interval"},
    {"callframe_compress", "offline_symbolization response_library_mode statistics_interval "
                           "malloc_free_matching_interval"},
    {"string_compressed", "callframe_compress offline_symbolization response_library_mode "
                          "statistics_interval malloc_free_matching_interval"},
};

static bool check_ftrace(const cJSON *config, enum td_kernel kernel, struct td_error *err)
{
    const cJSON *size = cJSON_GetObjectItem(config, "buffer_size_kb");
    int kb = size ? size->valueint : 0;
    if (kernel == TD_KERNEL_LINUX && kb > LINUX_MAX_BUFFER_KB)
        return TD_BAD_RECIPE(err,
                             "buffer_size_kb: on Linux the recorder cuts %d to %d; "
                             "ask for no more" TD_OR_HONGMENG,
                             kb, LINUX_MAX_BUFFER_KB);
    if (kb % KB_PER_PAGE)
        return TD_BAD_RECIPE(err, "buffer_size_kb: the recorder rounds %d down to pages; use %d",
                             kb, kb - kb % KB_PER_PAGE);
    return true;
}

static bool check_hidump(const cJSON *config, struct td_error *err)
{
    return td_any_is_set(config, "sections") ||
           TD_BAD_RECIPE(err, "it needs sections, from 1 to 10: without it, releases from 5.0 "
                              "report only the seconds that had no frame");
}

static bool check_nativehook(const cJSON *config, struct td_error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(forced); i++)
        if (cJSON_IsFalse(cJSON_GetObjectItem(config, forced[i].key)) &&
            td_any_is_set(config, forced[i].causes))
            return TD_BAD_RECIPE(err,
                                 "%s cannot be false; leave it out, since the recorder turns "
                                 "it on with any of: %s",
                                 forced[i].key, forced[i].causes);
    if (td_any_is_set(config, "response_library_mode") &&
        cJSON_GetArraySize(cJSON_GetObjectItem(config, "expand_pids")) >
            MAX_RESPONSE_LIBRARY_PROCESSES)
        return TD_BAD_RECIPE(err, "expand_pids: give at most %d with response_library_mode",
                             MAX_RESPONSE_LIBRARY_PROCESSES);
    return true;
}

static bool check_clock_id(const cJSON *config, struct td_error *err)
{
    const char *clock = td_json_text(config, "clock_id");
    return (clock && strcmp(clock, "UNKNOW") != 0) ||
           TD_BAD_RECIPE(err, "it does not start without a clock_id; use BOOTTIME");
}

bool td_plugin_check(const char *plugin, const cJSON *config, enum td_kernel kernel,
                     struct td_error *err)
{
    if (strcmp(plugin, "ftrace-plugin") == 0)
        return check_ftrace(config, kernel, err);
    if (strcmp(plugin, "hidump-plugin") == 0)
        return check_hidump(config, err);
    if (strcmp(plugin, "nativehook") == 0)
        return check_nativehook(config, err);
    if (strcmp(plugin, "ffrt-profiler") == 0 || strcmp(plugin, "network-profiler") == 0)
        return check_clock_id(config, err);
    return true;
}
