#include "recipe/message.h"

#include <config.pb-c.h>

#define CLOCKS                                                                               \
    "realtime mono mono_raw boot realtime_coarse mono_coarse realtime_alarm boot_alarm tai " \
    "process_cputime_id thread_cputime_id sgi_cycle"

/* What the device refuses, or replaces without a word. Zero and "" ask for its default.
 * A row without a message is for every plugin. */
static const struct rule {
    const char *message;
    struct td_option limit;
} rules[] = {
    {NULL, {.key = "pid", .min = 1, .max = INT32_MAX}},
    {NULL, {.key = "single_pid", .min = 1, .max = INT32_MAX}},
    {NULL, {.key = "expand_pids", .min = 1, .max = INT32_MAX}},
    {NULL, {.key = "smb_pages", .min = 1, .max = UINT32_MAX / 4096}}, /* its bytes are 32 bits */
    {"BufferConfig", {.needs = "pages"}},
    {"BufferConfig", {.key = "pages", .min = 1, .max = 131072}},
    {"ProfilerSessionConfig", {.key = "keep_alive_time", .min = 1000, .max = 3600000}},
    {"ProfilerSessionConfig", {.key = "split_file_max_size_mb", .min = 200, .max = UINT32_MAX}},
    {"ProfilerPluginConfig", {.key = "clock", .choices = CLOCKS}},
    {"TracePluginConfig", {.needs = "ftrace_events hitrace_categories hitrace_apps"}},
    {"TracePluginConfig", {.key = "buffer_size_kb", .min = 1024, .max = 524288}},
    {"TracePluginConfig", {.key = "flush_interval_ms", .min = 1, .max = 1800000}},
    {"TracePluginConfig", {.key = "flush_threshold_kb", .min = 1, .max = UINT32_MAX / 1024}},
    {"TracePluginConfig", {.key = "trace_period_ms", .min = 1, .max = 720000}},
    {"TracePluginConfig", {.key = "clock", .choices = "boot mono global local"}},
    {"NativeHookConfig", {.needs = "pid expand_pids process_name"}},
    {"NativeHookConfig", {.key = "filter_size", .min = 1, .max = 65535}},
    {"NativeHookConfig", {.key = "max_stack_depth", .min = 5, .max = UINT8_MAX}},
    {"NativeHookConfig", {.key = "max_js_stack_depth", .min = 1, .max = UINT8_MAX}},
    {"NativeHookConfig", {.key = "filter_napi_name", .pattern = ".{0,63}"}},
    {"NativeHookConfig", {.key = "clock", .choices = CLOCKS}},
    {"NativeHookConfig", {.key = "startup_mode", .needs = "process_name"}},
    {"NativeHookConfig", {.key = "save_file", .needs = "file_name"}},
    {"NativeHookConfig",
     {.key = "statistics_interval", .conflicts = "malloc_free_matching_interval"}},
    {"NativeHookConfig", {.key = "response_library_mode", .conflicts = "js_stack_report"}},
    {"CpuConfig", {.needs = "pid report_process_info"}},
    {"ProcessConfig", {.needs = "report_process_tree"}},
    {"MemoryConfig", {.key = "sys_meminfo_counters", .needs = "report_sysmem_mem_info"}},
    {"MemoryConfig", {.key = "sys_vmeminfo_counters", .needs = "report_sysmem_vmem_info"}},
    {"MemoryConfig", {.key = "report_smaps_mem_info", .needs = "pid"}},
    {"HidumpConfig", {.key = "sections", .min = 1, .max = 10}},
    {"HiperfPluginConfig", {.key = "duration", .min = 1, .max = 10000}},
    {"HiebpfConfig", {.needs = "cmd_line"}},
    {"HiebpfConfig", {.needs = "outfile_name"}},
};

static bool applies(const struct rule *rule, const ProtobufCMessageDescriptor *type)
{
    return !rule->message || strcmp(rule->message, type->short_name) == 0;
}

static const struct td_option *limit_of(const ProtobufCMessageDescriptor *type, const char *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (applies(&rules[i], type) && g_strcmp0(rules[i].limit.key, key) == 0)
            return &rules[i].limit;
    return NULL;
}

/* SmartPerf's spellings are accepted too: MEMINFO_ for PMEM_, and LOG_ before a level. */
static char *enum_names(const ProtobufCEnumDescriptor *type)
{
    GString *names = g_string_new(NULL);
    for (unsigned i = 0; i < type->n_values; i++) {
        const char *name = type->values[i].name;
        g_string_append(names, name);
        if (g_str_has_prefix(name, "PMEM_"))
            g_string_append_printf(names, "=MEMINFO_%s", name + strlen("PMEM_"));
        if (type == &pb__level__descriptor)
            g_string_append_printf(names, "=LOG_%s", name);
        g_string_append_c(names, ' ');
    }
    return g_string_free(names, false);
}

static cJSON *read_enum(const ProtobufCEnumDescriptor *type, const char *text, struct td_error *err)
{
    gint64 number = 0;
    const ProtobufCEnumValue *value =
        g_ascii_string_to_signed(text, 10, INT32_MIN, INT32_MAX, &number, NULL)
            ? protobuf_c_enum_descriptor_get_value(type, (int)number)
            : NULL;
    g_autofree char *names = enum_names(type);
    g_autofree char *name =
        value ? g_strdup(value->name) : td_recipe_name(text, names, "value", err);
    return name ? cJSON_CreateString(name) : NULL;
}

static cJSON *read_number(const ProtobufCFieldDescriptor *field, const struct td_option *limit,
                          const char *text, struct td_error *err)
{
    bool is_unsigned = field->type == PROTOBUF_C_TYPE_UINT32;
    struct td_option range = {.min = is_unsigned ? 0 : INT32_MIN,
                              .max = is_unsigned ? UINT32_MAX : INT32_MAX};
    bool is_default = field->label != PROTOBUF_C_LABEL_REPEATED && strcmp(text, "0") == 0;
    double number = 0;
    return td_check_number(limit && limit->max && !is_default ? limit : &range, text, &number, err)
               ? cJSON_CreateNumber(number)
               : NULL;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as our own message types, which are not recursive */
static cJSON *read_value(const ProtobufCFieldDescriptor *field, const struct td_option *limit,
                         const cJSON *value, struct td_error *err)
{
    g_autofree char *text = td_recipe_text(value);
    bool ok = false;
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return td_proto_read(field->descriptor, value, err);
    case PROTOBUF_C_TYPE_ENUM:
        return read_enum(field->descriptor, text, err);
    case PROTOBUF_C_TYPE_BOOL:
        ok = cJSON_IsBool(value) || TD_BAD_RECIPE(err, "must be true or false");
        break;
    case PROTOBUF_C_TYPE_BYTES:
        ok = cJSON_IsString(value) ? !limit || !*text || td_check_word(limit, text, err)
                                   : TD_BAD_RECIPE(err, "must be text, not %.80s", text);
        break;
    default:
        return read_number(field, limit, text, err);
    }
    return ok ? cJSON_Duplicate(value, false) : NULL;
}

static cJSON *read_field(const ProtobufCFieldDescriptor *field, const struct td_option *limit,
                         const cJSON *value, struct td_error *err)
{
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return read_value(field, limit, value, err);
    g_autoptr(cJSON) items = td_recipe_list(value);
    g_autoptr(cJSON) list = cJSON_CreateArray();
    for (const cJSON *item = items->child; item; item = item->next)
        if (!cJSON_AddItemToArray(list, read_value(field, limit, item, err)))
            return NULL;
    return g_steal_pointer(&list);
}

cJSON *td_proto_read(const ProtobufCMessageDescriptor *type, const cJSON *object,
                     struct td_error *err)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < type->n_fields; i++)
        g_string_append_printf(names, "%s ", type->fields[i].name);
    g_autoptr(cJSON) given = td_recipe_members(object, names->str, err);
    if (!given)
        return NULL;
    g_autoptr(cJSON) message = cJSON_CreateObject();
    for (unsigned i = 0; i < type->n_fields; i++) {
        const char *key = type->fields[i].name;
        const cJSON *value = cJSON_GetObjectItem(given, key);
        if (value &&
            !cJSON_AddItemToObject(message, key,
                                   read_field(&type->fields[i], limit_of(type, key), value, err))) {
            td_fail_within(err, "%s", key);
            return NULL;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (applies(&rules[i], type) && !td_check_relations(&rules[i].limit, message, err))
            return NULL;
    return g_steal_pointer(&message);
}

/* hiprofiler_cmd cuts the text at "plugin_name", "config_data" and braces before it parses it,
 * even inside quotes. An octal escape hides them from that search. */
void td_proto_quote(const char *text, GString *out)
{
    g_string_append_c(out, '"');
    for (const char *at = text; *at; at++) {
        bool hide = strchr("{}\"\\", *at) || g_ascii_iscntrl(*at) ||
                    strncmp(at, "plugin_name", strlen("plugin_name")) == 0 ||
                    strncmp(at, "config_data", strlen("config_data")) == 0;
        g_string_append_printf(out, hide ? "\\%03o" : "%c", (unsigned char)*at);
    }
    g_string_append_c(out, '"');
}

static void print_value(const ProtobufCFieldDescriptor *field, const cJSON *value, int indent,
                        GString *out)
{
    g_string_append_printf(out, "%*s%s", indent, "", field->name);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        g_string_append(out, " {\n");
        td_proto_print(field->descriptor, value, indent + 2, out);
        g_string_append_printf(out, "%*s}", indent, "");
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        td_proto_quote(value->valuestring, g_string_append(out, ": "));
    } else {
        g_autofree char *text = td_recipe_text(value);
        g_string_append_printf(out, ": %s", text);
    }
    g_string_append_c(out, '\n');
}

void td_proto_print(const ProtobufCMessageDescriptor *type, const cJSON *message, int indent,
                    GString *out)
{
    for (const cJSON *member = message->child; member; member = member->next) {
        g_autoptr(cJSON) values = td_recipe_list(member);
        for (const cJSON *value = values->child; value; value = value->next)
            print_value(protobuf_c_message_descriptor_get_field_by_name(type, member->string),
                        value, indent, out);
    }
}
/* NOLINTEND(misc-no-recursion) */
