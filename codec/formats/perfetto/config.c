#include "codec/formats/perfetto/config.h"

#include "codec/core/config.h"
#include "codec/core/settings.h"
#include "codec/core/unpack.h"

#include <glib.h>
#include <perfetto_config.pb-c.h>

/* What changes no number, or differs between equal runs. The duration is often only a limit. */
static const char *const uncompared[] = {
    "target_buffer", "duration_ms", "unique_session_name", "output_path", "pid",
    "target_pid",    "exclude_pid", "tids_to_trace",       NULL,
};

struct configs {
    struct td_trace *trace;
    struct td_scratch scratch;
};

/* Every setting is a set, which also serves for those of a repeated message. */
static void compare_by(cJSON *comparable, const char *key, const cJSON *value)
{
    cJSON *set = cJSON_GetObjectItemCaseSensitive(comparable, key);
    if (!set)
        set = cJSON_AddArrayToObject(comparable, key);
    if (!cJSON_IsArray(value))
        cJSON_AddItemToArray(set, cJSON_Duplicate(value, false));
    for (const cJSON *item = value->child; item; item = item->next)
        cJSON_AddItemToArray(set, cJSON_Duplicate(item, false));
}

static cJSON *message_json(struct td_scratch *scratch, const ProtobufCMessage *message,
                           const char *prefix, cJSON *comparable);

/* NULL if the field holds no message. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as our own message types, which are not recursive */
static cJSON *children_json(struct td_scratch *scratch, const ProtobufCMessage *message,
                            const ProtobufCFieldDescriptor *field, const char *key,
                            cJSON *comparable)
{
    size_t count = 0;
    ProtobufCMessage *const *children = td_message_children(message, field, &count);
    if (!count || field->descriptor == &pb__perfetto_data_source__descriptor)
        return NULL;
    /* A data source has one "..._config", whose name only repeats its own. */
    g_autofree char *prefix = message->descriptor == &pb__perfetto_source_config__descriptor
                                  ? g_strdup("")
                                  : g_strconcat(key, ".", NULL);
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return message_json(scratch, children[0], prefix, comparable);
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(list, message_json(scratch, children[i], prefix, comparable));
    return list;
}

/* Also adds its settings to `comparable`, under their paths. */
/* NOLINTNEXTLINE(misc-no-recursion): as above */
static cJSON *message_json(struct td_scratch *scratch, const ProtobufCMessage *message,
                           const char *prefix, cJSON *comparable)
{
    cJSON *json = cJSON_CreateObject();
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        g_autofree char *key = g_strconcat(prefix, field->name, NULL);
        bool is_message = field->type == PROTOBUF_C_TYPE_MESSAGE;
        cJSON *value = is_message ? children_json(scratch, message, field, key, comparable)
                                  : td_setting_json(scratch, message, field);
        if (!value)
            continue;
        cJSON_AddItemToObject(json, field->name, value);
        /* A data source's name is that of its row. */
        bool is_left_out = g_strv_contains(uncompared, field->name) || g_str_equal(key, "name");
        if (!is_message && !is_left_out && !cJSON_IsFalse(value) &&
            !td_setting_is_default(field, value))
            compare_by(comparable, key, value);
    }
    return json;
}

static void write_row(struct configs *configs, const ProtobufCMessage *message)
{
    cJSON *comparable = cJSON_CreateObject();
    cJSON *config = message_json(&configs->scratch, message, "", comparable);
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(config, "name"));
    td_config_write(configs->trace, name ? name : "perfetto", config, comparable);
    cJSON_Delete(config);
    cJSON_Delete(comparable);
}

static bool take_config(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct configs *configs = context;
    if (!td_trace_check_memory(configs->trace, packet->body.size * TD_BYTES_PER_CONFIG_BYTE, err))
        return false;
    td_arena_reset(&configs->scratch.arena);
    const Pb__PerfettoTraceConfig *config =
        td_unpack(&configs->scratch, &pb__perfetto_trace_config__descriptor, packet->body, err);
    if (!config)
        return false;
    write_row(configs, &config->base);
    for (size_t i = 0; i < config->n_data_sources; i++)
        if (config->data_sources[i]->config)
            write_row(configs, &config->data_sources[i]->config->base);
    return true;
}

bool td_perfetto_read_config(struct td_trace *trace, struct td_packets *packets,
                             struct td_error *err)
{
    struct configs configs = {trace, td_scratch_make(trace)};
    bool ok =
        td_packets_each(packets, TD_KINDS(TD_PACKET_TRACE_CONFIG), take_config, &configs, err);
    td_tally_move(&trace->tally, &configs.scratch.tally);
    td_arena_free(&configs.scratch.arena);
    return ok;
}
