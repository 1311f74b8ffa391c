/* Random maps and copies, checked against a plain array with one entry per address. */
#include "codec/model/stacks/space.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    ADDRESSES = 200,
    SPACES = 4,
    STEPS = 3000,
};

static void copies_and_overlaps_match_a_plain_array(void **state)
{
    (void)state;
    struct td_heap *heap = td_heap_new(UINT64_MAX);
    struct td_space_pool pool = {.arena = td_arena_make(heap)};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static const int mappings[STEPS];
    struct td_space spaces[SPACES] = {0};
    const int *expected[SPACES][ADDRESSES] = {0};

    for (int step = 0; step < STEPS; step++) {
        int to = g_rand_int_range(random, 0, SPACES), from = g_rand_int_range(random, 0, SPACES);
        if (step % 10 == 0) {
            spaces[to] = td_space_copy(&spaces[from]);
            memmove(expected[to], expected[from], sizeof *expected);
        } else {
            uint64_t start = g_rand_int(random) % ADDRESSES, size = g_rand_int(random) % 20;
            const int *mapping = step % 7 ? &mappings[step] : NULL;
            td_space_map(&pool, &spaces[to], start, size, mapping);
            for (uint64_t address = start; address < MIN(start + size, ADDRESSES); address++)
                expected[to][address] = mapping;
        }
        for (size_t i = 0; i < SPACES; i++)
            for (uint64_t address = 0; address < ADDRESSES; address++)
                assert_ptr_equal(td_space_find(&spaces[i], address), expected[i][address]);
    }
    td_heap_free(heap);
}

static void a_map_past_the_top_of_memory_does_not_wrap(void **state)
{
    (void)state;
    struct td_heap *heap = td_heap_new(UINT64_MAX);
    struct td_space_pool pool = {.arena = td_arena_make(heap)};
    struct td_space space = {0};
    int mapping = 0;

    td_space_map(&pool, &space, UINT64_MAX - 9, 100, &mapping);
    assert_ptr_equal(td_space_find(&space, UINT64_MAX), &mapping);
    assert_null(td_space_find(&space, UINT64_MAX - 10));
    assert_null(td_space_find(&space, 5));
    td_heap_free(heap);
}

/* Copying all maps at each fork would take gigabytes here. */
static void forks_of_a_large_process_stay_small(void **state)
{
    (void)state;
    struct td_heap *heap = td_heap_new(128 << 20);
    struct td_space_pool pool = {.arena = td_arena_make(heap)};
    struct td_space parent = {0};
    int mapping = 0;

    for (uint64_t i = 0; i < 50000; i++)
        td_space_map(&pool, &parent, i * 16, 8, &mapping);
    for (uint64_t i = 0; i < 10000; i++) {
        struct td_space child = td_space_copy(&parent);
        td_space_map(&pool, &child, i * 16, 4, NULL);
    }
    assert_false(td_heap_exceeded(heap, 0));
    td_heap_free(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_and_overlaps_match_a_plain_array),
        cmocka_unit_test(a_map_past_the_top_of_memory_does_not_wrap),
        cmocka_unit_test(forks_of_a_large_process_stay_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
