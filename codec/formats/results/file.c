#include "codec/formats/results/file.h"

#include "codec/core/no_events.h"
#include "codec/formats/results/benchmark.h"
#include "codec/formats/results/numbers.h"
#include "codec/formats/results/stat_text.h"
#include "codec/formats/results/table.h"
#include "codec/formats/results/values.h"

#define RESULT_COLUMNS(X) \
    X(I32, file_run)      \
    X(TEXT, name)         \
    X(F64, value)         \
    X(TEXT, unit)         \
    X(TEXT, direction)    \
    X(BOOL, is_estimate)  \
    X(TEXT, build)        \
    X(TEXT, scenario)     \
    X(TEXT, model)        \
    X(TEXT, device)
TD_TABLE(result, TD_ROWS, RESULT_COLUMNS);

enum {
    HEAD_SIZE = 1 << 20, /* in which a file must show its kind */
    LARGEST_FILE = 64 << 20,
    MEMORY_PER_BYTE = 24, /* the readers do not draw on the trace's heap, so this is set aside */
    MAX_RUNS = 20000,
    LONGEST_NAME = 1800, /* bytes; it must fit in an index entry */
    LONGEST_LABEL = 512, /* as for an upload */
};

static bool is_stat_for_people(const char *head)
{
    return strstr(head, "Performance counter stats for");
}

static bool refuse_stat_for_people(G_GNUC_UNUSED const char *text,
                                   G_GNUC_UNUSED struct td_results *out, struct td_error *err)
{
    return td_fail(err, TD_E_UNKNOWN_FORMAT,
                   "this is the table that `perf stat` prints for people; run it with -x, or -j");
}

/* store.holds_results() lists the formats too. */
static const struct kind {
    const char *format;
    bool (*recognise)(const char *head);
    bool (*read)(const char *text, struct td_results *out, struct td_error *err);
    bool is_mixed; /* with a program's output, which may be any bytes */
} kinds[] = {
    {"values", td_values_recognise, td_values_read, false},
    {"google_benchmark", td_benchmark_recognise, td_benchmark_read, true},
    {"perf_stat", td_stat_json_recognise, td_stat_json_read, true},
    {"csv", td_table_recognise, td_table_read, false},
    {"perf_stat", td_stat_csv_recognise, td_stat_csv_read, true},
    {"perf_stat", is_stat_for_people, refuse_stat_for_people, true},
};

/* A CR alone ends a line too, as after a progress bar. The caller frees the text. */
static char *valid_text(struct td_bytes file)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (td_bytes_starts(file, byte_order_mark))
        file = td_bytes_skip(file, strlen(byte_order_mark));
    char *text = g_utf8_make_valid(file.size ? (const char *)file.data : "", (gssize)file.size);
    for (char *at = text; (at = strchr(at, '\r')); at++)
        if (at[1] != '\n')
            *at = '\n';
    return text;
}

static const struct kind *kind_of(struct td_bytes file)
{
    /* Up to a NUL, so that text inside an unknown binary format is not taken for the file. */
    g_autofree char *head = valid_text(td_bytes_until_nul(td_bytes_head(file, HEAD_SIZE)));
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i].recognise(head))
            return &kinds[i];
    return NULL;
}

bool td_result_file_recognise(struct td_bytes file)
{
    return kind_of(file);
}

bool td_result_file_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    const struct kind *kind = kind_of(file);
    trace->summary->format = kind->format;
    if (file.size > LARGEST_FILE)
        return td_fail(err, TD_E_TOO_LARGE, "a result file may have %d MiB", LARGEST_FILE >> 20);
    if (!kind->is_mixed && !g_utf8_validate_len((const char *)file.data, file.size, NULL))
        return td_fail(err, TD_E_MALFORMED, "it is not UTF-8 text; save it as that");
    if (!td_trace_check_memory(trace, file.size * MEMORY_PER_BYTE, err))
        return false;
    g_autofree char *text = valid_text(file);
    g_autoptr(td_results) results = td_results_new();
    return kind->read(text, results, err) && td_results_write(trace, results, err);
}

static bool check_text(const char *what, const char *text, size_t longest, struct td_error *err)
{
    if (strlen(text) > longest)
        return td_fail(err, TD_E_TOO_LARGE, "the %s \"%.40s...\" is over the limit of %zu bytes",
                       what, text, longest);
    return td_is_plain_text(td_str(text)) ||
           td_fail(err, TD_E_MALFORMED, "the %s \"%.40s\" is not plain text", what, text);
}

static bool check_value(const struct td_result *value, const struct td_result_run *run,
                        struct td_error *err)
{
    if (value->run >= MAX_RUNS)
        return td_fail(err, TD_E_TOO_LARGE, "a result file may have %d runs", MAX_RUNS);
    if (fabs(value->value) > TD_LARGEST_NUMBER)
        return td_fail(err, TD_E_MALFORMED, "the value of %s is too large", value->name);
    const char *labels[] = {run->build, run->scenario, run->model, run->device};
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
        if (!check_text("label", labels[i], LONGEST_LABEL, err))
            return false;
    return check_text("metric", value->name, LONGEST_NAME, err);
}

static struct td_bytes label_cell(const char *label)
{
    return *label ? td_str(label) : TD_NO_BYTES;
}

static void write_value(struct td_trace *trace, const struct td_result *value,
                        const struct td_result_run *run)
{
    TD_ADD_ROW(trace, result, .file_run = value->run + 1, .name = td_str(value->name),
               .value = value->value, .unit = td_str(value->unit),
               .direction = td_str(value->direction), .is_estimate = value->is_estimate,
               .build = label_cell(run->build), .scenario = label_cell(run->scenario),
               .model = label_cell(run->model), .device = label_cell(run->device));
    td_trace_count(trace, TD_Q_ESTIMATED_VALUES, value->name, value->is_estimate);
    trace->summary->events++;
}

bool td_results_write(struct td_trace *trace, const struct td_results *results,
                      struct td_error *err)
{
    static const struct td_result_run unlabelled = {"", "", "", "", NULL};
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < results->values->len; i++) {
        const struct td_result *value = &g_array_index(results->values, struct td_result, i);
        const struct td_result_run *run =
            results->runs->len ? &g_array_index(results->runs, struct td_result_run, value->run)
                               : &unlabelled;
        if (isnan(value->value))
            continue;
        if (!check_value(value, run, err))
            return false;
        if (!g_hash_table_add(seen, g_strdup_printf("%u %s", value->run, value->name)))
            return td_fail(err, TD_E_MALFORMED, "one run has two values of %s", value->name);
        write_value(trace, value, run);
    }
    for (guint i = 0; i < results->left_out->len; i++)
        td_trace_count(trace, TD_Q_MISSING_VALUES, results->left_out->pdata[i], 1);
    td_no_events_suggest(trace, "it holds no measured value");
    return td_trace_check(trace, 0, err);
}
