/* Blocks against bytes worked out from the "Binary Format" section of PostgreSQL's COPY page. */
#include "store/copy.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define EVENT_COLUMNS(X) \
    X(I16, small)        \
    X(TEXT, name)        \
    X(F64, missing)
TD_TABLE(event, TD_BLOCKS, EVENT_COLUMNS);

#define ITEM_COLUMNS(X) \
    X(BOOL, flag)       \
    X(I32, id)          \
    X(F64, value)       \
    X(JSON, args)       \
    X(I32_LIST, list)
TD_TABLE(item, TD_ROWS, ITEM_COLUMNS);

static void assert_encodes_as(const struct td_block *block, const char *spaced_hex)
{
    g_autoptr(GString) stream = g_string_new(NULL);
    td_copy_block(stream, 7, block);
    g_autoptr(GString) actual = g_string_new(NULL);
    for (size_t i = 0; i < stream->len; i++)
        g_string_append_printf(actual, "%02x", (uint8_t)stream->str[i]);
    g_autoptr(GString) expected = g_string_new(spaced_hex);
    g_string_replace(expected, " ", "", 0);
    assert_string_equal(actual->str, expected->str);
}

static void a_block_is_one_tuple_of_arrays_and_codes(void **state G_GNUC_UNUSED)
{
    struct event_row rows[] = {{-2, td_str("ab"), NAN}, {TD_NULL, td_str(""), NAN}};
    assert_encodes_as(&(struct td_block){event_table(), rows, 2, 2000, 5, TD_NULL},
                      "000a 00000008 0000000000000007 00000008 00000000000007d0 00000004 00000002"
                      "00000008 0000000000000005 ffffffff"
                      "ffffffff" /* as offsets */
                      "0000001e 00000001 00000000 00000019 00000002 00000001"
                      "00000002 6162 00000000" /* wide */
                      "ffffffff"               /* absent */
                      /* From bit 1, one bit each, above -2, with 1 for NULL: so 0, then 1. */
                      "0000004c 00000002 00000000 00000014 00000001 00000001 00000004 00000001"
                      "00000008 0000000000000001 00000008 0000000000000001"
                      "00000008 fffffffffffffffe 00000008 0000000000000001"
                      "00000005 00000008 40");
}

static void rows_are_a_tuple_each(void **state G_GNUC_UNUSED)
{
    int32_t list[] = {1, -1};
    struct item_row rows[] = {{true, -3, 1.5, td_str("{}"), td_bytes(list, sizeof list)},
                              {TD_NULL, TD_NULL, NAN, TD_NO_BYTES, TD_NO_BYTES}};
    assert_encodes_as(&(struct td_block){item_table(), rows, 2, 0, TD_NULL, TD_NULL},
                      "0006 00000008 0000000000000007 00000001 01 00000004 fffffffd"
                      "00000008 3ff8000000000000 00000003 017b7d"
                      "00000024 00000001 00000000 00000017 00000002 00000001"
                      "00000004 00000001 00000004 ffffffff"
                      "0006 00000008 0000000000000007"
                      "ffffffff ffffffff ffffffff ffffffff ffffffff");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_is_one_tuple_of_arrays_and_codes),
        cmocka_unit_test(rows_are_a_tuple_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
