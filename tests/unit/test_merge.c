/* The merge must give the order of a stable sort by time and rank, whatever the thread count and
 * however the chunks lie in the file. Here a file is an array of times, and a chunk a part of it.
 */
#include "codec/core/merge.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <glib.h>

enum {
    UNREADABLE = -1, /* a time at which decoding fails */
    CHUNK_EVENTS = 500,
    CHUNK_COUNT = 400, /* a dozen tasks */
};

struct event {
    int64_t time;
    size_t index; /* in the file */
    uint16_t rank;
};

struct fixture {
    struct td_decode_options options;
    struct td_trace trace;
    const int64_t *file;
    td_chunks chunks;
    GArray *applied;
    struct td_error err;
};

static void start(struct fixture *fixture, const int64_t *file, unsigned threads, uint64_t memory)
{
    struct td_heap *heap = td_heap_new(memory);
    *fixture = (struct fixture){
        .options = {.threads = threads},
        .trace = {.options = &fixture->options, .heap = heap, .tally = td_tally_make(heap)},
        .file = file,
        .applied = g_array_new(false, false, sizeof(struct event))};
}

static void finish(struct fixture *fixture)
{
    g_array_unref(fixture->applied);
    td_heap_free(fixture->trace.heap);
}

static struct td_chunk *add_chunk(struct fixture *fixture, size_t first, size_t count,
                                  uint16_t rank)
{
    struct td_chunk *chunk = &TD_VEC_PUSH(fixture->trace.heap, &fixture->chunks);
    *chunk = (struct td_chunk){.bytes = td_bytes(fixture->file + first, count * sizeof(int64_t)),
                               .first_time = INT64_MAX,
                               .rank = rank};
    for (size_t i = first; i < first + count; i++)
        if (fixture->file[i] != UNREADABLE)
            chunk->first_time = MIN(chunk->first_time, fixture->file[i]);
    return chunk;
}

static bool decode(const void *file, const struct td_chunk *chunk, struct td_batch *batch,
                   struct td_error *err)
{
    const int64_t *times = file;
    size_t first = (size_t)(chunk->bytes.data - (const uint8_t *)file) / sizeof *times;
    for (size_t i = first; i < first + chunk->bytes.size / sizeof *times; i++) {
        if (times[i] == UNREADABLE)
            return td_fail(err, TD_E_MALFORMED, "event %zu", i);
        *(struct event *)td_batch_add(batch) = (struct event){times[i], i, chunk->rank};
    }
    return true;
}

static void apply(void *applied, void *event)
{
    g_array_append_vals(applied, event, 1);
}

static bool run(struct fixture *fixture)
{
    struct td_merge merge = {.event_size = sizeof(struct event),
                             .decode = decode,
                             .source = fixture->file,
                             .apply = apply,
                             .target = fixture->applied};
    return td_merge_run(&fixture->trace, &merge, &fixture->chunks, &fixture->err);
}

static struct event applied(const struct fixture *fixture, size_t place)
{
    return g_array_index(fixture->applied, struct event, place);
}

static void ties_go_by_rank_and_then_by_file_order(G_GNUC_UNUSED void **state)
{
    static const int64_t file[] = {30, 20, 20, /* */ 10, 20, /* */ 20, 40};
    static const size_t expected[] = {3, 5, 1, 2, 4, 0, 6};
    struct fixture fixture;
    start(&fixture, file, 1, UINT64_MAX);
    add_chunk(&fixture, 3, 2, 1);
    add_chunk(&fixture, 5, 2, 0);
    add_chunk(&fixture, 0, 3, 1);
    assert_true(run(&fixture));
    assert_int_equal(fixture.applied->len, G_N_ELEMENTS(expected));
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_int_equal(applied(&fixture, i).index, expected[i]);
    finish(&fixture);
}

/* As recorders write: all of one CPU's chunks, then the next CPU's. Many times are equal. */
static int64_t *four_cpus(void)
{
    const size_t count = (size_t)CHUNK_COUNT * CHUNK_EVENTS;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int64_t *file = g_new(int64_t, count);
    for (size_t i = 0; i < count; i++)
        file[i] = (int64_t)(i % (count / 4)) + g_rand_int_range(random, 0, 2000);
    return file;
}

static void add_all_chunks(struct fixture *fixture)
{
    for (size_t i = 0; i < CHUNK_COUNT; i++)
        add_chunk(fixture, i * CHUNK_EVENTS, CHUNK_EVENTS, i % 3);
}

static bool in_order(struct event a, struct event b)
{
    if (a.time != b.time)
        return a.time < b.time;
    return a.rank != b.rank ? a.rank < b.rank : a.index < b.index;
}

static void the_order_is_exact_on_any_thread_count(G_GNUC_UNUSED void **state)
{
    g_autofree int64_t *file = four_cpus();
    for (unsigned threads = 1; threads <= 4; threads += 3) {
        struct fixture fixture;
        start(&fixture, file, threads, UINT64_MAX);
        add_all_chunks(&fixture);
        assert_true(run(&fixture));
        assert_int_equal(fixture.applied->len, CHUNK_COUNT * CHUNK_EVENTS);
        for (size_t i = 0; i < fixture.applied->len; i++) {
            assert_int_equal(applied(&fixture, i).time, file[applied(&fixture, i).index]);
            assert_true(i == 0 || in_order(applied(&fixture, i - 1), applied(&fixture, i)));
        }
        finish(&fixture);
    }
}

static void the_earliest_chunks_error_is_reported(G_GNUC_UNUSED void **state)
{
    g_autofree int64_t *file = four_cpus();
    file[49000] = UNREADABLE;  /* first in the file, but late in time */
    file[160000] = UNREADABLE; /* a fifth of the way through the last CPU */
    for (unsigned threads = 1; threads <= 4; threads += 3) {
        struct fixture fixture;
        start(&fixture, file, threads, UINT64_MAX);
        add_all_chunks(&fixture);
        assert_false(run(&fixture));
        assert_string_equal(fixture.err.message, "event 160000");
        finish(&fixture);
    }
}

static void time_stands_still_for_an_event_that_the_first_pass_missed(G_GNUC_UNUSED void **state)
{
    const size_t early = TD_TASK_BYTES / sizeof(int64_t); /* fills a task */
    g_autofree int64_t *file = g_new(int64_t, early + 1);
    for (size_t i = 0; i < early; i++)
        file[i] = 100;
    file[early] = 5;
    struct fixture fixture;
    start(&fixture, file, 1, UINT64_MAX);
    add_chunk(&fixture, 0, early, 0);
    add_chunk(&fixture, early, 1, 0)->first_time = 200;
    assert_true(run(&fixture));
    assert_int_equal(applied(&fixture, early).index, early);
    assert_int_equal(applied(&fixture, early).time, 100);
    finish(&fixture);
}

static void only_chunks_that_overlap_in_time_are_held(G_GNUC_UNUSED void **state)
{
    const uint64_t budget = 8 << 20; /* all events at once need 72 bytes each, or 14 MB */
    g_autofree int64_t *file = four_cpus();
    struct fixture fixture;
    start(&fixture, file, 1, budget);
    add_all_chunks(&fixture);
    assert_true(run(&fixture));
    finish(&fixture);

    start(&fixture, file, 1, budget);
    add_all_chunks(&fixture);
    TD_VEC_EACH(chunk, &fixture.chunks)
        chunk->first_time = 0;
    assert_false(run(&fixture));
    assert_int_equal(fixture.err.code, TD_E_TOO_LARGE);
    finish(&fixture);
}

static void no_chunks_give_no_events(G_GNUC_UNUSED void **state)
{
    struct fixture fixture;
    start(&fixture, NULL, 4, UINT64_MAX);
    assert_true(run(&fixture));
    assert_int_equal(fixture.applied->len, 0);
    finish(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ties_go_by_rank_and_then_by_file_order),
        cmocka_unit_test(the_order_is_exact_on_any_thread_count),
        cmocka_unit_test(the_earliest_chunks_error_is_reported),
        cmocka_unit_test(time_stands_still_for_an_event_that_the_first_pass_missed),
        cmocka_unit_test(only_chunks_that_overlap_in_time_are_held),
        cmocka_unit_test(no_chunks_give_no_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
