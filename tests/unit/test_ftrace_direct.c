/* The direct reader against protobuf-c, on random events and on damaged copies of them. */
#include "base/wire.h"
#include "codec/formats/htrace/plugins/ftrace/direct.h"
#include "codec/formats/htrace/plugins/ftrace/event.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <ftrace_events.pb-c.h>
#include <glib.h>

enum {
    ROUNDS = 200000,
};

static const char *const texts[] = {"", "main", "B|7|H:draw|M62", "E|7|", "C|7|H:heap 12\n"};

static bool one_in(GRand *random, int32_t count)
{
    return g_rand_int_range(random, 0, count) == 0;
}

static void put_varint(GRand *random, GByteArray *out, uint64_t value)
{
    int padding = one_in(random, 100) ? g_rand_int_range(random, 1, 10) : 0;
    for (; value >= 0x80 || padding-- > 0; value >>= 7)
        g_byte_array_append(out, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    g_byte_array_append(out, &(uint8_t){(uint8_t)value}, 1);
}

static void put_bytes(GRand *random, GByteArray *out, uint32_t number, struct td_bytes bytes)
{
    put_varint(random, out, TD_TAG(number, BYTES));
    put_varint(random, out, bytes.size);
    g_byte_array_append(out, bytes.data, (guint)bytes.size);
}

/* Mostly once; a field can also be absent or repeated. */
static int repeats(GRand *random)
{
    return one_in(random, 10) ? g_rand_int_range(random, 0, 3) : 1;
}

/* `fields` has a letter for each in turn: a number, text, or a gap in the numbering. */
static void put_fields(GRand *random, GByteArray *out, const char *fields)
{
    for (uint32_t number = 1; fields[number - 1]; number++) {
        for (int i = repeats(random); i > 0; i--) {
            uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
            if (fields[number - 1] == 't') {
                put_bytes(random, out, number, td_str(texts[bits % G_N_ELEMENTS(texts)]));
            } else if (fields[number - 1] == 'n') {
                put_varint(random, out, TD_TAG(number, VARINT));
                put_varint(random, out, bits >> g_rand_int_range(random, 0, 64));
            }
        }
    }
}

static void put_message(GRand *random, GByteArray *out, uint32_t number, const char *fields)
{
    g_autoptr(GByteArray) inner = g_byte_array_new();
    put_fields(random, inner, fields);
    put_bytes(random, out, number, td_bytes(inner->data, inner->len));
}

static void put_kind(GRand *random, GByteArray *out, const struct td_event_type *type)
{
    g_autofree char *name = g_strconcat(type->name, "_format", NULL);
    const ProtobufCFieldDescriptor *member =
        protobuf_c_message_descriptor_get_field_by_name(&pb__ftrace_event__descriptor, name);
    const ProtobufCMessageDescriptor *message = member->descriptor;
    g_autofree char *fields = g_strnfill(message->fields[message->n_fields - 1].id, '-');
    for (unsigned i = 0; i < message->n_fields; i++)
        fields[message->fields[i].id - 1] =
            message->fields[i].type == PROTOBUF_C_TYPE_BYTES ? 't' : 'n';
    put_message(random, out, member->id, fields);
}

static GByteArray *random_event(GRand *random)
{
    GByteArray *event = g_byte_array_new();
    put_fields(random, event, "nnt");
    for (int i = repeats(random); i > 0; i--)
        put_message(random, event, 50, "nnnn");
    for (int i = repeats(random); i > 0; i--)
        put_kind(random, event, &td_event_types[g_rand_int(random) % td_event_type_count]);
    if (event->len && one_in(random, 3))
        event->data[g_rand_int(random) % event->len] ^= 1U << g_rand_int_range(random, 0, 8);
    if (event->len && one_in(random, 20))
        g_byte_array_set_size(event, g_rand_int(random) % event->len);
    return event;
}

/* Compares two texts, then clears them, since they point to different places. */
static void settle(struct td_bytes *ours, struct td_bytes *theirs)
{
    assert_true(td_bytes_equal(*ours, *theirs) && !ours->data == !theirs->data);
    *ours = *theirs = TD_NO_BYTES;
}

static void settle_fields(struct td_event *ours, struct td_event *theirs)
{
    for (size_t i = 0; i < td_event_type_count; i++)
        for (const struct td_event_field *field = td_event_types[i].fields; field->names[0];
             field++)
            if (td_event_types[i].kind == ours->kind && field->form == TD_FORM_TEXT)
                settle((struct td_bytes *)((char *)ours + field->offset),
                       (struct td_bytes *)((char *)theirs + field->offset));
}

static void assert_same(struct td_event *ours, struct td_event *theirs)
{
    assert_int_equal(ours->kind, theirs->kind);
    settle(&ours->comm, &theirs->comm);
    if (ours->kind == TD_EV_MARKER) {
        settle(&ours->marker.prefix, &theirs->marker.prefix);
        settle(&ours->marker.name, &theirs->marker.name);
        settle(&ours->marker.track, &theirs->marker.track);
        settle(&ours->marker.args, &theirs->marker.args);
        settle(&ours->marker.level_and_tags, &theirs->marker.level_and_tags);
        settle(&ours->marker.decimal, &theirs->marker.decimal);
    } else {
        settle_fields(ours, theirs);
    }
    assert_memory_equal(ours, theirs, sizeof *ours);
}

static void what_it_takes_protobuf_c_reads_alike(G_GNUC_UNUSED void **state)
{
    struct td_decode_options options = {.limits = TD_DEFAULT_LIMITS};
    struct td_trace trace = {.options = &options, .heap = td_heap_new(options.limits.max_memory)};
    struct td_scratch scratch = td_scratch_make(&trace);
    const struct td_ftrace_map *map = td_ftrace_map_new(&scratch.arena);
    const struct td_ftrace_direct *direct = td_ftrace_direct_new(&scratch.arena);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t taken = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        g_autoptr(GByteArray) message = random_event(random);
        struct td_bytes bytes = td_bytes(message->data, message->len);
        struct td_event ours, theirs;
        struct td_error err = {0};
        memset(&ours, 0, sizeof ours);
        memset(&theirs, 0, sizeof theirs);
        if (!td_ftrace_direct_read(direct, bytes, &ours))
            continue;
        assert_true(td_ftrace_event_unpack(map, &scratch, bytes, &theirs, &err));
        assert_same(&ours, &theirs);
        taken++;
    }
    assert_int_equal(td_dict_count(&scratch.tally.subjects), 0); /* it hid no unknown field */
    assert_in_range(taken, ROUNDS / 4, ROUNDS * 3 / 4);
    td_heap_free(trace.heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_it_takes_protobuf_c_reads_alike)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
