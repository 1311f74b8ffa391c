#include "codec/formats/htrace/plugin_table.h"

#include <glib.h>

td_plugin_decoder td_ftrace_plugin, td_ffrt_plugin, td_memory_plugin, td_nativehook_plugin;
td_plugin_decoder td_arkts_plugin;
td_plugin_decoder td_cpu_plugin, td_process_plugin, td_diskio_plugin, td_network_plugin;
td_plugin_decoder td_gpu_plugin, td_hidump_plugin, td_hilog_plugin, td_hisysevent_plugin;

const struct td_plugin td_plugins[] = {
    /* First: it can supply the clock snapshot, and it tells a reused id's owners apart. */
    {"ftrace-plugin", "/data/local/tmp/libftrace_plugin.z.so", td_ftrace_plugin},
    {"memory-plugin", NULL, td_memory_plugin},
    {"process-plugin", NULL, td_process_plugin},
    {"cpu-plugin", NULL, td_cpu_plugin},
    {"diskio-plugin", NULL, td_diskio_plugin},
    {"network-plugin", NULL, td_network_plugin},
    {"gpu-plugin", NULL, td_gpu_plugin},
    {"hidump-plugin", "/data/local/tmp/libhidumpplugin.z.so", td_hidump_plugin},
    {"hilog-plugin", "/data/local/tmp/libhilogplugin.z.so", td_hilog_plugin},
    {"hisysevent-plugin", NULL, td_hisysevent_plugin},
    {"ffrt-profiler", NULL, td_ffrt_plugin},
    /* Last: their roll-ups need the process names that the others give. */
    {"nativehook", "hookdaemon", td_nativehook_plugin},
    {"arkts-plugin", NULL, td_arkts_plugin},
};

const size_t td_plugin_count = G_N_ELEMENTS(td_plugins);

bool td_plugin_find(struct td_bytes name, size_t *index)
{
    for (*index = 0; *index < td_plugin_count; ++*index) {
        const struct td_plugin *plugin = &td_plugins[*index];
        if (td_bytes_is(name, plugin->name) ||
            (plugin->old_name && td_bytes_is(name, plugin->old_name)))
            return true;
    }
    return false;
}

/* hidump's configuration can be the reason why it has no records, which its decoder reports. */
bool td_plugin_has_input(const struct td_plugin *plugin, const struct td_recording *recording)
{
    return recording->records.count ||
           (recording->config.size && plugin->decode == td_hidump_plugin);
}
