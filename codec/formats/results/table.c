#include "codec/formats/results/table.h"

#include "codec/formats/results/numbers.h"

#include <csv.h>
#include <math.h>

#define SEPARATORS ",;\t|"

enum column {
    BUILD,
    METRIC,
    VALUE,
    SCENARIO,
    MODEL,
    DEVICE,
    RUN,
    COLUMN_COUNT,
};

static const char *const column_names[] = {"build", "metric", "value", "scenario",
                                           "model", "device", "run"};
static const char *const no_values[] = {"", "na", "n/a", "nan", "null", "none", NULL};

/* The runs that share their labels. */
struct stratum {
    GArray *runs;     /* of guint, their indexes */
    GHashTable *rows; /* a metric's name to how many it has had */
};

struct reader {
    struct td_results *out;     /* NULL if only the header is wanted */
    GHashTable *strata;         /* by their labels */
    GPtrArray *cells;           /* of the current row */
    guint places[COLUMN_COUNT]; /* from 1; 0 if absent */
    guint width;                /* of the header; 0 until it is found */
    size_t line;
    size_t last_row_line; /* where the last whole row ended */
    char separator;
    GArray *readings; /* of struct td_number: the end of the column tells how to read "1,234" */
    struct td_number_column numbers;
    struct td_error *err;
    bool failed;
};

static void free_stratum(void *item)
{
    struct stratum *stratum = item;
    g_array_unref(stratum->runs);
    g_hash_table_unref(stratum->rows);
    g_free(stratum);
}

static const char *cell(const struct reader *reader, enum column column)
{
    guint place = reader->places[column];
    return place && place <= reader->cells->len ? reader->cells->pdata[place - 1] : "";
}

static const char *kept_cell(const struct reader *reader, enum column column)
{
    return td_results_text(reader->out, cell(reader, column));
}

static guint next_run(struct reader *reader, const char *metric)
{
    struct td_result_run labels = {.build = kept_cell(reader, BUILD),
                                   .scenario = kept_cell(reader, SCENARIO),
                                   .model = kept_cell(reader, MODEL),
                                   .device = kept_cell(reader, DEVICE),
                                   .label = kept_cell(reader, RUN)};
    /* Joined by a byte that UTF-8 never has. */
    g_autofree char *key =
        g_strjoin("\xff", labels.build, labels.scenario, labels.model, labels.device, NULL);
    struct stratum *stratum = g_hash_table_lookup(reader->strata, key);
    if (!stratum) {
        stratum = g_new(struct stratum, 1);
        *stratum = (struct stratum){g_array_new(false, false, sizeof(guint)),
                                    g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(reader->strata, g_steal_pointer(&key), stratum);
    }
    guint row = GPOINTER_TO_UINT(g_hash_table_lookup(stratum->rows, metric));
    g_hash_table_insert(stratum->rows, (void *)metric, GUINT_TO_POINTER(row + 1));
    if (row == stratum->runs->len) {
        g_array_append_val(stratum->runs, reader->out->runs->len);
        g_array_append_val(reader->out->runs, labels);
    }
    guint index = g_array_index(stratum->runs, guint, row);
    /* Rows make a run by their order. If they disagree on its name, either would mislead. */
    struct td_result_run *run = &g_array_index(reader->out->runs, struct td_result_run, index);
    if (run->label != labels.label || !*labels.label)
        run->label = NULL;
    return index;
}

/* A blank row, a comment, or the header of another file that was appended. */
static bool is_filler(const struct reader *reader)
{
    const GPtrArray *cells = reader->cells;
    if (cells->len == 0)
        return true;
    bool is_comment = g_str_has_prefix(cells->pdata[0], "#") && cells->len < reader->places[VALUE];
    bool is_header = g_ascii_strcasecmp(cell(reader, VALUE), column_names[VALUE]) == 0;
    return is_comment || is_header;
}

static bool read_row(struct reader *reader)
{
    if (is_filler(reader))
        return true;
    if (reader->cells->len > reader->width)
        return td_fail(
            reader->err, TD_E_MALFORMED,
            "it has %u cells, but the header has %u; quote a value that holds the separator",
            reader->cells->len, reader->width);
    if (!*cell(reader, BUILD) || !*cell(reader, METRIC))
        return td_fail(reader->err, TD_E_MALFORMED, "it names no %s",
                       *cell(reader, BUILD) ? "metric" : "build");

    g_autofree char *text = g_ascii_strdown(cell(reader, VALUE), -1);
    bool has_value = !g_strv_contains(no_values, text);
    struct td_number number = {{NAN, NAN}};
    if (has_value && !td_number_read(&reader->numbers, text, reader->line, &number))
        return td_fail(reader->err, TD_E_MALFORMED, "\"%s\" is no plain number such as 1234.5",
                       cell(reader, VALUE));
    const char *metric = kept_cell(reader, METRIC);
    if (!has_value)
        td_results_leave_out(reader->out, metric, "a row has none");
    td_results_add(reader->out, (struct td_result){.run = next_run(reader, metric),
                                                   .name = metric,
                                                   .unit = "",
                                                   .direction = "lower"});
    g_array_append_val(reader->readings, number);
    return true;
}

static void read_header(struct reader *reader)
{
    memset(reader->places, 0, sizeof reader->places);
    for (guint place = 1; place <= reader->cells->len; place++)
        for (int column = 0; column < COLUMN_COUNT; column++)
            if (!reader->places[column] &&
                g_ascii_strcasecmp(reader->cells->pdata[place - 1], column_names[column]) == 0)
                reader->places[column] = place;
    if (reader->places[BUILD] && reader->places[METRIC] && reader->places[VALUE])
        reader->width = reader->cells->len;
}

static void on_cell(void *text, size_t size, void *context)
{
    /* Some editors store an accent apart from its letter. */
    char *composed = g_utf8_normalize(size ? text : "", (gssize)size, G_NORMALIZE_NFC);
    g_ptr_array_add(((struct reader *)context)->cells, g_strstrip(composed));
}

static void on_row(G_GNUC_UNUSED int terminator, void *context)
{
    struct reader *reader = context;
    GPtrArray *cells = reader->cells;
    while (cells->len && !*(char *)cells->pdata[cells->len - 1])
        g_ptr_array_set_size(cells, (int)cells->len - 1);
    if (!reader->width) {
        read_header(reader);
    } else if (reader->out && !reader->failed && !read_row(reader)) {
        td_fail_within(reader->err, "line %zu", reader->line);
        reader->failed = true;
    }
    g_ptr_array_set_size(cells, 0);
    reader->last_row_line = reader->line;
}

/* Line by line, to count them. */
static void parse(struct reader *reader, struct td_bytes text, char separator)
{
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)separator);
    for (struct td_bytes rest = text; rest.size && !reader->failed; text = rest) {
        td_bytes_take_line(&rest);
        if (reader->width) /* read_table() counts the lines up to the header */
            reader->line++;
        csv_parse(&parser, text.data, text.size - rest.size, on_cell, on_row, reader);
    }
    /* An open quote would swallow the rest of the table. Text above the header may have one. */
    if (reader->width && !reader->failed)
        csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&parser, on_cell, on_row, reader) != 0) {
        td_fail(reader->err, TD_E_MALFORMED, "the row after line %zu never closes its quote",
                reader->last_row_line);
        reader->failed = true;
    }
    csv_free(&parser);
}

/* The header is the first line that names the columns under some separator. */
static bool take_header(struct reader *reader, struct td_bytes *text)
{
    while (text->size) {
        struct td_bytes line = td_bytes_take_line(text);
        reader->line++;
        for (const char *separator = SEPARATORS; *separator; separator++) {
            parse(reader, line, *separator);
            if (reader->width) {
                reader->separator = *separator;
                return true;
            }
        }
    }
    return td_fail(reader->err, TD_E_MALFORMED,
                   "no line is a header with the columns build, metric and value");
}

bool td_table_recognise(const char *head)
{
    g_autofree char *lower = g_ascii_strdown(head, -1);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    struct reader reader = {.cells = cells, .err = &(struct td_error){0}};
    struct td_bytes text = td_str(head);
    return strstr(lower, column_names[METRIC]) && take_header(&reader, &text);
}

static bool settle_values(struct reader *reader)
{
    enum td_decimal_mark mark = TD_DECIMAL_POINT;
    if (!td_number_column_mark(&reader->numbers, reader->separator, &mark, reader->err))
        return false;
    for (guint i = 0; i < reader->readings->len; i++)
        g_array_index(reader->out->values, struct td_result, i).value =
            g_array_index(reader->readings, struct td_number, i).by_mark[mark];
    return true;
}

bool td_table_read(const char *text, struct td_results *out, struct td_error *err)
{
    g_autoptr(GHashTable) strata =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_stratum);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) readings = g_array_new(false, false, sizeof(struct td_number));
    struct reader reader = {
        .out = out, .strata = strata, .cells = cells, .readings = readings, .err = err};
    struct td_bytes rest = td_str(text);
    if (!take_header(&reader, &rest))
        return false;
    parse(&reader, rest, reader.separator);
    return !reader.failed && settle_values(&reader);
}
