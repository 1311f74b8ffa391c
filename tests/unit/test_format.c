/* Every kind of field in a tracefs format, read from an event that was laid out by hand. */
#include "codec/formats/ftrace/format.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <glib.h>

static const char formats[] = "name: demo\nID: 7\nformat:\n"
                              "\tfield:short delta;\toffset:0;\tsize:2;\tsigned:1;\n"
                              "\tfield:void * at;\toffset:2;\tsize:4;\tsigned:0;\n"
                              "\tfield:char comm[4];\toffset:6;\tsize:4;\tsigned:1;\n"
                              "\tfield:__data_loc char[] path;\toffset:10;\tsize:4;\tsigned:1;\n"
                              "\tfield:__rel_loc u8[] blob;\toffset:14;\tsize:4;\tsigned:0;\n"
                              "\tfield:u16 pair[2];\toffset:18;\tsize:4;\tsigned:0;\n"
                              "\tfield:char buf[];\toffset:22;\tsize:0;\tsigned:1;\n"
                              "\tfield:int beyond;\toffset:25;\tsize:4;\tsigned:1;\n\n"
                              "print fmt: \"name: %s\"\n"
                              "name: second\nID: 8\n";

static const char event[] = "\xfe\xff"
                            "\x01\x00\x00\x80"
                            "abcd"
                            "\x17\x00\x03\x00"
                            "\x01\x00\x02\x00"
                            "\x05\x06\x07\x08"
                            "/x/";

static struct td_reader data_of(const struct td_format *format, const char *name)
{
    return td_format_data(td_format_field(format, name), td_reader(td_bytes(event, sizeof event)));
}

static bool holds(const struct td_format *format, const char *name, const char *text)
{
    struct td_reader data = data_of(format, name);
    return td_bytes_is(td_bytes_until_nul(td_reader_rest(&data)), text);
}

static void fields_are_found_where_the_format_says(G_GNUC_UNUSED void **state)
{
    struct td_heap *heap = td_heap_new(UINT64_MAX);
    struct td_bytes text = td_str(formats);
    struct td_format format;
    assert_true(td_format_next(heap, &text, &format));
    assert_int_equal(format.id, 7);

    struct td_reader delta = data_of(&format, "delta"), at = data_of(&format, "at");
    assert_true(td_format_read_number(&delta, 2, true) == -2);
    assert_int_equal(td_format_read_number(&at, 4, false), 0x80000001);
    assert_true(holds(&format, "comm", "abcd"));
    assert_true(holds(&format, "path", "x/"));
    assert_true(holds(&format, "blob", "\x06\x07"));
    assert_true(holds(&format, "buf", "/x/"));
    assert_true(td_format_field(&format, "buf")->is_text);
    assert_false(td_format_field(&format, "blob")->is_text);
    assert_int_equal(td_format_field(&format, "pair")->element_size, 2);
    assert_true(data_of(&format, "beyond").failed);

    assert_true(td_format_next(heap, &text, &format));
    assert_true(td_bytes_is(format.name, "second"));
    assert_false(td_format_next(heap, &text, &format));
    td_heap_free(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(fields_are_found_where_the_format_says)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
