#include "codec/formats/results/file.h"

#include "codec/core/no_events.h"
#include "codec/formats/results/benchmark.h"
#include "codec/formats/results/numbers.h"
#include "codec/formats/results/stat_fields.h"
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

/* The first that recognises a file reads it. store.holds_results() lists the formats too. */
static const struct kind {
    const char *format, *title;
    bool (*recognise)(const char *head);
    bool (*read)(const char *text, struct td_results *out, struct td_error *err);
    bool is_amid_output; /* of a program, which may be any bytes; the reader skips that */
} kinds[] = {
    {"values", "NAME=VALUE", td_values_recognise, td_values_read, false},
    {"google_benchmark", "Google Benchmark", td_benchmark_recognise, td_benchmark_read, true},
    {"perf_stat", "`perf stat -j`", td_stat_json_recognise, td_stat_json_read, true},
    {"csv", "CSV", td_table_recognise, td_table_read, false},
    {"perf_stat", "`perf stat -x`", td_stat_csv_recognise, td_stat_csv_read, true},
};

/* What is sent in their place by mistake. The first whose pattern matches a line is told. */
static const struct {
    const char *pattern, *advice;
} mistakes[] = {
    {"Performance counter stats for|^# +time .*counts +unit +events",
     "this is the table that `perf stat` prints for people; run it with -x, or -j"},
    {"[\\d>]\"?([,;\\t])\"?(?:msec|ns|)\"?\\1" /* a count and its unit */
     "\"?[A-Za-z][\\w:/-]*\"?\\1.{0,80}"       /* its event */
     "\\1\"?100(?:\\.00)?\"?(?:\\1|\\r?$)",    /* and perf's 100.00, shortened or quoted */
     "this looks like the output of `perf stat -x` as a spreadsheet saves it, which rounds large "
     "counts; send the file as perf wrote it"},
    {"^" TD_STAT_HEADER "|^\\{\"metric-value\"",
     "this output of `perf stat` has no counts; did the workload start, and is --metric-only off?"},
    {"^\"?name\\W+iterations\\W+real_time\\W|^Benchmark +Time +CPU +Iterations",
     "of Google Benchmark's formats only JSON is read; run it with --benchmark_out=FILE and no "
     "other --benchmark_out_format"},
};

/* A CR alone ends a line too, as after a progress bar. The caller frees the text. */
static char *valid_text(struct td_bytes file)
{
    file = td_bytes_without_bom(file);
    char *text = g_utf8_make_valid(file.size ? (const char *)file.data : "", (gssize)file.size);
    for (char *at = text; (at = strchr(at, '\r')); at++)
        if (at[1] != '\n')
            *at = '\n';
    return text;
}

/* Up to a NUL, so that text inside an unknown binary format is not taken for the file. */
static char *head_of(struct td_bytes file)
{
    return valid_text(td_bytes_until_nul(td_bytes_head(file, HEAD_SIZE)));
}

static const struct kind *kind_of(const char *head)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i].recognise(head))
            return &kinds[i];
    return NULL;
}

static const char *advice_on(const char *head)
{
    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++)
        if (g_regex_match_simple(mistakes[i].pattern, head, G_REGEX_RAW | G_REGEX_MULTILINE, 0))
            return mistakes[i].advice;
    return NULL;
}

bool td_result_file_recognise(struct td_bytes file)
{
    g_autofree char *head = head_of(file);
    return kind_of(head) || advice_on(head);
}

/* A second kind's values would be skipped as the program's output, and lost. */
static bool check_one_kind(const struct kind *kind, const char *head, struct td_error *err)
{
    for (const struct kind *other = kind + 1; other < kinds + G_N_ELEMENTS(kinds); other++)
        if (kind->is_amid_output && other->recognise(head))
            return td_fail(err, TD_E_MALFORMED,
                           "it holds both %s and %s results; write each to a file of its own",
                           kind->title, other->title);
    return true;
}

bool td_result_file_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    g_autofree char *head = head_of(file);
    const struct kind *kind = kind_of(head);
    if (!kind)
        return td_fail(err, TD_E_UNKNOWN_FORMAT, "%s", advice_on(head));
    trace->summary->format = kind->format;
    if (file.size > LARGEST_FILE)
        return td_fail(err, TD_E_TOO_LARGE, "a result file may have %d MiB", LARGEST_FILE >> 20);
    if (!kind->is_amid_output && !g_utf8_validate_len((const char *)file.data, file.size, NULL))
        return td_fail(err, TD_E_MALFORMED, "it is not UTF-8 text; save it as that");
    if (!check_one_kind(kind, head, err))
        return false;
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
