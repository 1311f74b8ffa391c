/* The containers and the reader that every decoder stands on. */
#include "base/dict.h"
#include "base/map.h"
#include "base/reader.h"
#include "codec/core/pipeline.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <glib.h>

static void reader_stays_failed_and_yields_zeros(G_GNUC_UNUSED void **state)
{
    struct td_reader in = td_reader(td_bytes("\x01\x02\x03\x04\x05", 5));
    assert_int_equal(td_read_u16(&in), 0x0201);
    assert_int_equal(td_read_u32(&in), 0);
    assert_true(in.failed);
    assert_int_equal(td_read_u8(&in), 0);

    in = td_reader(td_bytes("\xbc\x80\x80\x00\xff", 5));
    assert_int_equal(td_read_varint(&in), 60);
    assert_false(in.failed);
    td_read_varint(&in);
    assert_true(in.failed);

    assert_true(td_reader_at(td_reader(td_str("abcd")), UINT64_MAX, 2).failed);
    in = td_reader(td_str("abcd"));
    assert_int_equal(td_reader_count(&in, UINT64_MAX / 2 + 1, 2), 0);
}

static void bytes_differ_by_any_one_of_them(G_GNUC_UNUSED void **state)
{
    for (size_t size = 0; size < 20; size++) {
        for (size_t changed = 0; changed <= size; changed++) {
            uint8_t zeros[20] = {0}, other[20] = {0};
            other[changed] = 1;
            assert_int_equal(td_bytes_equal(td_bytes(zeros, size), td_bytes(other, size)),
                             changed == size);
        }
    }
}

static void integers_parse_whole_or_not_at_all(G_GNUC_UNUSED void **state)
{
    int64_t value = 0;
    assert_true(td_parse_int(td_str("-9223372036854775807"), &value));
    assert_true(value == -INT64_MAX);
    static const char *const bad[] = {"", "-", "1.5", " 1", "9223372036854775808"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(td_parse_int(td_str(bad[i]), &value));
}

static void map_agrees_with_an_array_under_random_changes(G_GNUC_UNUSED void **state)
{
    uint64_t model[500] = {0};
    struct td_heap *heap = td_heap_new(UINT64_MAX);
    struct td_map map = td_map_make(heap, sizeof(uint64_t));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint64_t step = 1; step < 100000; step++) {
        uint64_t key = g_rand_int(random) % G_N_ELEMENTS(model);
        uint64_t *found = td_map_find(&map, key % 7, key);
        assert_int_equal(found ? *found : 0, model[key]);
        if (found)
            td_map_remove(&map, found);
        else
            *(uint64_t *)td_map_put(&map, key % 7, key) = step;
        model[key] = found ? 0 : step;
    }
    td_heap_free(heap);
}

static void dict_numbers_keys_in_order_and_the_heap_counts_them(G_GNUC_UNUSED void **state)
{
    struct td_heap *heap = td_heap_new(100000);
    struct td_dict dict = td_dict_make(heap, sizeof(int));
    assert_false(td_heap_exceeded(heap, 0));
    for (uint32_t i = 0; i < 20000; i++) {
        uint32_t key = i % 10000;
        assert_int_equal(td_dict_id(td_dict_put(&dict, td_bytes(&key, sizeof key), NULL)), key);
    }
    assert_null(td_dict_find(&dict, td_str("absent")));
    assert_true(td_heap_exceeded(heap, 0));
    td_heap_free(heap);
}

static bool square(G_GNUC_UNUSED void *context, size_t task, void *result, struct td_error *err)
{
    *(size_t *)result = task * task;
    return task < 900 || td_fail(err, TD_E_MALFORMED, "task %zu", task);
}

static bool expect_next(void *context, size_t task, void *result,
                        G_GNUC_UNUSED struct td_error *err)
{
    assert_int_equal(task, (*(size_t *)context)++);
    assert_int_equal(*(size_t *)result, task * task);
    return true;
}

static void pipeline_keeps_order_and_reports_the_first_error(G_GNUC_UNUSED void **state)
{
    for (unsigned threads = 1; threads <= 8; threads *= 2) {
        size_t consumed = 0;
        struct td_error err = {0};
        struct td_pipeline pipeline = {1000, sizeof(size_t), &consumed, square, expect_next, NULL};
        assert_false(td_pipeline_run(&pipeline, threads, &err));
        assert_int_equal(consumed, 900);
        assert_string_equal(err.message, "task 900");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reader_stays_failed_and_yields_zeros),
        cmocka_unit_test(bytes_differ_by_any_one_of_them),
        cmocka_unit_test(integers_parse_whole_or_not_at_all),
        cmocka_unit_test(map_agrees_with_an_array_under_random_changes),
        cmocka_unit_test(dict_numbers_keys_in_order_and_the_heap_counts_them),
        cmocka_unit_test(pipeline_keeps_order_and_reports_the_first_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
