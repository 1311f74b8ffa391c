/* The formats are those of jit-interface.txt and jitdump-specification.txt in perf's manual. */
#include "codec/symbols/jit.h"

#include "base/map.h"
#include "base/reader.h"

#include <glib.h>

enum {
    DUMP_HEADER_SIZE = 40,
    RECORD_HEADER_SIZE = 16,
    ARCH_TIMESTAMP = 1, /* a flag: times are a processor's own counter */
    CODE_LOAD = 0,
    CODE_MOVE = 1,
};

/* False if it makes no sense. An empty function does, but holds no address. */
static bool add_code(struct td_heap *heap, struct td_jit_file *out, struct td_jit_code code)
{
    if (!code.name.size || code.size > UINT64_MAX - code.start)
        return false;
    if (code.size)
        TD_VEC_PUSH(heap, &out->code) = code;
    return true;
}

static struct td_bytes take_until(struct td_bytes *text, uint8_t one_end, uint8_t other_end)
{
    size_t size = 0;
    while (size < text->size && text->data[size] != one_end && text->data[size] != other_end)
        size++;
    struct td_bytes taken = td_bytes_head(*text, size);
    *text = td_bytes_skip(*text, size + 1);
    return taken;
}

static bool take_hex(struct td_bytes *line, uint64_t *out)
{
    bool ok = td_parse_hex(take_until(line, ' ', '\t'), out);
    *line = td_bytes_trim(*line);
    return ok;
}

/* Each line is "START SIZE name", in hex. The JVM puts 0x before the numbers. */
bool td_jit_map_read(struct td_heap *heap, struct td_bytes file, struct td_jit_file *out,
                     struct td_error *err)
{
    *out = (struct td_jit_file){0};
    file = td_bytes_without_bom(file);
    while (file.size && !td_heap_exceeded(heap, 0)) {
        struct td_jit_code code = {.name = td_bytes_trim(take_until(&file, '\n', '\r'))};
        if (code.name.size && !(take_hex(&code.name, &code.start) &&
                                take_hex(&code.name, &code.size) && add_code(heap, out, code)))
            out->bad_records++;
    }
    return out->code.count || out->bad_records <= 1 || /* the first line may be unfinished */
           td_fail(err, TD_E_MALFORMED, "no line has the form START SIZE NAME, with hex numbers");
}

/* `names` holds the name of each load by its index, which is how a move refers to it. */
static bool read_code(struct td_reader in, bool is_move, struct td_map *names,
                      struct td_jit_code *code)
{
    td_read_bytes(&in, is_move ? 24 : 16); /* pid, tid, vma, and a move's old address */
    code->start = td_read_u64(&in);
    code->size = td_read_u64(&in);
    struct td_bytes *name = td_map_put(names, td_read_u64(&in), 0);
    if (!is_move)
        *name = td_bytes_trim(td_read_string(&in));
    code->name = *name;
    return !in.failed;
}

static void read_records(struct td_heap *heap, struct td_reader in, struct td_jit_file *out)
{
    struct td_map names = td_map_make(heap, sizeof(struct td_bytes));
    while (in.left && !td_heap_exceeded(heap, 0)) {
        size_t left = in.left;
        uint32_t type = td_read_u32(&in);
        uint64_t size = td_read_u32(&in);
        struct td_jit_code code = {.time = td_read_u64(&in)};
        struct td_reader body = td_read_part(&in, size - RECORD_HEADER_SIZE);
        if (in.failed) /* also if the size is less than the header's */
            out->cut_bytes = left;
        else if (type == CODE_LOAD || type == CODE_MOVE)
            out->bad_records +=
                !read_code(body, type == CODE_MOVE, &names, &code) || !add_code(heap, out, code);
    }
}

bool td_jit_dump_read(struct td_heap *heap, struct td_bytes file, struct td_jit_file *out,
                      struct td_error *err)
{
    *out = (struct td_jit_file){0};
    struct td_reader in = td_reader(file);
    in.big_endian = td_bytes_starts(file, "JiTD");
    if (file.size >= 4 && !in.big_endian && !td_bytes_starts(file, "DTiJ"))
        return td_fail(err, TD_E_MALFORMED, "it does not start as a jitdump file does");
    td_read_bytes(&in, 8); /* magic and version */
    uint64_t header_size = td_read_u32(&in);
    td_read_bytes(&in, 20); /* machine, padding, pid and time */
    out->is_monotonic = !(td_read_u64(&in) & ARCH_TIMESTAMP);
    td_read_bytes(&in, header_size - DUMP_HEADER_SIZE);
    if (in.failed)
        out->cut_bytes = file.size;
    read_records(heap, in, out);
    return true;
}
