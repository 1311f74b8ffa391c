#include "cli/settings.h"

#include "base/file_cache.h"
#include "base/units.h"
#include "cli/secrets.h"
#include "worker/symbols/remote.h"

#include <stdio.h>

enum {
    MAX_AUTO_THREADS = 8,
    MAX_THREADS = 256,
};

enum kind {
    FLAG,
    TEXT,
    CHOICE,
    COUNT,
    SIZE,
    DURATION,
    LIST,
};

static const struct setting {
    td_setting_groups groups;
    enum kind kind;
    const char *name, *placeholder, *fallback, *help;
    size_t offset;
} table[] = {
#define SETTING_ROW(groups, kind, name, placeholder, fallback, help) \
    {groups, kind, #name, placeholder, fallback, help, offsetof(struct td_settings, name)},
    TD_SETTINGS(SETTING_ROW)};

static const struct setting *const table_end = table + G_N_ELEMENTS(table);

static void *field(struct td_settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->offset;
}

static char *name_of(const struct setting *setting)
{
    return g_strndup(setting->name, strlen(setting->name) - g_str_has_suffix(setting->name, "_"));
}

static char *flag_of(const struct setting *setting)
{
    g_autofree char *name = name_of(setting);
    return g_strdelimit(g_strconcat(name[1] ? "--" : "-", name, NULL), "_", '-');
}

static char *variable_of(const struct setting *setting)
{
    g_autofree char *name = name_of(setting);
    g_autofree char *upper = g_ascii_strup(name, -1);
    return g_strconcat("TRACEDOCK_", upper, NULL);
}

/* The position of `word` in "a|b|c", or -1. */
static int find_choice(const char *choices, const char *word)
{
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

/* Returns NULL, or what the value should have been. */
static const char *store_value(void *value, const struct setting *setting, const char *text)
{
    switch (setting->kind) {
    case FLAG:
        return td_parse_flag(text, value) ? NULL : "true or false";
    case COUNT:
        return td_parse_count(text, value) ? NULL : "a whole number";
    case SIZE:
        return td_parse_size(text, value) ? NULL : "a size such as 512MiB or 4GB";
    case DURATION:
        return td_parse_duration(text, value) ? NULL : "a duration such as 500ms, 30s, 5m or 7d";
    case LIST:
        g_ptr_array_add(*(GPtrArray **)value, (char *)text);
        return NULL;
    case CHOICE:
        *(const char **)value = text;
        return find_choice(setting->placeholder, text) >= 0 ? NULL : setting->placeholder;
    default:
        *(const char **)value = *text ? text : setting->fallback;
        return NULL;
    }
}

static bool set(struct td_settings *settings, const struct setting *setting, const char *origin,
                const char *text, struct td_error *err)
{
    const char *expected = store_value(field(settings, setting), setting, text);
    return !expected || td_fail(err, TD_E_USAGE, "%s takes %s, not \"%s\"", origin, expected, text);
}

static const struct setting *find_flag(const char *flag, td_setting_groups groups)
{
    for (const struct setting *setting = table; setting < table_end; setting++) {
        g_autofree char *own = flag_of(setting);
        if ((setting->groups & groups) && strcmp(own, flag) == 0)
            return setting;
    }
    return NULL;
}

/* Takes the flag at *args, and its value: "--flag value", "--flag=value" or "-Xvalue". */
static const struct setting *take_flag(struct td_settings *settings, td_setting_groups groups,
                                       char ***args, struct td_error *err)
{
    const char *arg = **args;
    bool is_long = arg[1] == '-';
    g_autofree char *flag = g_strndup(arg, is_long ? strcspn(arg, "=") : 2);
    const char *value = arg[strlen(flag)] ? arg + strlen(flag) + is_long : NULL;
    const struct setting *setting = find_flag(flag, groups);
    if (!setting) {
        td_fail(err, TD_E_USAGE, "this command has no flag %s", flag);
        return NULL;
    }
    if (!value && setting->kind == FLAG)
        value = "true";
    /* In `--build $BUILD --wait` with BUILD unset, the build must not become "--wait". */
    if (!value && (*args)[1] && !g_str_has_prefix((*args)[1], "--"))
        value = *++*args;
    if (!value) {
        td_fail(err, TD_E_USAGE, "%s needs a value: %s", flag, setting->placeholder);
        return NULL;
    }
    return set(settings, setting, flag, value, err) ? setting : NULL;
}

static bool read_args(struct td_settings *settings, td_setting_groups groups, char **args,
                      bool *given, struct td_error *err)
{
    bool only_operands = false;
    for (; *args; args++) {
        const struct setting *setting = NULL;
        if (only_operands || **args != '-' || strcmp(*args, "-") == 0)
            g_ptr_array_add(settings->operands, *args);
        else if (strcmp(*args, "--") == 0)
            only_operands = true;
        else if (find_choice("--help|-h", *args) >= 0)
            settings->help = true;
        else if ((setting = take_flag(settings, groups, &args, err)))
            given[setting - table] = true;
        else
            return false;
    }
    return true;
}

static bool read_environment(struct td_settings *settings, td_setting_groups groups,
                             const bool *given, struct td_error *err)
{
    for (const struct setting *setting = table; setting < table_end; setting++) {
        g_autofree char *variable = variable_of(setting);
        const char *text = g_getenv(variable);
        if ((setting->groups & groups) && !given[setting - table] && text && *text &&
            !set(settings, setting, variable, text, err))
            return false;
    }
    return true;
}

static bool add_label(struct td_settings *settings, const char *name, const char *value,
                      struct td_error *err)
{
    settings->has_empty_label |= value && !td_bytes_trim(td_str(value)).size;
    return td_labels_add(&settings->labels, name, td_str(value), err);
}

static bool collect_labels(struct td_settings *settings, struct td_error *err)
{
    for (const struct setting *setting = table; setting < table_end; setting++)
        if (td_label_is_standard(setting->name) &&
            !add_label(settings, setting->name, *(const char **)field(settings, setting), err))
            return false;
    for (size_t i = 0; i < settings->label->len; i++) {
        g_auto(GStrv) pair = g_strsplit(settings->label->pdata[i], "=", 2);
        if (g_strv_length(pair) != 2)
            return td_fail(err, TD_E_USAGE, "--label takes NAME=VALUE");
        if (!add_label(settings, g_strstrip(pair[0]), pair[1], err))
            return false;
    }
    settings->project = td_labels_get(&settings->labels, "project");
    return true;
}

static bool is_on_demand(const struct td_settings *settings)
{
    return g_strcmp0(settings->detail, "on-demand") == 0;
}

/* Links are made of it as it is, so it has nothing that Markdown, HTML or a terminal would read. */
static bool is_public_url(const char *url)
{
    return g_regex_match_simple("^https?://([a-z0-9_.-]+|\\[[0-9a-f:.]+\\])(:[0-9]{1,5})?"
                                "(/([a-z0-9_.~/-]|%[0-9a-f]{2})*)?\\z",
                                url, G_REGEX_CASELESS | G_REGEX_RAW, 0) &&
           g_uri_is_valid(url, G_URI_FLAGS_ENCODED, NULL);
}

static bool check_values(struct td_settings *settings, struct td_error *err)
{
    if (settings->sha256 && !td_parse_sha256(td_str(settings->sha256), &(struct td_sha256){0}))
        return td_fail(err, TD_E_USAGE, "--sha256 takes 64 hex digits");
    if (settings->public_url && !is_public_url(settings->public_url)) /* it may hold a password */
        return td_fail(err, TD_E_USAGE,
                       "--public-url takes http[s]://HOST[:PORT][/PATH], with no user, query or "
                       "fragment; in the path, percent-encode all but letters, digits and -._~/");
    if (settings->perfetto_url && !is_public_url(settings->perfetto_url))
        return td_fail(err, TD_E_USAGE, "--perfetto-url takes http[s]://HOST[:PORT][/PATH]");
    if (settings->threads > MAX_THREADS)
        return td_fail(err, TD_E_USAGE, "--threads is at most %d", MAX_THREADS);
    if (is_on_demand(settings) && !settings->archive)
        return td_fail(err, TD_E_USAGE,
                       "--detail on-demand needs --archive, or the events would be lost for good");
    if (collect_labels(settings, err) && td_labels_check_parts(settings->parts, err) &&
        td_labels_check_count(&settings->labels, settings->max_labels, err))
        return true;
    err->code = TD_E_USAGE;
    return false;
}

static void note_label_flags(struct td_settings *settings, const bool *given)
{
    settings->has_label_flag = settings->label->len > 0;
    for (const struct setting *setting = table; setting < table_end; setting++) {
        if (!given[setting - table] || !td_label_is_standard(setting->name))
            continue;
        settings->has_label_flag = true;
        settings->has_empty_label |= !*(const char **)field(settings, setting);
    }
}

static bool prepare_binaries(struct td_settings *settings, struct td_error *err)
{
    settings->binaries = td_file_cache_new(settings->binary_cache);
    if (!settings->debuginfod_urls)
        return true;
    struct td_debuginfod_config config = {.urls = settings->debuginfod_urls,
                                          .timeout_ms = settings->debuginfod_timeout,
                                          .max_size = settings->debuginfod_max_size,
                                          .spool_dir = td_settings_spool_dir(settings),
                                          .log = td_settings_logger(settings)};
    settings->remote = td_remote_new(&config, settings->binaries, err);
    return settings->remote != NULL;
}

bool td_settings_parse(struct td_settings *settings, td_setting_groups groups, char **args,
                       struct td_error *err)
{
    *settings =
        (struct td_settings){.operands = g_ptr_array_new(), .secrets = g_string_chunk_new(256)};
    for (const struct setting *setting = table; setting < table_end; setting++) {
        if (setting->kind == LIST)
            *(GPtrArray **)field(settings, setting) = g_ptr_array_new();
        else if (setting->fallback)
            store_value(field(settings, setting), setting, setting->fallback);
    }
    bool given[G_N_ELEMENTS(table)] = {0};
    if (!read_args(settings, groups, args, given, err))
        return false;
    note_label_flags(settings, given);
    /* A URL in a flag beats a file that only a variable names. */
    if (settings->database_url)
        given[find_flag("--database-url-file", TD_FOR_DATABASE) - table] = true;
    return read_environment(settings, groups, given, err) && check_values(settings, err) &&
           td_secrets_prepare(settings, err) && prepare_binaries(settings, err);
}

void td_settings_clear(struct td_settings *settings)
{
    for (const struct setting *setting = table; setting < table_end; setting++)
        if (setting->kind == LIST)
            g_ptr_array_unref(*(GPtrArray **)field(settings, setting));
    g_ptr_array_unref(settings->operands);
    td_labels_clear(&settings->labels);
    td_remote_free(settings->remote);
    td_file_cache_free(settings->binaries);
    g_string_chunk_free(settings->secrets);
}

void td_settings_print_help(td_setting_groups groups)
{
    for (const struct setting *setting = table; setting < table_end; setting++) {
        if (!(setting->groups & groups))
            continue;
        g_autofree char *flag = flag_of(setting);
        g_autofree char *variable = variable_of(setting);
        g_autofree char *usage = g_strjoin(" ", flag, setting->placeholder, NULL);
        printf("  %-40s $%s\n      %s", usage, variable, setting->help);
        if (setting->fallback)
            printf(" (default: %s)", setting->fallback);
        putchar('\n');
    }
}

struct td_decode_options td_settings_decode_options(const struct td_settings *settings)
{
    return (struct td_decode_options){
        .threads = settings->threads ? (unsigned)settings->threads
                                     : MIN(g_get_num_processors(), MAX_AUTO_THREADS),
        .limits = {.max_blob_size = settings->max_blob_size,
                   .max_expansion = settings->max_expansion,
                   .max_record_size = settings->max_record_size,
                   .max_memory = settings->max_memory,
                   .max_stack_depth = settings->max_stack_depth,
                   .max_labels = settings->max_labels},
        .spool_dir = td_settings_spool_dir(settings),
        .binaries = settings->binaries,
        .symbols = td_remote_source(settings->remote),
        .detail_on_demand = is_on_demand(settings),
        .require_header_digest = settings->require_header_digest};
}

char **td_settings_split_lists(const GPtrArray *values)
{
    GPtrArray *all = g_ptr_array_new();
    for (unsigned i = 0; i < values->len; i++) {
        g_auto(GStrv) names = g_strsplit(values->pdata[i], ",", -1);
        for (char **name = names; *name; name++)
            if (*g_strstrip(*name))
                g_ptr_array_add(all, g_strdup(*name));
    }
    g_ptr_array_add(all, NULL);
    return (char **)g_ptr_array_free(all, false);
}

/* /var/tmp, because /tmp is often memory. */
const char *td_settings_spool_dir(const struct td_settings *settings)
{
    const char *directory = settings->spool_dir ? settings->spool_dir : g_getenv("TMPDIR");
    return directory && *directory ? directory : "/var/tmp";
}

struct td_logger td_settings_logger(const struct td_settings *settings)
{
    int level = find_choice(find_flag("--log-level", TD_FOR_LOG)->placeholder, settings->log_level);
    return (struct td_logger){.level = (enum td_log_level)level,
                              .json = strcmp(settings->log_format, "json") == 0};
}
