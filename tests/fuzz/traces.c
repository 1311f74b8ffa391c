/* Each target puts its input behind the magic number, or a sound header with the right digest, so
 * that mutations reach the parser rather than the checks before it. */
#include "base/reader.h"
#include "codec/decode.h"
#include "tests/fuzz/targets.h"

#include <cJSON.h>
#include <glib.h>

enum {
    HEADER_SIZE = 1024,
    STANDALONE = 1000,
};

/* What PostgreSQL would refuse. */
static void check_cell(const struct td_column *column, const void *cell)
{
    const int64_t *number = cell;
    const struct td_bytes *text = cell;
    if (column->type == TD_I16 || column->type == TD_I32) {
        int64_t most = column->type == TD_I16 ? INT16_MAX : INT32_MAX;
        g_assert(*number == TD_NULL || (*number >= -most - 1 && *number <= most));
    } else if ((column->type == TD_TEXT || column->type == TD_JSON) && text->data) {
        g_assert(g_utf8_validate_len((const char *)text->data, text->size, NULL));
    }
    if (column->type == TD_JSON && text->data) {
        cJSON *json = cJSON_ParseWithLength((const char *)text->data, text->size);
        g_assert(json);
        cJSON_Delete(json);
    }
}

static bool check_block(G_GNUC_UNUSED void *context, const struct td_block *block,
                        G_GNUC_UNUSED struct td_error *err)
{
    const struct td_table *table = block->table;
    for (size_t row = 0; row < block->row_count; row++)
        for (size_t i = 0; i < table->column_count; i++)
            check_cell(&table->columns[i], td_block_cell(block, row, &table->columns[i]));
    return true;
}

/* The file is allocated at its exact size, so that a read past it is found. */
static void decode(struct td_bytes head, struct td_bytes rest)
{
    g_autofree uint8_t *file = g_malloc(MAX(head.size + rest.size, 1));
    if (head.size)
        memcpy(file, head.data, head.size);
    if (rest.size)
        memcpy(file + head.size, rest.data, rest.size);
    struct td_decode_options options = {
        .threads = 1, .limits = TD_DEFAULT_LIMITS, .spool_dir = g_get_tmp_dir()};
    options.limits.max_blob_size = 4 << 20;
    options.limits.max_memory = 128 << 20;
    struct td_summary summary;
    struct td_error err = {0};
    if (!td_decode(td_bytes(file, head.size + rest.size), &options,
                   (struct td_sink){check_block, NULL}, &summary, &err))
        g_assert(td_error_class(err.code) == TD_REJECT && g_utf8_validate(err.message, -1, NULL));
}

static void put(uint8_t *header, size_t offset, uint64_t value)
{
    memcpy(header + offset, &(uint64_t){GUINT64_TO_LE(value)}, sizeof value);
}

static void decode_section(struct td_bytes payload, uint64_t records, uint64_t type,
                           const char *plugin)
{
    uint8_t header[HEADER_SIZE] = "OHOSPROF";
    put(header, 8, HEADER_SIZE + payload.size);
    put(header, 20, 2 * records);
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(digest, payload.data, (gssize)payload.size);
    g_checksum_get_digest(digest, header + 24, &(gsize){32});
    put(header, 56, type);
    for (size_t clock = 0; payload.size % 2 && clock < 6; clock++) /* half have a snapshot */
        put(header, 60 + 8 * clock, 1000000000 * (clock + 1));
    g_strlcpy((char *)header + 108, plugin, 128);
    decode(td_bytes(header, sizeof header), payload);
}

void fuzz_container(struct td_bytes input)
{
    decode(TD_NO_BYTES, input);
}

void fuzz_plugins(struct td_bytes input)
{
    uint64_t records = 0;
    size_t whole = 0;
    for (struct td_reader in = td_reader(input); td_read_bytes(&in, td_read_u32(&in)), !in.failed;
         records++)
        whole = input.size - in.left;
    decode_section(td_bytes_head(input, whole), records, 0, "");
}

void fuzz_hiebpf(struct td_bytes input)
{
    decode_section(input, 0, STANDALONE, "hiebpf-plugin");
}

void fuzz_perf(struct td_bytes input)
{
    decode(td_str(td_bytes_starts(input, "2ELIFREP") ? "" : "PERFILE2"), input);
}

/* Three packets that only name their sequence are enough to be recognised by. */
void fuzz_perfetto(struct td_bytes input)
{
    decode(td_str("\n\2P\1\n\2P\1\n\2P\1"), input);
}

void fuzz_text(struct td_bytes input)
{
    decode(td_str("# tracer: nop\n"), input);
}

/* What precedes it is no format's magic number, so only the readers of text see it. */
void fuzz_results(struct td_bytes input)
{
    decode(td_str("\n"), input);
}

/* It becomes the members of the object form, or the rest of the array form. */
void fuzz_json(struct td_bytes input)
{
    decode(td_str(td_bytes_starts(input, "\"") ? "{\"traceEvents\":[]," : "[{\"ph\":\"M\"},"),
           input);
}

void fuzz_tracedat(struct td_bytes input)
{
    decode(td_str("\x17\x08\x44tracing"), input);
}

void fuzz_raw(struct td_bytes input)
{
    decode(td_str("\x49\xdf"), input);
}
