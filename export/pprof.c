/* Protobuf messages merge when they follow one another, so the profile is written as a stream of
 * small ones and is never in memory whole. */
#include "export/writers.h"
#include "pprof.pb-c.h"

#include <zlib.h>

/* The string table has these, then the profile's names. */
enum {
    EMPTY,
    PROCESS,
    COUNT,
    NANOSECONDS,
    FIRST_NAME
};
static const char *const fixed_strings[FIRST_NAME] = {"", "process", "count", "nanoseconds"};

enum {
    MAPPING_ID = 1,
    GZIP_WINDOW = MAX_WBITS + 16,
    GZIP_MEMORY_LEVEL = 8
};

struct frame {
    uint32_t name, position;
};

struct writer {
    ProtobufCBuffer buffer; /* first, for `append` */
    z_stream gzip;
    FILE *out;
    const struct td_calls *profile;
    struct td_heap *heap;
    struct td_dict functions, locations; /* those written */
    TD_VEC(struct frame) frames;         /* of one location */
};

static void compress_input(struct writer *writer, int flush)
{
    do {
        uint8_t piece[4096];
        writer->gzip.next_out = piece;
        writer->gzip.avail_out = sizeof piece;
        deflate(&writer->gzip, flush);
        fwrite(piece, 1, sizeof piece - writer->gzip.avail_out, writer->out);
    } while (!writer->gzip.avail_out);
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
    struct writer *writer = (struct writer *)buffer;
    writer->gzip.next_in = (uint8_t *)data;
    writer->gzip.avail_in = (uInt)size;
    compress_input(writer, Z_NO_FLUSH);
}

/* Writes a profile that has only one item, in one repeated field. */
#define WRITE_ITEM(writer, field, item)                              \
    do {                                                             \
        Pb__PprofProfile part = PB__PPROF_PROFILE__INIT;             \
        __typeof__(*part.field) items[] = {item};                    \
        part.n_##field = 1;                                          \
        part.field = items;                                          \
        pb__pprof_profile__pack_to_buffer(&part, &(writer)->buffer); \
    } while (0)

static void write_strings(struct writer *writer)
{
    for (uint32_t i = 0; i < FIRST_NAME + td_dict_count(&writer->profile->names); i++) {
        const char *text =
            i < FIRST_NAME ? fixed_strings[i] : td_calls_text(writer->profile, i - FIRST_NAME);
        ProtobufCBinaryData string = {strlen(text), (uint8_t *)text};
        WRITE_ITEM(writer, string_table, string);
    }
}

static void write_header(struct writer *writer)
{
    const struct td_calls *profile = writer->profile;
    TD_VEC_EACH(event, &profile->events) {
        Pb__PprofValueType type = PB__PPROF_VALUE_TYPE__INIT;
        type.type = FIRST_NAME + profile->nodes.items[event->root].name;
        type.unit = g_str_equal(td_calls_unit(event->name), "count") ? COUNT : NANOSECONDS;
        WRITE_ITEM(writer, sample_type, &type);
    }

    Pb__PprofProfile header = PB__PPROF_PROFILE__INIT;
    header.has_default_sample_type = true; /* or pprof would show the last */
    header.default_sample_type =
        FIRST_NAME + profile->nodes.items[profile->events.items->root].name;
    pb__pprof_profile__pack_to_buffer(&header, &writer->buffer);

    Pb__PprofMapping mapping = PB__PPROF_MAPPING__INIT;
    mapping.id = MAPPING_ID;
    mapping.has_functions = true; /* or pprof would look for binaries */
    mapping.has_has_filenames = mapping.has_has_line_numbers = mapping.has_has_inline_frames = true;
    mapping.has_filenames = mapping.has_line_numbers = mapping.has_inline_frames =
        td_dict_count(&profile->positions) > 1;
    WRITE_ITEM(writer, mapping, &mapping);
}

/* Writes it on first use. */
static uint64_t function_id(struct writer *writer, uint32_t name, uint32_t file)
{
    bool added = false;
    const uint32_t key[] = {name, file};
    uint64_t id =
        td_dict_id(td_dict_put(&writer->functions, td_bytes(key, sizeof key), &added)) + 1;
    if (added) {
        Pb__PprofFunction function = PB__PPROF_FUNCTION__INIT;
        function.id = id;
        function.name = FIRST_NAME + name;
        function.filename = FIRST_NAME + file;
        WRITE_ITEM(writer, function, &function);
    }
    return id;
}

static void write_location(struct writer *writer, uint64_t id)
{
    size_t count = writer->frames.count;
    g_autofree Pb__PprofLine *lines = g_new(Pb__PprofLine, count);
    g_autofree Pb__PprofLine **pointers = g_new(Pb__PprofLine *, count);
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = &writer->frames.items[i];
        const struct td_position *position = td_calls_position_at(writer->profile, frame->position);
        pb__pprof_line__init(pointers[i] = &lines[i]);
        lines[i].function_id = function_id(writer, frame->name, position->file);
        lines[i].line = position->line;
    }
    Pb__PprofLocation location = PB__PPROF_LOCATION__INIT;
    location.id = id;
    location.mapping_id = MAPPING_ID;
    location.n_line = count;
    location.line = pointers;
    WRITE_ITEM(writer, location, &location);
}

/* Takes the frames from `*call` up to the function that they are inlined into, and gives the id of
 * their location. Writes it on first use. */
static uint64_t take_location(struct writer *writer, const struct td_call **call)
{
    writer->frames.count = 0;
    for (bool is_inlined = true; is_inlined && (*call)->depth > 1;
         *call = &writer->profile->nodes.items[(*call)->parent]) {
        TD_VEC_PUSH(writer->heap, &writer->frames) =
            (struct frame){(*call)->name, (*call)->position};
        is_inlined = td_calls_position_at(writer->profile, (*call)->position)->is_inlined;
    }
    bool added = false;
    struct td_bytes key =
        td_bytes(writer->frames.items, writer->frames.count * sizeof(struct frame));
    uint64_t id = td_dict_id(td_dict_put(&writer->locations, key, &added)) + 1;
    if (added)
        write_location(writer, id);
    return id;
}

static void write_sample(struct writer *writer, size_t event, const struct td_call *call)
{
    g_autofree uint64_t *locations = g_new(uint64_t, call->depth);
    g_autofree int64_t *values = g_new0(int64_t, writer->profile->events.count);
    values[event] = call->self[TD_CANDIDATE];

    Pb__PprofSample sample = PB__PPROF_SAMPLE__INIT;
    while (call->depth > 1)
        locations[sample.n_location_id++] = take_location(writer, &call);
    Pb__PprofLabel process = PB__PPROF_LABEL__INIT;
    process.key = PROCESS;
    process.str = FIRST_NAME + call->name;
    sample.location_id = locations;
    sample.n_value = writer->profile->events.count;
    sample.value = values;
    sample.label = &process;
    WRITE_ITEM(writer, sample, &sample);
}

void td_write_pprof(FILE *out, const struct td_calls *profile)
{
    struct td_heap *heap = td_heap_new(UINT64_MAX);
    struct writer writer = {.buffer = {append},
                            .out = out,
                            .profile = profile,
                            .heap = heap,
                            .functions = td_dict_make(heap, 0),
                            .locations = td_dict_make(heap, 0)};
    if (deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    write_strings(&writer);
    write_header(&writer);
    for (size_t event = 0; event < profile->events.count; event++)
        for (uint32_t node = profile->events.items[event].root; node;
             node = td_calls_next(profile, node))
            if (profile->nodes.items[node].self[TD_CANDIDATE])
                write_sample(&writer, event, &profile->nodes.items[node]);
    compress_input(&writer, Z_FINISH);
    deflateEnd(&writer.gzip);
    td_heap_free(heap);
}
