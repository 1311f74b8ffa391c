/* Each writer takes the keys that it has a counterpart for out of a copy of the settings. What is
 * left is warned of, so a key that recipes gain later cannot be dropped silently.
 *
 * A device refuses a field that its release lacks, so recent fields are avoided. */
#include "recipe/perfetto.h"

#include "recipe/message.h"

#include <config.pb-c.h>

enum {
    KB_PER_PAGE = 4,
    DEFAULT_BUFFER_KB = 65536,
    FILE_WRITE_PERIOD_MS = 1000,
    MIN_SYSTEM_POLL_MS = 10,
    MIN_PROCESS_POLL_MS = 100,
    MIN_HEAP_PAGES = 2,
    MAX_HEAP_PAGES = 65536, /* the last power of two below heapprofd's 500 MiB */
};

/* hitrace's categories, and atrace's for the same part of the system. */
static const struct {
    const char *hitrace, *atrace;
} categories[] = {
    {"ability", "am"},   {"ace", "view"},       {"animation", "view"},
    {"ark", "dalvik"},   {"graphic", "gfx"},    {"binder", "binder_driver"},
    {"musl", "bionic"},  {"net", "network"},    {"multimodalinput", "input"},
    {"rpc", "aidl"},     {"nweb", "webview"},   {"window", "wm"},
    {"zaudio", "audio"}, {"zcamera", "camera"}, {"zmedia", "video"},
};

/* These pass as they are. One name that atrace does not know would stop all of its markers. */
#define ATRACE_CATEGORIES                                                                          \
    "adb aidl am audio binder_driver binder_lock bionic camera dalvik database disk freq gfx hal " \
    "i2c idle input irq irqoff load membus memory memreclaim mmc network nnapi pagecache pm "      \
    "power preemptoff regulators res sched sm ss sync thermal vibrator video view webview wm "     \
    "workq"

/* hiperf's events that are in Perfetto's enum Counter, there in capitals and with underscores. */
#define COUNTERS                                                                                \
    "sw-cpu-clock sw-task-clock sw-page-faults sw-page-faults-min sw-page-faults-maj "          \
    "sw-context-switches sw-cpu-migrations sw-alignment-faults sw-emulation-faults "            \
    "hw-cpu-cycles hw-instructions hw-cache-references hw-cache-misses hw-branch-instructions " \
    "hw-branch-misses hw-bus-cycles hw-stalled-cycles-frontend hw-stalled-cycles-backend "      \
    "hw-ref-cpu-cycles"

struct writer {
    GString *out;
    int depth;
    GPtrArray *warnings;
    const char *part;       /* of the recipe, for warnings */
    double interval_ms;     /* the plugin's */
    double process_poll_ms; /* 0 if no plugin asks for the memory of processes */
    bool wants_frames;
    int sources;
};

/* ---- Text format ---- */

__attribute__((format(printf, 2, 3))) static void line(struct writer *w, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_printf(w->out, "%*s", 2 * w->depth, "");
    g_string_append_vprintf(w->out, format, arguments);
    g_string_append_c(w->out, '\n');
    va_end(arguments);
}

static void begin(struct writer *w, const char *field)
{
    line(w, "%s {", field);
    w->depth++;
}

static void end(struct writer *w)
{
    w->depth--;
    line(w, "}");
}

static void write_text(struct writer *w, const char *field, const char *text)
{
    g_autoptr(GString) quoted = g_string_new(NULL);
    td_proto_quote(text, quoted);
    line(w, "%s: %s", field, quoted->str);
}

/* `message` is the field for the source's own settings, or NULL. */
static void begin_source(struct writer *w, const char *name, const char *message)
{
    w->sources++;
    begin(w, "data_sources");
    begin(w, "config");
    write_text(w, "name", name);
    if (message)
        begin(w, message);
}

static void end_source(struct writer *w)
{
    while (w->depth)
        end(w);
}

/* ---- Taking settings ---- */

static bool is_among(const char *word, const char *words)
{
    g_auto(GStrv) list = g_strsplit(words, " ", 0);
    return g_strv_contains((const char *const *)list, word);
}

static void warn_left_out(struct writer *w, const char *what)
{
    g_ptr_array_add(w->warnings, g_strdup_printf("%s: left out for Perfetto: %s", w->part, what));
}

static void warn_of_item(struct writer *w, const char *key, const char *item)
{
    g_autofree char *what = g_strdup_printf("%s \"%.80s\"", key, item);
    warn_left_out(w, what);
}

static void warn_of_rest(struct writer *w, const cJSON *settings)
{
    g_autoptr(GString) keys = g_string_new(NULL);
    for (const cJSON *member = settings->child; member; member = member->next)
        if (td_any_is_set(settings, member->string))
            g_string_append_printf(keys, "%s%s", keys->len ? ", " : "", member->string);
    if (keys->len)
        warn_left_out(w, keys->str);
}

/* Whether it was set. */
static bool take(cJSON *settings, const char *key)
{
    bool was_set = td_any_is_set(settings, key);
    cJSON_DeleteItemFromObject(settings, key);
    return was_set;
}

/* 0 if it is not set. */
static double number_of(const cJSON *settings, const char *key)
{
    const cJSON *value = cJSON_GetObjectItem(settings, key);
    return cJSON_IsNumber(value) ? value->valuedouble : 0;
}

static double take_number(cJSON *settings, const char *key)
{
    double number = number_of(settings, key);
    take(settings, key);
    return number;
}

static cJSON *take_list(cJSON *settings, const char *key)
{
    cJSON *list = td_any_is_set(settings, key) ? td_recipe_list(cJSON_GetObjectItem(settings, key))
                                               : cJSON_CreateArray();
    take(settings, key);
    return list;
}

/* Takes a setting that asks for what Perfetto does anyway. */
static void take_if(cJSON *settings, const char *key, const char *value)
{
    if (g_strcmp0(td_json_text(settings, key), value) == 0)
        take(settings, key);
}

/* Takes a setting that differs only in its name. */
static void copy(struct writer *w, cJSON *settings, const char *key, const char *field)
{
    g_autoptr(cJSON) values = take_list(settings, key);
    for (const cJSON *value = values->child; value; value = value->next) {
        g_autofree char *text = td_recipe_text(value);
        if (cJSON_IsString(value))
            write_text(w, field, text);
        else
            line(w, "%s: %s", field, text);
    }
}

static double poll_ms(struct writer *w, double least)
{
    if (w->interval_ms < least)
        g_ptr_array_add(w->warnings,
                        g_strdup_printf("%s: sample_interval is raised to Perfetto's least, %.0f",
                                        w->part, least));
    return MAX(w->interval_ms, least);
}

/* ---- The plugins ---- */

static const char *atrace_category(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(categories); i++)
        if (strcmp(name, categories[i].hitrace) == 0)
            return categories[i].atrace;
    return is_among(name, ATRACE_CATEGORIES) ? name : NULL;
}

/* Returns whether "app" is among them, which is no category on Android. */
static bool write_categories(struct writer *w, cJSON *config)
{
    g_autoptr(cJSON) names = take_list(config, "hitrace_categories");
    g_autoptr(GHashTable) written = g_hash_table_new(g_str_hash, g_str_equal);
    bool has_app = false;
    for (const cJSON *name = names->child; name; name = name->next) {
        const char *category = atrace_category(name->valuestring);
        if (strcmp(name->valuestring, "app") == 0)
            has_app = true;
        else if (!category)
            warn_of_item(w, "hitrace_categories", name->valuestring);
        else if (g_hash_table_add(written, (char *)category))
            write_text(w, "atrace_categories", category);
    }
    w->wants_frames |= g_hash_table_contains(written, "gfx");
    return has_app;
}

static bool write_ftrace(struct writer *w, cJSON *config, struct td_error *err)
{
    begin_source(w, "linux.ftrace", "ftrace_config");
    size_t empty = w->out->len;
    copy(w, config, "ftrace_events", "ftrace_events");
    if (write_categories(w, config) && !td_any_is_set(config, "hitrace_apps"))
        write_text(w, "atrace_apps", "*");
    copy(w, config, "hitrace_apps", "atrace_apps");
    if (w->out->len == empty)
        return TD_BAD_RECIPE(err, "Perfetto has none of its hitrace_categories");
    copy(w, config, "buffer_size_kb", "buffer_size_kb");
    copy(w, config, "trace_period_ms", "drain_period_ms");
    copy(w, config, "parse_ksyms", "symbolize_ksyms");
    take_if(config, "clock", "boot");
    begin(w, "compact_sched");
    line(w, "enabled: true");
    end_source(w);
    return true;
}

/* The two systems' enums have the same names, but for their prefixes and those after `last`. */
static void write_counters(struct writer *w, cJSON *config, const char *key,
                           const ProtobufCEnumDescriptor *type, int last, const char *field)
{
    g_autoptr(cJSON) names = take_list(config, key);
    g_autofree char *prefix = g_ascii_strup(field, -1);
    for (const cJSON *name = names->child; name; name = name->next) {
        if (protobuf_c_enum_descriptor_get_value_by_name(type, name->valuestring)->value > last)
            warn_of_item(w, key, name->valuestring);
        else
            line(w, "%s_counters: %s%s", field, prefix, strchr(name->valuestring, '_'));
    }
}

static bool write_memory(struct writer *w, cJSON *config, struct td_error *err G_GNUC_UNUSED)
{
    take(config, "report_process_tree");
    if (take(config, "report_process_mem_info"))
        w->process_poll_ms = poll_ms(w, MIN_PROCESS_POLL_MS);
    if (!td_any_is_set(config, "report_sysmem_mem_info report_sysmem_vmem_info"))
        return true;
    double period = poll_ms(w, MIN_SYSTEM_POLL_MS);
    begin_source(w, "linux.sys_stats", "sys_stats_config");
    if (take(config, "report_sysmem_mem_info"))
        line(w, "meminfo_period_ms: %.0f", period);
    write_counters(w, config, "sys_meminfo_counters", &pb__sys_meminfo_type__descriptor,
                   PB__SYS_MEMINFO_TYPE__PMEM_CMA_FREE, "meminfo");
    if (take(config, "report_sysmem_vmem_info"))
        line(w, "vmstat_period_ms: %.0f", period);
    write_counters(w, config, "sys_vmeminfo_counters", &pb__sys_vmeminfo_type__descriptor, INT_MAX,
                   "vmstat");
    end_source(w);
    return true;
}

static bool write_cpu(struct writer *w, cJSON *config, struct td_error *err G_GNUC_UNUSED)
{
    take(config, "report_process_info");
    begin_source(w, "linux.sys_stats", "sys_stats_config");
    line(w, "stat_period_ms: %.0f", poll_ms(w, MIN_SYSTEM_POLL_MS));
    line(w, "stat_counters: STAT_CPU_TIMES");
    end_source(w);
    return true;
}

/* Every configuration lists the processes. */
static bool write_process(struct writer *w G_GNUC_UNUSED, cJSON *config,
                          struct td_error *err G_GNUC_UNUSED)
{
    take(config, "report_process_tree");
    return true;
}

static bool write_hidump(struct writer *w, cJSON *config, struct td_error *err G_GNUC_UNUSED)
{
    w->wants_frames |= take(config, "report_fps");
    take(config, "sections"); /* the timeline has every frame */
    return true;
}

static bool write_heap(struct writer *w, cJSON *config, struct td_error *err)
{
    if (td_any_is_set(config, "malloc_disable"))
        return TD_BAD_RECIPE(err, "malloc_disable: Perfetto's heap profiler records only malloc");
    take(config, "mmap_disable");
    take_if(config, "clock", "boot");
    begin_source(w, "android.heapprofd", "heapprofd_config");
    double bytes = take_number(config, "sample_interval");
    line(w, "sampling_interval_bytes: %.0f", MAX(bytes, 1));
    copy(w, config, "process_name", "process_cmdline");
    copy(w, config, "pid", "pid");
    copy(w, config, "expand_pids", "pid");
    copy(w, config, "blocked", "block_client");
    copy(w, config, "startup_mode", "no_running");
    unsigned pages = (unsigned)number_of(config, "smb_pages");
    if (pages >= MIN_HEAP_PAGES && pages <= MAX_HEAP_PAGES && !(pages & (pages - 1)))
        line(w, "shmem_size_bytes: %.0f", take_number(config, "smb_pages") * KB_PER_PAGE * 1024);
    double seconds = number_of(config, "statistics_interval");
    if (seconds > 0 && seconds * 1000 <= UINT32_MAX) {
        begin(w, "continuous_dump_config");
        line(w, "dump_interval_ms: %.0f", take_number(config, "statistics_interval") * 1000);
    }
    end_source(w);
    return true;
}

static void write_enum(struct writer *w, const char *field_and_prefix, const char *name)
{
    g_autofree char *upper = g_strdelimit(g_ascii_strup(name, -1), "-", '_');
    line(w, "%s%s", field_and_prefix, upper);
}

static void write_sampled_event(struct writer *w, const char *event, cJSON *options)
{
    begin_source(w, "linux.perf", "perf_event_config");
    begin(w, "timebase");
    write_enum(w, "counter: ", event);
    copy(w, options, "frequency", "frequency");
    copy(w, options, "period", "period");
    const char *clock = td_json_text(options, "clock");
    if (clock && is_among(clock, "realtime monotonic monotonic_raw boottime")) {
        write_enum(w, "timestamp_clock: PERF_CLOCK_", clock);
        take(options, "clock");
    }
    end(w);
    begin(w, "callstack_sampling");
    take_if(options, "call_stack", "dwarf");
    take(options, "system_wide");
    begin(w, "scope");
    copy(w, options, "app", "target_cmdline");
    copy(w, options, "pids", "target_pid");
    copy(w, options, "exclude_processes", "exclude_cmdline");
    end_source(w);
}

/* Takes the options that only hold hiperf's defaults. */
static void take_defaults(cJSON *options)
{
    g_autoptr(cJSON) defaults = td_options_parse(&td_hiperf, (char *[]){"hiperf", "record", NULL});
    for (const cJSON *member = defaults->child; member; member = member->next)
        if (cJSON_Compare(member, cJSON_GetObjectItem(options, member->string), true))
            take(options, member->string);
}

/* `words` are those of a `hiperf record` command. */
static bool write_sampling(struct writer *w, char *const *words, struct td_error *err)
{
    /* Without these it would sample other threads or events than the recipe's. */
    static const char *const essential[] = {"tids", "command",      "groups",
                                            "cpus", "exclude_tids", "exclude_threads"};
    g_autoptr(cJSON) options = td_options_parse(&td_hiperf, words);
    for (size_t i = 0; i < G_N_ELEMENTS(essential); i++)
        if (td_any_is_set(options, essential[i]))
            return TD_BAD_RECIPE(err, "%s cannot be written for Perfetto", essential[i]);
    g_autoptr(cJSON) events = take_list(options, "events");
    for (const cJSON *event = events->child; event; event = event->next) {
        if (!is_among(event->valuestring, COUNTERS))
            return TD_BAD_RECIPE(err, "events: \"%.80s\" is not one of Perfetto's: " COUNTERS,
                                 event->valuestring);
        g_autoptr(cJSON) rest = cJSON_Duplicate(options, true);
        write_sampled_event(w, event->valuestring, rest);
        if (!event->next) {
            take_defaults(rest);
            warn_of_rest(w, rest);
        }
    }
    return true;
}

static bool write_hiperf(struct writer *w, cJSON *config, struct td_error *err)
{
    g_autofree char *command =
        g_strconcat("hiperf record ", td_json_text(config, "record_args"), NULL);
    g_auto(GStrv) words = g_regex_split_simple(" +", g_strstrip(command), 0, 0);
    take(config, "record_args");
    take_if(config, "outfile_name", TD_HIPERF_PLUGIN_OUTPUT);
    return write_sampling(w, words, err);
}

static const struct {
    const char *plugin;
    bool (*write)(struct writer *w, cJSON *config, struct td_error *err);
} writers[] = {
    {"ftrace-plugin", write_ftrace},   {"memory-plugin", write_memory}, {"cpu-plugin", write_cpu},
    {"process-plugin", write_process}, {"hidump-plugin", write_hidump}, {"nativehook", write_heap},
    {"hiperf-plugin", write_hiperf},
};

static bool write_plugin(struct writer *w, const struct td_recipe_plugin *plugin,
                         struct td_error *err)
{
    w->part = plugin->type->plugin;
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        if (strcmp(writers[i].plugin, w->part) != 0)
            continue;
        g_autoptr(cJSON) common = cJSON_Duplicate(plugin->common, true);
        g_autoptr(cJSON) config = cJSON_Duplicate(plugin->config, true);
        w->interval_ms = take_number(common, "sample_interval");
        if (!writers[i].write(w, config, err))
            return td_fail_within(err, "%s", w->part);
        warn_of_rest(w, common);
        warn_of_rest(w, config);
        return true;
    }
    warn_left_out(w, "the whole plugin");
    return true;
}

/* ---- The session ---- */

/* One buffer for all sources, which is emptied into the file as hiprofiler's are. */
static void write_buffer(struct writer *w, cJSON *config)
{
    g_autoptr(cJSON) buffers = take_list(config, "buffers");
    double kb = 0;
    bool discards = false;
    for (const cJSON *buffer = buffers->child; buffer; buffer = buffer->next) {
        kb += number_of(buffer, "pages") * KB_PER_PAGE;
        discards |= g_strcmp0(td_json_text(buffer, "policy"), "FLATTEN") == 0;
    }
    begin(w, "buffers");
    line(w, "size_kb: %.0f", kb > 0 ? kb : DEFAULT_BUFFER_KB);
    line(w, "fill_policy: %s", discards ? "DISCARD" : "RING_BUFFER");
    end(w);
    line(w, "write_into_file: true");
    line(w, "file_write_period_ms: %d", FILE_WRITE_PERIOD_MS);
}

static void write_session(struct writer *w, const cJSON *request)
{
    g_autoptr(cJSON) rest = request ? cJSON_Duplicate(request, true) : cJSON_CreateObject();
    g_autoptr(cJSON) config = cJSON_DetachItemFromObject(rest, "session_config");
    if (!config)
        config = cJSON_CreateObject();
    w->part = "the recipe";
    warn_of_rest(w, rest);
    w->part = "session_config";
    write_buffer(w, config);
    copy(w, config, "sample_duration", "duration_ms");
    take_if(config, "session_mode", "OFFLINE");
    warn_of_rest(w, config);
}

/* Those that several plugins may ask for. Without the list of processes, no thread has one. */
static void write_shared_sources(struct writer *w)
{
    if (w->wants_frames) {
        begin_source(w, "android.surfaceflinger.frametimeline", NULL);
        end_source(w);
    }
    begin_source(w, "linux.process_stats", "process_stats_config");
    line(w, "scan_all_processes_on_start: true");
    if (w->process_poll_ms > 0)
        line(w, "proc_stats_poll_ms: %.0f", w->process_poll_ms);
    end_source(w);
}

static bool write_sources(struct writer *w, const td_recipe_session *session,
                          const char *hiperf_command, struct td_error *err)
{
    w->part = "hiperf";
    if (!session) {
        g_auto(GStrv) words = NULL;
        g_shell_parse_argv(hiperf_command, NULL, &words, NULL);
        return write_sampling(w, words, err) || td_fail_within(err, "hiperf");
    }
    if (hiperf_command && !session->uses_hiperf)
        warn_left_out(w, "all of it; to sample too, add a hiperf-plugin without record_args");
    for (unsigned i = 0; i < session->plugins->len; i++)
        if (!write_plugin(w, &g_array_index(session->plugins, struct td_recipe_plugin, i), err))
            return false;
    return w->sources || w->wants_frames || w->process_poll_ms > 0 ||
           TD_BAD_RECIPE(err, "%s: Perfetto would measure nothing of this recipe", w->part);
}

char *td_perfetto_config_text(const td_recipe_session *session, const char *hiperf_command,
                              GPtrArray *warnings, struct td_error *err)
{
    g_autoptr(GString) out = g_string_new(NULL);
    struct writer w = {.out = out, .warnings = warnings};
    write_session(&w, session ? session->request : NULL);
    if (!write_sources(&w, session, hiperf_command, err))
        return NULL;
    write_shared_sources(&w);
    return g_strdup(out->str);
}
