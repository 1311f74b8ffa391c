#include "codec/formats/htrace/plugins/config.h"

#include "codec/core/config.h"
#include "codec/core/settings.h"
#include "codec/core/unpack.h"
#include "codec/formats/htrace/plugins/plugin.h"

#include <config.pb-c.h>
#include <glib.h>

const struct td_config_type td_config_types[] = {
    {"arkts-plugin", &pb__ark_tsconfig__descriptor, .polled = false},
    {"cpu-plugin", &pb__cpu_config__descriptor, .polled = true},
    {"diskio-plugin", &pb__diskio_config__descriptor, .polled = true},
    {"ffrt-profiler", &pb__ffrt_profiler_config__descriptor, .polled = false},
    {"ftrace-plugin", &pb__trace_plugin_config__descriptor, .polled = false},
    {"gpu-plugin", &pb__gpu_config__descriptor, .polled = false},
    {"hidump-plugin", &pb__hidump_config__descriptor, .polled = false},
    {"hiebpf-plugin", &pb__hiebpf_config__descriptor, .polled = false},
    {"hilog-plugin", &pb__hilog_config__descriptor, .polled = false},
    {"hiperf-plugin", &pb__hiperf_plugin_config__descriptor, .polled = false},
    {"hisysevent-plugin", &pb__hisysevent_config__descriptor, .polled = false},
    {"memory-plugin", &pb__memory_config__descriptor, .polled = true},
    {"nativehook", &pb__native_hook_config__descriptor, .polled = false},
    {"network-plugin", &pb__network_config__descriptor, .polled = true},
    {"network-profiler", &pb__network_profiler_config__descriptor, .polled = false},
    {"process-plugin", &pb__process_config__descriptor, .polled = true},
    {"xpower-plugin", &pb__xpower_config__descriptor, .polled = true},
};

const size_t td_config_type_count = G_N_ELEMENTS(td_config_types);

/* What differs between equal runs: ids and output paths. As fields of any plugin... */
static const char *const varying_fields[] = {
    "pid",          "single_pid",         "expand_pids",     "file_name",
    "outfile_name", "split_outfile_name", "raw_data_prefix", NULL,
};

/* ...and as flags in the command lines of hiperf and hiebpf. */
static const char *const command_fields[] = {"record_args", "cmd_line", NULL};
static const char *const varying_flags[] = {
    "-p", "-t", "-o", "--exclude-tid", "--symbol-dir", "--pids", "--output_file", NULL,
};

bool td_configs_keep(struct td_trace *trace, struct td_configs *configs, struct td_bytes plugin,
                     const struct td_record *record)
{
    for (size_t i = 0; i < td_config_type_count; i++) {
        if (!td_bytes_is(plugin, td_config_types[i].plugin))
            continue;
        if (!configs->records)
            configs->records = td_heap_zeroed(trace->heap, td_config_type_count * sizeof *record);
        configs->records[i] = *record;
        return true;
    }
    return false;
}

/* "-f 1000  -p 4711" gives "-f 1000 -p": that it had a target stays, and which one goes. */
static cJSON *comparable_command(const char *command)
{
    g_auto(GStrv) words = g_strsplit(command, " ", 0);
    g_autoptr(GString) kept = g_string_new(NULL);
    const char *previous = "";
    for (char **word = words; *word; word++) {
        if (!**word)
            continue;
        if (!g_strv_contains(varying_flags, previous))
            g_string_append_printf(kept, "%s%s", kept->len ? " " : "", *word);
        previous = *word;
    }
    return cJSON_CreateString(kept->str);
}

static void add_field(cJSON *config, cJSON *comparable, const ProtobufCFieldDescriptor *field,
                      cJSON *value)
{
    cJSON_AddItemToObject(config, field->name, value);
    if (td_setting_is_default(field, value) || g_strv_contains(varying_fields, field->name))
        return;
    cJSON_AddItemToObject(comparable, field->name,
                          g_strv_contains(command_fields, field->name)
                              ? comparable_command(value->valuestring)
                              : cJSON_Duplicate(value, true));
}

static void write_row(struct td_trace *trace, struct td_scratch *scratch,
                      const struct td_config_type *type, const ProtobufCMessage *message,
                      uint32_t interval)
{
    cJSON *config = cJSON_CreateObject(), *comparable = cJSON_CreateObject();
    /* With its unit, as nativehook has a sample_interval of its own, in bytes. */
    cJSON_AddItemToObject(config, "sample_interval_ms",
                          interval ? cJSON_CreateNumber(interval) : cJSON_CreateNull());
    if (interval && type->polled)
        cJSON_AddNumberToObject(comparable, "sample_interval_ms", interval);
    for (unsigned i = 0; i < type->message->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->message->fields[i];
        add_field(config, comparable, field, td_setting_json(scratch, message, field));
    }
    td_config_write(trace, type->plugin, config, comparable);
    cJSON_Delete(config);
    cJSON_Delete(comparable);
}

static bool write_config(struct td_trace *trace, const struct td_config_type *type,
                         const struct td_record *record, struct td_error *err)
{
    if (!td_trace_check_memory(trace, record->data.size * TD_BYTES_PER_CONFIG_BYTE, err))
        return false;
    struct td_scratch scratch = td_scratch_make(trace);
    const ProtobufCMessage *message = td_unpack(&scratch, type->message, record->data, err);
    if (message)
        write_row(trace, &scratch, type, message, record->sample_interval);
    td_tally_move(&trace->tally, &scratch.tally);
    td_arena_free(&scratch.arena);
    return message;
}

bool td_configs_write(struct td_trace *trace, const struct td_configs *configs,
                      struct td_error *err)
{
    for (size_t i = 0; configs->records && i < td_config_type_count; i++)
        if (configs->records[i].name.size &&
            !write_config(trace, &td_config_types[i], &configs->records[i], err))
            return td_fail_within(err, "%s", td_config_types[i].plugin);
    return true;
}
