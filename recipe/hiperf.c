#include "recipe/hiperf.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name that it declares */
#define EACH_OPTION(option)                                  \
    for (const struct td_option *option = td_hiperf.options; \
         (option) < td_hiperf.options + td_hiperf.option_count; (option)++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define DEFAULT_DIRECTORY "/data/local/tmp"
#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+.,/:@"

/* The names in hiperf's client API, whose setters may also be written without "set". */
static const struct {
    const char *key, *setter;
} setters[] = {
    {"system_wide", "TargetSystemWide"},
    {"pids", "SelectPids"},
    {"tids", "SelectTids"},
    {"app", "AppPackage"},
    {"cpus", "SelectCpus"},
    {"no_inherit", "NoInherit"},
    {"exclude_recorder", "ExcludePerf"},
    {"events", "SelectEvents"},
    {"groups", "SelectGroups"},
    {"frequency", "Frequency"},
    {"period", "Period"},
    {"off_cpu", "OffCPU"},
    {"branch_filter", "VecBranchSampleTypes"},
    {"clock", "ClockId"},
    {"call_stack", "CallGraph"},
    {"delay_unwind", "DelayUnwind"},
    {"disable_unwind", "DisableUnwind"},
    {"disable_callstack_expand", "DisableCallstackMerge"},
    {"symbol_dir", "SymbolDir"},
    {"duration", "TimeStopSec"},
    {"cpu_limit", "CpuPercent"},
    {"data_limit", "DataLimit"},
    {"mmap_pages", "MmapPages"},
    {"output", "OutputFilename"},
    {"compress", "CompressData"},
    {"verbose", "DebugMode"},
};

static char *key_names(void)
{
    GString *names = g_string_new("command output_dir=setup");
    EACH_OPTION(option)
    {
        g_string_append_printf(names, " %s", option->key);
        for (size_t i = 0; i < G_N_ELEMENTS(setters); i++)
            if (strcmp(setters[i].key, option->key) == 0)
                g_string_append_printf(names, "=%s=set%s", setters[i].setter, setters[i].setter);
    }
    return g_string_free(names, false);
}

/* Step 1: from each value to the words that follow its flag. */

static bool add_item(const struct td_option *option, const char *text, GString *word,
                     struct td_error *err)
{
    if (option->kind != TD_OPTION_INTEGER && option->kind != TD_OPTION_INTEGERS &&
        option->kind != TD_OPTION_DECIMAL) {
        g_string_append(word, text);
        return *text ? td_check_word(option, text, err) : TD_BAD_RECIPE(err, "has an empty item");
    }
    double number = 0;
    bool ok = td_check_number(option, text, &number, err);
    g_string_append_printf(word, "%.15g", number);
    return ok;
}

/* `value` is one item or, for the kinds that are lists, several in a list or with commas. */
static bool add_word(const struct td_option *option, const cJSON *value, cJSON *words,
                     struct td_error *err)
{
    bool is_list = option->kind >= TD_OPTION_INTEGERS;
    if (cJSON_IsArray(value) && !is_list)
        return TD_BAD_RECIPE(err, "takes one value, not a list");
    g_autoptr(cJSON) items = td_recipe_list(value);
    g_autoptr(GString) word = g_string_new(NULL);
    for (const cJSON *item = items->child; item; item = item->next) {
        g_autofree char *text = td_recipe_text(item);
        if (!cJSON_IsString(item) && !cJSON_IsNumber(item))
            return TD_BAD_RECIPE(err, "must be text or a number, not %.80s", text);
        g_auto(GStrv) parts = g_strsplit(text, ",", is_list ? 0 : 1);
        for (char **part = parts; *part; part++)
            if (!add_item(option, *part, word->len ? g_string_append_c(word, ',') : word, err))
                return false;
    }
    if (word->len)
        cJSON_AddItemToArray(words, cJSON_CreateString(word->str));
    return true;
}

/* A list of plain events is one group, as in the client API. */
static bool has_groups(const cJSON *value)
{
    for (const cJSON *item = cJSON_IsArray(value) ? value->child : NULL; item; item = item->next)
        if (!cJSON_IsString(item) || strchr(item->valuestring, ','))
            return true;
    return false;
}

/* One word for each use of the flag; a switch has the word `true`. */
static bool add_words(const struct td_option *option, const cJSON *value, cJSON *words,
                      struct td_error *err)
{
    if (option->kind == TD_OPTION_SWITCH) {
        if (cJSON_IsTrue(value))
            cJSON_AddItemToArray(words, cJSON_CreateTrue());
        return cJSON_IsBool(value) || TD_BAD_RECIPE(err, "must be true or false");
    }
    if (option->kind != TD_OPTION_REPEATED || !has_groups(value))
        return add_word(option, value, words, err);
    for (const cJSON *group = value->child; group; group = group->next)
        if (!add_word(option, group, words, err))
            return false;
    return true;
}

static bool add_command(const cJSON *given, cJSON *settings, struct td_error *err)
{
    const cJSON *command = cJSON_GetObjectItem(given, "command");
    bool ok = !command || cJSON_IsArray(command);
    for (const cJSON *word = command ? command->child : NULL; word; word = word->next)
        ok &= cJSON_IsString(word);
    cJSON_AddItemToObject(settings, "command",
                          command ? cJSON_Duplicate(command, true) : cJSON_CreateArray());
    return ok || TD_BAD_RECIPE(err, "command: must be a list of words");
}

static const char *word_of(const cJSON *settings, const char *key)
{
    const cJSON *word = cJSON_GetObjectItem(settings, key)->child;
    return word ? word->valuestring : "";
}

/* A name without a directory goes where the client API puts it. */
static bool place_output(const cJSON *given, cJSON *settings, struct td_error *err)
{
    const cJSON *directory = cJSON_GetObjectItem(given, "output_dir");
    const char *name = word_of(settings, "output");
    if (directory && (!cJSON_IsString(directory) || *name == '/'))
        return TD_BAD_RECIPE(err, "output_dir must be text, and conflicts with an absolute output");
    if (*name == '/' || (!directory && !*name))
        return true;
    g_autofree char *path = g_build_filename(directory ? directory->valuestring : DEFAULT_DIRECTORY,
                                             *name ? name : "perf.data", NULL);
    cJSON_ReplaceItemInObject(settings, "output",
                              cJSON_CreateStringArray(&(const char *){path}, 1));
    return true;
}

/* Step 2: what hiperf checks beyond the table. */

static bool check_sampling(const struct td_option *option, const cJSON *settings,
                           struct td_error *err)
{
    const char *word = word_of(settings, option->key);
    if (strcmp(option->key, "branch_filter") == 0 && *word && !word[strspn(word, "uk,")])
        return TD_BAD_RECIPE(err, "needs a kind of branch besides u and k");
    if (strcmp(option->key, "events") == 0 && td_any_is_set(settings, "off_cpu") &&
        g_regex_match_simple("(^|[,:])sched_switch(,|$)", word, 0, 0))
        return TD_BAD_RECIPE(err, "sched_switch conflicts with off_cpu, which adds it");
    if (strcmp(option->key, "call_stack") != 0 || !g_str_has_prefix(word, "dwarf,"))
        return true;
    double bytes = 0;
    return td_check_number(option, word + strlen("dwarf,"), &bytes, err) &&
           ((int)bytes % 8 == 0 || TD_BAD_RECIPE(err, "%.0f is not a multiple of 8", bytes));
}

static bool check_settings(const cJSON *settings, struct td_error *err)
{
    EACH_OPTION(option)
    {
        if (!td_check_relations(option, settings, err))
            return false;
        if (!check_sampling(option, settings, err))
            return td_fail_within(err, "%s", option->key);
    }
    const char *control = word_of(settings, "control");
    static const struct td_option target = {.needs = "system_wide pids tids app command"};
    return (*control && strcmp(control, "prepare") != 0) ||
           td_check_relations(&target, settings, err) || td_fail_within(err, "no target");
}

static bool are_software_events(const cJSON *words)
{
    for (const cJSON *word = words->child; word; word = word->next)
        if (g_regex_match_simple("(^|,)(?!sw-)", word->valuestring, 0, 0))
            return false;
    return true;
}

/* The default event is hw-cpu-cycles, and off_cpu adds a tracepoint. */
static bool has_only_software_events(const cJSON *settings)
{
    return td_any_is_set(settings, "events groups") && !td_any_is_set(settings, "off_cpu") &&
           are_software_events(cJSON_GetObjectItem(settings, "events")) &&
           are_software_events(cJSON_GetObjectItem(settings, "groups")) &&
           are_software_events(cJSON_GetObjectItem(settings, "counters"));
}

/* Linux's perf_event_set_clock gives a clock that is unsafe in an NMI only to a PMU that declares
 * it has none. The software PMUs do; hardware PMUs and tracepoints do not. */
static bool check_clock(const cJSON *settings, enum td_kernel kernel, struct td_error *err)
{
    const char *clock = word_of(settings, "clock");
    if (!*clock || g_str_has_prefix(clock, "monotonic"))
        return true;
    if (td_any_is_set(settings, "backtrack") && strcmp(clock, "boottime") != 0)
        return TD_BAD_RECIPE(err, "clock: backtrack does not work with %s; use monotonic", clock);
    if (kernel == TD_KERNEL_LINUX && !has_only_software_events(settings))
        return TD_BAD_RECIPE(err,
                             "clock: Linux refuses %s for hardware events and tracepoints; "
                             "use monotonic" TD_OR_HONGMENG,
                             clock);
    return true;
}

/* An object with a list of words for every key. */
static cJSON *read_settings(const cJSON *object, enum td_kernel kernel, struct td_error *err)
{
    g_autofree char *names = key_names();
    g_autoptr(cJSON) given = td_recipe_members(object, names, err);
    if (!given)
        return NULL;
    g_autoptr(cJSON) settings = cJSON_CreateObject();
    EACH_OPTION(option)
    {
        const cJSON *value = cJSON_GetObjectItem(given, option->key);
        cJSON *words = cJSON_AddArrayToObject(settings, option->key);
        if (value && !add_words(option, value, words, err)) {
            td_fail_within(err, "%s", value->string);
            return NULL;
        }
    }
    bool ok = add_command(given, settings, err) && place_output(given, settings, err) &&
              check_settings(settings, err) && check_clock(settings, kernel, err);
    return ok ? g_steal_pointer(&settings) : NULL;
}

/* Step 3: the arguments after "record". hiperf looks for each flag among all of them, values and
 * the launched command included, up to the first that ends in "hiperf". */

static bool is_flag(const char *word)
{
    EACH_OPTION(option)
    if (strcmp(word, option->flag) == 0 || g_strcmp0(word, option->alias) == 0)
        return true;
    return false;
}

static bool ends_search(const cJSON *word)
{
    return cJSON_IsString(word) && g_strcmp0(strstr(word->valuestring, "hiperf"), "hiperf") == 0;
}

static bool add_argument(GPtrArray *arguments, const char *key, const cJSON *word,
                         struct td_error *err)
{
    if (!cJSON_IsString(word))
        return true;
    g_ptr_array_add(arguments, word->valuestring);
    return !is_flag(word->valuestring) ||
           TD_BAD_RECIPE(err, "%s: hiperf would take %s for its own flag", key, word->valuestring);
}

/* Adds either the options whose value ends the search, which must come last, or the others. */
static bool add_options(GPtrArray *arguments, const cJSON *settings, bool last,
                        struct td_error *err)
{
    int count = 0;
    EACH_OPTION(option)
    {
        const cJSON *word = cJSON_GetObjectItem(settings, option->key)->child;
        for (; word && !option->global; word = word->next) {
            if (ends_search(word) != last)
                continue;
            if (last && count++)
                return TD_BAD_RECIPE(err, "%s: only one value may end in \"hiperf\"", option->key);
            g_ptr_array_add(arguments, (char *)option->flag);
            if (!add_argument(arguments, option->key, word, err))
                return false;
        }
    }
    return true;
}

/* The words are borrowed from `settings`. */
static GPtrArray *arguments_of(const cJSON *settings, struct td_error *err)
{
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    bool ok =
        add_options(arguments, settings, false, err) && add_options(arguments, settings, true, err);
    for (cJSON *word = cJSON_GetObjectItem(settings, "command")->child; word; word = word->next)
        ok = ok && add_argument(arguments, "command", word, err);
    return ok ? g_steal_pointer(&arguments) : NULL;
}

char *td_hiperf_command(const cJSON *given, enum td_kernel kernel, struct td_error *err)
{
    g_autoptr(cJSON) settings = read_settings(given, kernel, err);
    g_autoptr(GPtrArray) arguments = settings ? arguments_of(settings, err) : NULL;
    if (!arguments)
        return NULL;
    GString *command = g_string_new("hiperf");
    EACH_OPTION(option)
    if (option->global && td_any_is_set(settings, option->key))
        g_string_append_printf(command, " %s", option->flag);
    g_string_append(command, " record");
    for (unsigned i = 0; i < arguments->len; i++) {
        const char *word = arguments->pdata[i];
        g_autofree char *quoted = g_shell_quote(word);
        bool plain = *word && !word[strspn(word, PLAIN_CHARACTERS)];
        g_string_append_printf(command, " %s", plain ? word : quoted);
    }
    return g_string_free(g_string_append_c(command, '\n'), false);
}

char *td_hiperf_record_args(const cJSON *given, enum td_kernel kernel, struct td_error *err)
{
    g_autoptr(cJSON) settings = read_settings(given, kernel, err);
    if (!settings)
        return NULL;
    cJSON_ReplaceItemInObject(settings, "output", cJSON_CreateArray());
    cJSON_ReplaceItemInObject(settings, "control", cJSON_CreateArray());
    g_autoptr(GPtrArray) arguments = arguments_of(settings, err);
    if (!arguments)
        return NULL;
    for (unsigned i = 0; i < arguments->len; i++) {
        if (strchr(arguments->pdata[i], ' ')) {
            TD_BAD_RECIPE(err, "the plugin would split \"%.80s\" at its spaces",
                          (char *)arguments->pdata[i]);
            return NULL;
        }
    }
    g_ptr_array_add(arguments, NULL);
    return g_strjoinv(" ", (char **)arguments->pdata);
}

bool td_hiperf_check_args(const char *record_args, enum td_kernel kernel, struct td_error *err)
{
    g_autofree char *line = g_strconcat("hiperf record ", record_args, NULL);
    g_auto(GStrv) words = g_strsplit(line, " ", 0);
    if (g_strv_contains((const char *const *)words, "-o") ||
        g_strv_contains((const char *const *)words, "--control"))
        return TD_BAD_RECIPE(err, "the plugin adds -o and --control itself");
    g_autoptr(cJSON) parsed = td_options_parse(&td_hiperf, words);
    cJSON_DeleteItemFromObject(parsed, "other_options");
    cJSON_DeleteItemFromObject(parsed, "data_limit"); /* now in bytes, without its unit */
    cJSON_ReplaceItemInObject(parsed, "control", cJSON_CreateString("prepare"));
    g_autoptr(cJSON) settings = read_settings(parsed, kernel, err);
    return settings;
}
