#include "worker/definitions/file.h"

#include "base/files/json_keys.h"
#include "base/files/user_file.h"
#include "base/json.h"
#include "codec/metrics/metrics.h"
#include "gate/measurements/measurements.h"

#include <math.h>

enum {
    MAX_DEFINITIONS = 200,
    MAX_NAME = 200,
    DEFAULT_TIMEOUT_S = 10,
    NOT_GIVEN = -1,
};

struct selector {
    const char *slice, *process, *thread;
};

/* A definition as it was written. */
struct given {
    const char *name, *description, *measure;
    struct selector own, during, from, to;
    const char *counter, *event, *function, *library, *sql;
    int memory, unit, direction, combine, allow_zero;
    double timeout_seconds;
};

static const char *const memory_names[] = {"rss", "anon", "file", "swap", "virtual", NULL};
static const char *const unit_names[] = {"ns", "bytes", "count", "ratio", NULL};
static const char *const combine_names[] = {"sum", "max", "mean", "last", NULL};

static const struct td_key selector_keys[] = {
    {"slice", TD_KEY_TEXT, .offset = offsetof(struct selector, slice)},
    {"process", TD_KEY_TEXT, .offset = offsetof(struct selector, process)},
    {"thread", TD_KEY_TEXT, .offset = offsetof(struct selector, thread)},
    {0},
};

#define AT(member) .offset = offsetof(struct given, member)
static const struct td_key definition_keys[] = {
    {"name", TD_KEY_TEXT, AT(name)},
    {"description", TD_KEY_TEXT, AT(description)},
    {"measure", TD_KEY_TEXT, AT(measure)},
    {"from", TD_KEY_OBJECT, AT(from), .members = selector_keys},
    {"to", TD_KEY_OBJECT, AT(to), .members = selector_keys},
    {"during", TD_KEY_OBJECT, AT(during), .members = selector_keys},
    {"slice", TD_KEY_TEXT, AT(own.slice)},
    {"process", TD_KEY_TEXT, AT(own.process)},
    {"thread", TD_KEY_TEXT, AT(own.thread)},
    {"counter", TD_KEY_TEXT, AT(counter)},
    {"memory", TD_KEY_WORD, AT(memory), .words = memory_names},
    {"event", TD_KEY_TEXT, AT(event)},
    {"function", TD_KEY_TEXT, AT(function)},
    {"library", TD_KEY_TEXT, AT(library)},
    {"sql", TD_KEY_TEXT, AT(sql)},
    {"unit", TD_KEY_WORD, AT(unit), .words = unit_names},
    {"direction", TD_KEY_WORD, AT(direction), .words = td_direction_names},
    {"combine", TD_KEY_WORD, AT(combine), .words = combine_names},
    {"allow_zero", TD_KEY_BOOLEAN, AT(allow_zero)},
    {"timeout_seconds", TD_KEY_NUMBER, AT(timeout_seconds), .least = 0.01, .most = 120},
    {0},
};

static const struct td_key file_keys[] = {{"metrics", .kind = TD_KEY_LIST}, {0}};

enum kind {
    ELAPSED,
    SLICE,
    THREAD_TIME,
    COUNTER,
    MEMORY,
    PROFILE,
    SQL,
};

#define COMMON_KEYS "name description direction combine unit timeout_seconds"
#define PERCENTILE "pNN"

/* Lists are words with spaces between them. */
static const struct kind_rules {
    const char *name, *title;
    const char *keys;     /* besides the common ones */
    const char *measures; /* the first is the default */
    const char *unit;     /* NULL if the user or the trace says */
} kinds[] = {
    [ELAPSED] = {"elapsed", "the time between markers", "measure from to", "duration", "ns"},
    [SLICE] = {"slice", "a slice", "measure slice process thread during from to allow_zero",
               "duration count mean max " PERCENTILE, "ns"},
    [THREAD_TIME] = {"thread_time", "threads' time", "measure process thread during from to",
                     "cpu_time runnable_time blocked_time sleeping_time", "ns"},
    [COUNTER] = {"counter", "a counter", "measure counter process during from to",
                 "max mean last growth", NULL},
    [MEMORY] = {"memory", "memory", "measure memory process during from to", "max mean last growth",
                "bytes"},
    [PROFILE] = {"profile", "a function or library", "measure function library event process",
                 "period self_period", NULL},
    [SQL] = {"sql", "sql", "sql", "sql", NULL},
};

static bool is_listed(const char *word, const char *list)
{
    g_auto(GStrv) words = g_strsplit(list, " ", -1);
    g_autofree char *lower = g_ascii_strdown(word ? word : "", -1);
    return g_strv_contains((const char *const *)words, lower);
}

static bool find_kind(const struct given *given, enum kind *kind, struct td_error *err)
{
    if (given->sql)
        *kind = SQL;
    else if (given->function || given->library)
        *kind = PROFILE;
    else if (given->counter)
        *kind = COUNTER;
    else if (given->memory != NOT_GIVEN)
        *kind = MEMORY;
    else if (is_listed(given->measure, kinds[THREAD_TIME].measures))
        *kind = THREAD_TIME;
    else if (given->own.slice || given->during.slice)
        *kind = SLICE;
    else if (given->from.slice || given->to.slice)
        *kind = ELAPSED;
    else
        return td_fail(err, TD_E_USAGE,
                       "it measures nothing; give from and to, slice, counter, memory, function, "
                       "library or sql, or a measure such as cpu_time");
    return true;
}

static bool check_name(const char *name, struct td_error *err)
{
    if (!name)
        return td_fail(err, TD_E_USAGE, "it has no name");
    if (strlen(name) > MAX_NAME || !g_regex_match_simple("^\\w[\\w.:/-]*\\z", name, 0, 0))
        return td_fail(err, TD_E_USAGE,
                       "a name has up to %d bytes of letters, digits and _ . : / -", MAX_NAME);
    return !td_metric_is_built_in(name) ||
           td_fail(err, TD_E_USAGE, "its name is that of a built-in metric");
}

/* A key that would be ignored is a misunderstanding. */
static bool check_keys(const cJSON *json, const struct kind_rules *kind, struct td_error *err)
{
    for (const cJSON *member = json->child; member; member = member->next) {
        if (strspn(member->string, "_$") || cJSON_IsNull(member))
            continue;
        if (!is_listed(member->string, COMMON_KEYS) && !is_listed(member->string, kind->keys))
            return td_fail(err, TD_E_USAGE, "%s does not go with %s", member->string, kind->title);
    }
    return true;
}

static bool check_selectors(const cJSON *json, struct td_error *err)
{
    for (const cJSON *member = json->child; member; member = member->next)
        if (is_listed(member->string, "during from to") && cJSON_IsObject(member) &&
            !cJSON_IsString(cJSON_GetObjectItem(member, "slice")))
            return td_fail(err, TD_E_USAGE, "%s needs a slice", member->string);
    return true;
}

static bool check_scope(const struct given *given, enum kind kind, struct td_error *err)
{
    bool has_scope = given->during.slice || given->from.slice;
    if (!given->from.slice != !given->to.slice)
        return td_fail(err, TD_E_USAGE, "from and to go together");
    if (given->during.slice && given->from.slice)
        return td_fail(err, TD_E_USAGE, "give either during, or from and to");
    if (kind == SLICE && !given->own.slice && (given->own.process || given->own.thread))
        return td_fail(err, TD_E_USAGE, "without a slice, put process and thread inside during");
    if ((kind == THREAD_TIME || kind == MEMORY) && !has_scope && !given->own.process &&
        !given->own.thread)
        return td_fail(err, TD_E_USAGE, "it needs a process, during, or from and to");
    return true;
}

/* NAN unless `measure` is like p90 or p99.9. */
static double percentile_of(const char *measure)
{
    return g_regex_match_simple("^p[1-9][0-9]?(\\.[0-9]{1,3})?\\z", measure, 0, 0)
               ? g_ascii_strtod(measure + 1, NULL)
               : NAN;
}

/* The caller frees it. */
static char *find_measure(const struct given *given, enum kind kind, struct td_error *err)
{
    const char *measures = kinds[kind].measures;
    if (!given->measure)
        return g_strndup(measures, strcspn(measures, " "));
    g_autofree char *measure = g_ascii_strdown(given->measure, -1);
    if (is_listed(measure, measures) || (kind == SLICE && !isnan(percentile_of(measure))))
        return g_steal_pointer(&measure);
    g_autoptr(GString) list = g_string_new(measures);
    g_string_replace(list, " ", ", ", 0);
    g_string_replace(list, PERCENTILE, "or a percentile such as p90", 0);
    td_fail(err, TD_E_USAGE, "for %s, measure takes %s", kinds[kind].title, list->str);
    return NULL;
}

/* A profile's unit is its event's, and so stays NULL. */
static bool find_unit(const struct given *given, enum kind kind, const char *measure,
                      const char **unit, struct td_error *err)
{
    const char *fixed = g_str_equal(measure, "count") ? "count" : kinds[kind].unit;
    const char *wanted = given->unit == NOT_GIVEN ? NULL : unit_names[given->unit];
    if (fixed && wanted && !g_str_equal(fixed, wanted))
        return td_fail(err, TD_E_USAGE, "its unit is %s, not %s", fixed, wanted);
    *unit = fixed ? fixed : wanted;
    if (!*unit && kind != PROFILE)
        *unit = "count";
    return true;
}

static bool calls(const char *sql, const char *functions)
{
    g_autofree char *pattern = g_strdup_printf("\\b(%s)\\s*\\(", functions);
    return g_regex_match_simple(pattern, sql, G_REGEX_CASELESS, 0);
}

/* Only what is plainly a total is added up. */
static const char *combine_for_sql(const char *sql, const char *unit)
{
    if (g_str_equal(unit, "ratio") || calls(sql, "avg|min|mode|percentile_\\w+|stddev\\w*|var\\w+"))
        return "mean";
    if (calls(sql, "max"))
        return "max";
    return calls(sql, "sum|count") ? "sum" : "mean";
}

/* How the traces of one run make one value. */
static const char *find_combine(const struct given *given, const char *measure, const char *unit)
{
    if (given->combine != NOT_GIVEN)
        return combine_names[given->combine];
    if (given->sql)
        return combine_for_sql(given->sql, unit);
    if (is_listed(measure, "max mean last"))
        return measure;
    /* Each trace that has both markers holds the whole of what they mark. */
    return given->from.slice || !isnan(percentile_of(measure)) ? "mean" : "sum";
}

static void add_selector(cJSON *object, const struct selector *selector)
{
    td_json_add_text_if_any(object, "slice", selector->slice);
    td_json_add_text_if_any(object, "process", selector->process);
    td_json_add_text_if_any(object, "thread", selector->thread);
}

/* And without the comments after it. The pattern steps over quotes and comments. The caller frees
 * it. */
static char *without_last_semicolon(const char *sql)
{
    g_autoptr(GRegex) end =
        g_regex_new("(?:'[^']*'|\"[^\"]*\"|(--[^\\n]*|/\\*.*?\\*/))(*SKIP)(*FAIL)|"
                    ";(?>[\\s;]|(?1))*+\\z",
                    G_REGEX_DOTALL | G_REGEX_RAW, 0, NULL);
    char *cut = g_regex_replace_literal(end, sql, -1, 0, "", 0, NULL);
    return cut ? cut : g_strdup(sql);
}

static void add_subject(cJSON *spec, const struct given *given, enum kind kind)
{
    bool is_about_during = kind == SLICE && !given->own.slice;
    add_selector(spec, is_about_during ? &given->during : &given->own);
    if (given->during.slice && !is_about_during)
        add_selector(cJSON_AddObjectToObject(spec, "during"), &given->during);
    if (given->from.slice) {
        add_selector(cJSON_AddObjectToObject(spec, "from"), &given->from);
        add_selector(cJSON_AddObjectToObject(spec, "to"), &given->to);
    }
    td_json_add_text_if_any(spec, "counter", given->counter);
    td_json_add_text_if_any(spec, "memory", kind == MEMORY ? memory_names[given->memory] : NULL);
    td_json_add_text_if_any(spec, "event", given->event);
    td_json_add_text_if_any(spec, "function", given->function);
    td_json_add_text_if_any(spec, "library", given->library);
    if (given->sql) {
        g_autofree char *sql = without_last_semicolon(given->sql);
        td_json_add_text_if_any(spec, "sql", g_strstrip(sql));
    }
}

/* The caller frees it. */
static char *spec_of(const struct given *given, enum kind kind, struct td_error *err)
{
    const char *unit = NULL;
    g_autofree char *measure = find_measure(given, kind, err);
    if (!measure || !find_unit(given, kind, measure, &unit, err))
        return NULL;
    if (given->allow_zero && !g_str_equal(measure, "count")) {
        td_fail(err, TD_E_USAGE, "allow_zero goes with the measure count");
        return NULL;
    }
    g_autoptr(cJSON) spec = cJSON_CreateObject();
    td_json_add_text_if_any(spec, "kind", kinds[kind].name);
    td_json_add_text_if_any(spec, "measure", kind == SQL ? NULL : measure);
    add_subject(spec, given, kind);
    if (!isnan(percentile_of(measure)))
        cJSON_AddNumberToObject(spec, "percentile", percentile_of(measure));
    if (given->allow_zero)
        cJSON_AddTrueToObject(spec, "allow_zero");
    td_json_add_text_if_any(spec, "unit", unit);
    td_json_add_text_if_any(spec, "direction", td_direction_names[given->direction]);
    td_json_add_text_if_any(spec, "combine", find_combine(given, measure, unit));
    return cJSON_PrintUnformatted(spec);
}

static bool has_name(const GArray *definitions, const char *name)
{
    for (guint i = 0; i < definitions->len; i++)
        if (g_str_equal(g_array_index(definitions, struct td_definition, i).name, name))
            return true;
    return false;
}

static bool read_definition(const cJSON *json, GArray *definitions, struct td_error *err)
{
    struct given given = {.memory = NOT_GIVEN,
                          .unit = NOT_GIVEN,
                          .direction = TD_LOWER_IS_BETTER,
                          .combine = NOT_GIVEN,
                          .timeout_seconds = DEFAULT_TIMEOUT_S};
    enum kind kind = SQL;
    if (!td_read_keys(definition_keys, json, &given, err) || !check_name(given.name, err) ||
        !check_selectors(json, err) || !find_kind(&given, &kind, err) ||
        !check_keys(json, &kinds[kind], err) || !check_scope(&given, kind, err))
        return false;
    if (has_name(definitions, given.name))
        return td_fail(err, TD_E_USAGE, "it is defined twice");
    char *spec = spec_of(&given, kind, err);
    if (!spec)
        return false;
    struct td_definition definition = {g_strdup(given.name), spec,
                                       (int)lround(given.timeout_seconds * 1000)};
    g_array_append_val(definitions, definition);
    return true;
}

static void clear_definition(void *data)
{
    struct td_definition *definition = data;
    g_free(definition->name);
    cJSON_free(definition->spec);
}

static bool read_file(const cJSON *json, GArray *definitions, struct td_error *err)
{
    const cJSON *list = cJSON_GetObjectItem(json, "metrics");
    if (!td_read_keys(file_keys, json, &(char){0}, err))
        return false;
    if (cJSON_GetArraySize(list) < 1 || cJSON_GetArraySize(list) > MAX_DEFINITIONS)
        return td_fail(err, TD_E_USAGE, "metrics takes a list of 1 to %d definitions",
                       MAX_DEFINITIONS);
    for (const cJSON *item = list->child; item; item = item->next) {
        const char *name = cJSON_GetStringValue(cJSON_GetObjectItem(item, "name"));
        if (!read_definition(item, definitions, err))
            return name ? td_fail_within(err, "metric \"%.*s\"", MAX_NAME, name)
                        : td_fail_within(err, "metrics[%u]", definitions->len);
    }
    return true;
}

GArray *td_definitions_parse(struct td_bytes file, struct td_error *err)
{
    g_autoptr(cJSON) json = td_user_file_json(file, err);
    g_autoptr(GArray) definitions = g_array_new(false, false, sizeof(struct td_definition));
    g_array_set_clear_func(definitions, clear_definition);
    return json && read_file(json, definitions, err) ? g_steal_pointer(&definitions) : NULL;
}
