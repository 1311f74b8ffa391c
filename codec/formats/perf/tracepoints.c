#include "codec/formats/perf/tracepoints.h"

#include "codec/formats/perf/events.h"

#include <glib.h>
#include <inttypes.h>

#define FORMAT_COLUMNS(X) \
    X(I64, id)            \
    X(TEXT, system)       \
    X(TEXT, name)         \
    X(TEXT, format)
TD_TABLE(perf_tracepoint_format, TD_ROWS, FORMAT_COLUMNS);

#define FIELD_COLUMNS(X) \
    X(I64, ts)           \
    X(I64, sample_id)    \
    X(TEXT, name)        \
    X(I64, value)        \
    X(TEXT, text)
TD_TABLE(perf_tracepoint_field, TD_BLOCKS, FIELD_COLUMNS);

static const char magic[] = "\x17\x08\x44tracing";

static void read_formats(struct td_perf_tracepoints *tracepoints, struct td_reader *in,
                         struct td_bytes system)
{
    struct td_trace *trace = tracepoints->trace;
    for (uint32_t left = td_read_u32(in); left && !in->failed; left--) {
        struct td_bytes text = td_read_bytes(in, td_read_u64(in)), rest = text;
        struct td_format format;
        if (!td_format_next(trace->heap, &rest, &format))
            continue;
        *(struct td_format *)td_map_put(&tracepoints->formats, (uint64_t)format.id, 0) = format;
        TD_ADD_ROW(trace, perf_tracepoint_format, format.id, system, format.name, text);
    }
}

/* What follows the formats (kernel symbols, printk formats, thread names) is not needed. */
static void read_tracing_data(struct td_perf_tracepoints *tracepoints, struct td_reader *in)
{
    if (!td_bytes_is(td_read_bytes(in, strlen(magic)), magic))
        td_reader_fail(in);
    td_read_string(in); /* version */
    in->big_endian = td_read_u8(in);
    td_read_bytes(in, 1 + 4); /* size of a long, and of a page */
    for (int i = 0; i < 2; i++) {
        td_read_string(in); /* header_page, then header_event */
        td_read_bytes(in, td_read_u64(in));
    }
    read_formats(tracepoints, in, td_str("ftrace"));
    for (uint32_t left = td_read_u32(in); left && !in->failed; left--)
        read_formats(tracepoints, in, td_read_string(in));
}

bool td_perf_tracepoints_read(struct td_trace *trace, const struct td_perf_header *header,
                              struct td_perf_tracepoints *out, struct td_error *err)
{
    *out = (struct td_perf_tracepoints){trace, td_map_make(trace->heap, sizeof(struct td_format))};
    struct td_reader in = header->features[TD_PERF_TRACING_DATA];
    if (in.left)
        read_tracing_data(out, &in);
    return !in.failed || td_perf_fail_feature(trace, header, TD_PERF_TRACING_DATA, err);
}

/* As PostgreSQL writes an array, so that `text::bigint[]` reads it. */
static void write_array(GString *text, const struct td_format_field *field, struct td_reader *data)
{
    g_string_append_c(text, '{');
    while (data->left >= field->element_size && !data->failed && text->len < TD_MAX_TEXT)
        g_string_append_printf(text, "%s%" PRId64, text->len > 1 ? "," : "",
                               td_format_read_number(data, field->element_size, field->is_signed));
    g_string_append_c(text, '}');
}

static bool add_field(struct td_trace *trace, const struct td_format_field *field,
                      struct td_reader event, struct perf_tracepoint_field_row row)
{
    g_autoptr(GString) array = NULL;
    struct td_reader data = td_format_data(field, event);
    row.name = field->name;
    if (field->is_text) {
        row.text = td_bytes_until_nul(td_reader_rest(&data));
    } else if (field->element_size) {
        write_array(array = g_string_new(NULL), field, &data);
        row.text = td_bytes(array->str, array->len);
    } else {
        row.value = td_format_read_number(&data, field->size, field->is_signed);
    }
    if (!data.failed)
        td_writer_add(&trace->writer, perf_tracepoint_field_table(), &row);
    return !data.failed;
}

void td_perf_tracepoints_add(struct td_perf_tracepoints *tracepoints,
                             const struct td_perf_sample *sample, int64_t sample_id, int64_t ts)
{
    /* Other events pad this field with four bytes of nothing. */
    if (td_bytes_all_zero(td_reader_rest(&sample->raw)))
        return;
    struct td_trace *trace = tracepoints->trace;
    const struct td_format *format =
        sample->event->type == TD_PERF_TYPE_TRACEPOINT
            ? td_map_find(&tracepoints->formats, sample->event->config, 0)
            : NULL;
    if (!format) {
        td_trace_count(trace, TD_Q_SKIPPED_FIELDS, "perf raw data without a format", 1);
        return;
    }
    struct perf_tracepoint_field_row row = {.ts = ts, .sample_id = sample_id, .value = TD_NULL};
    TD_VEC_EACH(field, &format->fields)
        if (!td_bytes_starts(field->name, "common_") && !add_field(trace, field, sample->raw, row))
            td_trace_count(trace, TD_Q_SKIPPED_FIELDS, "perf tracepoint field", 1);
}
