/* Blocks that the program itself would never send, as input for COPY.
 *
 * copy_blocks packed TRACE_ID  Packs rows of the table `probe`, which no decoder could be made to
 *                              give. They come on standard input, with tabs between the cells and
 *                              \N for NULL. The output is binary.
 * copy_blocks wide FILE        Gives a file's blocks as format 1 stored them, with none of the code
 *                              that packs: a line of JSON each, with an array for each column. */
#include "codec/core/writer.h"
#include "codec/decode.h"
#include "store/copy.h"

#include <inttypes.h>
#include <stdio.h>

#define PROBE_COLUMNS(X) \
    X(I64, ts)           \
    X(I64, dur)          \
    X(I64, big)          \
    X(I32, medium)       \
    X(I16, small)        \
    X(BOOL, flag)        \
    X(F64, real)         \
    X(TEXT, name)
TD_TABLE(probe, TD_BLOCKS, PROBE_COLUMNS);

struct stream {
    GString *bytes;
    int64_t trace_id;
};

static bool pack_block(void *context, const struct td_block *block,
                       G_GNUC_UNUSED struct td_error *err)
{
    struct stream *stream = context;
    td_copy_block(stream->bytes, stream->trace_id, block);
    return true;
}

static void parse_cell(const char *text, enum td_type type, void *cell)
{
    bool is_null = g_str_equal(text, "\\N");
    if (type == TD_TEXT)
        *(struct td_bytes *)cell = is_null ? TD_NO_BYTES : td_str(text);
    else if (type == TD_F64)
        *(double *)cell = is_null ? NAN : g_ascii_strtod(text, NULL);
    else
        *(int64_t *)cell = is_null ? TD_NULL : g_ascii_strtoll(text, NULL, 10);
}

static bool print_packed(int64_t trace_id)
{
    const struct td_table *table = probe_table();
    g_autoptr(GString) bytes = g_string_new(NULL);
    struct td_heap *heap = td_heap_new(1 << 30);
    struct td_tally tally = td_tally_make(heap);
    struct stream stream = {bytes, trace_id};
    struct td_writer writer = td_writer_make(heap, (struct td_sink){pack_block, &stream}, &tally);
    td_copy_header(bytes);
    for (char line[TD_MAX_TEXT]; fgets(line, sizeof line, stdin);) {
        struct probe_row row;
        char *rest = line;
        for (size_t i = 0; i < table->column_count; i++)
            parse_cell(strsep(&rest, "\t\n"), table->columns[i].type,
                       (char *)&row + table->columns[i].offset);
        td_writer_add(&writer, table, &row);
    }
    td_writer_flush(&writer);
    td_copy_trailer(bytes);
    td_heap_free(heap);
    return fwrite(bytes->str, bytes->len, 1, stdout) == 1;
}

static void print_text(struct td_bytes text)
{
    putchar('"');
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < ' ' || text.data[i] == '"' || text.data[i] == '\\')
            printf("\\u%04x", text.data[i]);
        else
            putchar(text.data[i]);
    putchar('"');
}

static void print_cell(enum td_type type, const void *cell)
{
    const struct td_bytes *text = cell;
    const double *real = cell;
    const int64_t *number = cell;
    if (type == TD_TEXT ? !text->data : type == TD_F64 ? isnan(*real) : *number == TD_NULL)
        fputs("null", stdout);
    else if (type == TD_TEXT)
        print_text(*text);
    else if (type == TD_F64)
        printf("\"%.17g\"", *real);
    else
        printf("%" PRId64, type == TD_BOOL ? *number != 0 : *number);
}

static bool print_block(G_GNUC_UNUSED void *context, const struct td_block *block,
                        G_GNUC_UNUSED struct td_error *err)
{
    const struct td_table *table = block->table;
    if (table->storage != TD_BLOCKS)
        return true;
    printf("%s {\"first_row\": %" PRIu64 ", \"row_count\": %zu", table->name, block->first_row,
           block->row_count);
    if (block->min_ts != TD_NULL)
        printf(", \"min_ts\": %" PRId64 ", \"max_end\": %" PRId64, block->min_ts, block->max_end);
    for (size_t i = 0; i < table->column_count; i++) {
        printf(", \"%s\": [", table->columns[i].name);
        for (size_t row = 0; row < block->row_count; row++) {
            print_cell(table->columns[i].type, td_block_cell(block, row, &table->columns[i]));
            putchar(row + 1 < block->row_count ? ',' : ']');
        }
    }
    return puts("}") >= 0;
}

static bool print_wide(const char *path)
{
    g_autofree char *file = NULL;
    size_t size;
    struct td_decode_options options = {
        .threads = 1, .limits = TD_DEFAULT_LIMITS, .spool_dir = g_get_tmp_dir()};
    struct td_summary summary;
    return g_file_get_contents(path, &file, &size, NULL) &&
           td_decode(td_bytes(file, size), &options, (struct td_sink){print_block, NULL}, &summary,
                     &(struct td_error){0});
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    return !(g_str_equal(argv[1], "wide") ? print_wide(argv[2])
                                          : print_packed(g_ascii_strtoll(argv[2], NULL, 10)));
}
