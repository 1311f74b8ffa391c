#include "codec/formats/results/benchmark.h"

#include "base/json.h"
#include "codec/formats/results/units.h"

#include <math.h>

/* The numbers of an entry that describe the run. All others are measurements. */
static const char *const settings[] = {"family_index",
                                       "per_family_instance_index",
                                       "repetitions",
                                       "repetition_index",
                                       "threads",
                                       "iterations",
                                       NULL};

/* The first row that matches applies. The JSON does not say what a counter means. */
static const struct measure {
    const char *pattern;
    const char *unit; /* NULL for the entry's unit of time */
    bool has_direction;
} measures[] = {
    {"real_time", NULL, true},
    {"cpu_time", NULL, true},
    {"bytes_per_second", "bytes/s", true},
    {"*_per_second", "/s", true},
    {"allocs_per_iter", "count", true},
    {"max_bytes_used", "bytes", true},
    {"*", "", false},
};

/* Old releases mark an aggregate by its name alone. */
static const char *const aggregate_endings[] = {"_mean", "_median", "_stddev", "_BigO", "_RMS"};

struct reader {
    struct td_results *out;
    GHashTable *repetitions; /* a benchmark's name to how many it has had */
    GHashTable *seen;        /* in this report: "INDEX NAME" */
};

/* The next report, which the program's own output may precede. NULL if there is none. */
static const char *find_report(const char *text)
{
    for (const char *at = text; (at = strchr(at, '{')); at++) {
        const char *key = at + 1 + strspn(at + 1, " \t\r\n");
        if (g_str_has_prefix(key, "\"context\"") || g_str_has_prefix(key, "\"benchmarks\""))
            return at;
    }
    return NULL;
}

bool td_benchmark_recognise(const char *head)
{
    const char *report = find_report(head);
    return report && strstr(report, "\"benchmarks\"") &&
           (strstr(report, "\"time_unit\"") || strstr(report, "\"mhz_per_cpu\""));
}

/* The library writes NaN and Infinity, which JSON lacks. They become null. */
static char *without_non_numbers(const char *text)
{
    g_autoptr(GRegex) non_number =
        g_regex_new("\"(?:[^\"\\\\\\n]++|\\\\.)*+\"(*SKIP)(*FAIL)|-?\\b(?:nan|infinity|inf)\\b",
                    G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    char *replaced = g_regex_replace_literal(non_number, text, -1, 0, "null", 0, NULL);
    return replaced ? replaced : g_strdup(text);
}

static bool is_aggregate(const cJSON *entry, const char *name)
{
    const char *type = td_json_text(entry, "run_type");
    for (size_t i = 0; !type && i < G_N_ELEMENTS(aggregate_endings); i++)
        if (g_str_has_suffix(name, aggregate_endings[i]))
            return true;
    return type && !g_str_equal(type, "iteration");
}

/* Why an entry's numbers mean nothing, or NULL. The caller frees it. */
static char *failure_of(const cJSON *entry)
{
    static const char *const kinds[][3] = {{"error_occurred", "error_message", "it failed"},
                                           {"skipped", "skip_message", "it was skipped"}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        const char *message = td_json_text(entry, kinds[i][1]);
        if (cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(entry, kinds[i][0])))
            return g_strdup_printf("%s (%s)", kinds[i][2], message ? message : "");
    }
    return NULL;
}

static bool add_measure(struct reader *reader, const cJSON *entry, const cJSON *member, guint run,
                        struct td_error *err)
{
    const struct measure *measure = measures;
    while (!g_pattern_match_simple(measure->pattern, member->string))
        measure++;
    g_autofree char *name = g_strconcat(td_json_text(entry, "name"), "/", member->string, NULL);
    const char *unit = measure->unit ? measure->unit : td_json_text(entry, "time_unit");
    struct td_result value = {.run = run, .name = name};
    if (!unit || !td_result_set_amount(&value, cJSON_GetNumberValue(member), unit) ||
        (!measure->unit && !g_str_equal(value.unit, "ns")))
        return td_fail(err, TD_E_MALFORMED, "%s has no time_unit of ns, us, ms or s", name);
    if (!measure->has_direction)
        value.direction = "none";
    if (isfinite(value.value))
        td_results_add(reader->out, value);
    else
        td_results_leave_out(reader->out, name, "it is not a finite number");
    return true;
}

/* Two benchmarks can be registered under one name, and are then no repetitions of each other. */
static bool check_unique(struct reader *reader, const cJSON *entry, const char *name,
                         struct td_error *err)
{
    const cJSON *index = cJSON_GetObjectItemCaseSensitive(entry, "repetition_index");
    return !index ||
           g_hash_table_add(reader->seen, g_strdup_printf("%d %s", index->valueint, name)) ||
           td_fail(err, TD_E_MALFORMED, "two benchmarks have the name %s; rename one", name);
}

/* Finite or not. */
static bool is_number(const cJSON *member)
{
    return cJSON_IsNumber(member) || cJSON_IsNull(member);
}

static bool read_repetition(struct reader *reader, const cJSON *entry, const char *name,
                            struct td_error *err)
{
    guint run = GPOINTER_TO_UINT(g_hash_table_lookup(reader->repetitions, name));
    g_hash_table_insert(reader->repetitions, g_strdup(name), GUINT_TO_POINTER(run + 1));
    g_autofree char *failure = failure_of(entry);
    if (failure) {
        td_results_leave_out(reader->out, name, failure);
        return true;
    }
    if (!is_number(cJSON_GetObjectItemCaseSensitive(entry, "real_time")))
        return td_fail(err, TD_E_MALFORMED, "the real_time of %s is no number", name);
    if (!check_unique(reader, entry, name, err))
        return false;
    const cJSON *member = NULL;
    cJSON_ArrayForEach(member, entry) {
        bool is_measure = is_number(member) && !g_strv_contains(settings, member->string);
        if (is_measure && !add_measure(reader, entry, member, run, err))
            return false;
    }
    return true;
}

/* An aggregate comes after its repetitions, unless the report leaves those out. */
static void note_lone_aggregate(struct reader *reader, const cJSON *entry)
{
    const char *name = td_json_text(entry, "run_name");
    if (name && g_strcmp0(td_json_text(entry, "aggregate_name"), "mean") == 0 &&
        !g_hash_table_contains(reader->repetitions, name))
        td_results_leave_out(reader->out, name,
                             "it has only aggregates; drop --benchmark_report_aggregates_only");
}

static bool read_report(struct reader *reader, const cJSON *report, struct td_error *err)
{
    const cJSON *entries = cJSON_GetObjectItemCaseSensitive(report, "benchmarks"), *entry = NULL;
    if (!cJSON_IsArray(entries))
        return td_fail(err, TD_E_MALFORMED, "a report has no list \"benchmarks\"");
    g_hash_table_remove_all(reader->seen);
    cJSON_ArrayForEach(entry, entries) {
        const char *name = td_json_text(entry, "name");
        if (!name)
            return td_fail(err, TD_E_MALFORMED, "a benchmark has no name");
        if (is_aggregate(entry, name))
            note_lone_aggregate(reader, entry);
        else if (!read_repetition(reader, entry, name, err))
            return false;
    }
    return true;
}

static bool fail_json(const char *text, const char *end, struct td_error *err)
{
    size_t line = 1;
    for (const char *at = text; at < end; at++)
        line += *at == '\n';
    if (td_bytes_trim(td_str(end)).size <= 1)
        return td_fail(err, TD_E_TRUNCATED,
                       "the report ends early, at line %zu; did the benchmark crash?", line);
    return td_fail(
        err, TD_E_MALFORMED,
        "line %zu is not JSON; --benchmark_out=FILE keeps the program's own output apart", line);
}

bool td_benchmark_read(const char *text, struct td_results *out, struct td_error *err)
{
    g_autofree char *json = without_non_numbers(text);
    g_autoptr(GHashTable) repetitions =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct reader reader = {out, repetitions, seen};
    const char *json_end = json + strlen(json);
    for (const char *at = json; (at = find_report(at));) {
        g_autoptr(cJSON) report =
            cJSON_ParseWithLengthOpts(at, (size_t)(json_end - at), &at, false);
        if (!report)
            return fail_json(json, at, err);
        if (!read_report(&reader, report, err))
            return false;
    }
    return true;
}
