/* Two digests in one pass, against OpenSSL's of each. */
#include "base/digests.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void check_pair(struct td_bytes file, size_t start, size_t size)
{
    struct td_bytes part = td_bytes(file.data + start, size);
    struct td_bytes others[] = {part, file, td_bytes_head(part, size / 2), td_bytes_skip(file, 1)};
    struct td_digests *digests = td_digests_new(file, part);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        struct td_sha256 found = td_digests_of(digests, others[i]);
        struct td_sha256 expected = td_sha256_of(others[i]);
        assert_string_equal(found.hex, expected.hex);
    }
    td_digests_free(digests);
}

/* Every length of the last block, on both sides of where the padding needs one more. */
static void test_every_place_of_a_part(G_GNUC_UNUSED void **state)
{
    static const size_t starts[] = {0, 1, 64, 1024}, tails[] = {0, 1, 63, 64, 1000};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint8_t content[4096];
    for (size_t i = 0; i < sizeof content; i++)
        content[i] = (uint8_t)g_rand_int(random);
    for (size_t start = 0; start < G_N_ELEMENTS(starts); start++)
        for (size_t tail = 0; tail < G_N_ELEMENTS(tails); tail++)
            for (size_t size = 1; size <= 200; size++)
                check_pair(td_bytes(content + 3, starts[start] + size + tails[tail]), starts[start],
                           size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_every_place_of_a_part)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
