/* The search for causes, on synthetic profiles whose planted change is known. */
#include "gate/report/causes_names.h"
#include "gate/search/lines.h"
#include "gate/search/renames.h"
#include "gate/search/search.h"

#include "tests/unit/close.h"

enum {
    RUNS = 6, /* a side */
};

/* Its frames are outermost first, between semicolons; "library!name" is not the program's own.
 * Those after a "|" are beyond the cut: the functions' costs have them, and the tree does not. */
struct stack {
    const char *frames;
    double baseline, candidate;
};

#define STACKS(...) ((const struct stack[]){__VA_ARGS__, {NULL, 0, 0}})

struct noise {
    guint32 seed;
    double of_stack, of_run; /* the largest error, as a share */
    bool skips_callers;      /* as frame pointers do */
};

static guint function_of(struct td_profiles *profiles, const char *frame)
{
    g_auto(GStrv) parts = g_strsplit(frame + (*frame == '|'), "!", 2);
    if (g_str_equal(frame, "[missing callers]"))
        return TD_CUT_CALLERS;
    return td_profiles_function(profiles, parts[1] ? parts[0] : "app",
                                parts[1] ? parts[1] : parts[0]);
}

static void add_stack(struct td_profiles *profiles, guint run, const char *text, double cost)
{
    g_auto(GStrv) frames = g_strsplit(text, ";", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    guint node = TD_TOP;
    bool is_cut = false;
    for (char **frame = frames; *frame && cost > 0; frame++) {
        guint function = function_of(profiles, *frame);
        bool is_first = g_hash_table_add(seen, GUINT_TO_POINTER(function));
        td_profiles_add_to_function(profiles, function, run, frame[1] ? 0 : cost,
                                    is_first ? cost : 0);
        if (!is_cut)
            node = td_profiles_node(profiles, node, **frame == '|' ? TD_CUT_CALLEES : function);
        is_cut |= **frame == '|';
    }
    td_profiles_add_to_node(profiles, node, run, cost);
}

static GArray *runs_of(guint count, guint groups)
{
    GArray *runs = g_array_new(false, false, sizeof(struct td_weighted_run));
    for (guint i = 0; i < 2 * count; i++) {
        struct td_weighted_run run = {i, i < count ? TD_STORED_BASELINE : TD_STORED_CANDIDATE,
                                      .peers = i % groups};
        g_array_append_val(runs, run);
    }
    td_weigh_runs(runs);
    return runs;
}

static struct td_profiles *record(const struct stack *stacks, struct noise noise)
{
    g_autoptr(GArray) runs = runs_of(RUNS, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(noise.seed);
    struct td_profiles *profiles = td_profiles_new(runs);
    profiles->by_frame_pointers = noise.skips_callers;
    for (guint run = 0; run < 2 * RUNS; run++) {
        double speed = 1 + g_rand_double_range(random, -1, 1) * noise.of_run;
        for (const struct stack *stack = stacks; stack->frames; stack++)
            add_stack(profiles, run, stack->frames,
                      (run < RUNS ? stack->baseline : stack->candidate) * speed *
                          (1 + g_rand_double_range(random, -1, 1) * noise.of_stack));
    }
    td_profiles_finish(profiles);
    td_merge_renames(profiles);
    return profiles;
}

/* "caller>callee new(old) doubtful?", or why there is no suspect. */
static char *search(const struct stack *stacks, struct noise noise)
{
    static const char *const misses[] = {"no growth", "all over", "collector", "noise"};
    g_autoptr(td_profiles) profiles = record(stacks, noise);
    double change = td_gain(td_node_at(profiles, TD_TOP)->total);
    enum td_search_miss miss;
    g_autoptr(GArray) suspects =
        td_find_suspects(profiles, (struct td_search){fmax(change, 1), true}, &miss);
    GString *said = g_string_new(suspects->len ? "" : misses[miss]);
    for (guint i = 0; i < suspects->len; i++) {
        const struct td_suspect *suspect = &g_array_index(suspects, struct td_suspect, i);
        const struct td_function *function = td_function_at(profiles, suspect->function);
        g_string_append_printf(said, "%s%s", i ? " " : "", function->name);
        if (function->old_name)
            g_string_append_printf(said, "(%s)", function->old_name);
        if (suspect->callee != TD_TOP)
            g_string_append_printf(said, ">%s", td_function_at(profiles, suspect->callee)->name);
        if (suspect->is_caller_in_doubt)
            g_string_append_c(said, '?');
    }
    return g_string_free(said, false);
}

#define assert_search(skips_callers, expected, ...)                                       \
    for (guint32 seed = 0; seed < 5; seed++) {                                            \
        g_autofree char *said =                                                           \
            search(STACKS(__VA_ARGS__), (struct noise){seed, 0.03, 0.03, skips_callers}); \
        assert_string_equal(said, expected);                                              \
    }
#define assert_finds(...) assert_search(false, __VA_ARGS__)
#define assert_finds_by_frame_pointers(...) assert_search(true, __VA_ARGS__)

static void the_deepest_function_that_grew_leads(G_GNUC_UNUSED void **state)
{
    assert_finds("c", {"main;a;b;c", 20, 60}, {"main;a;b", 5, 5}, {"main;a", 5, 5},
                 {"main;d", 70, 70});
    assert_finds("b", {"main;a;b;c", 20, 20}, {"main;a;b", 5, 45}, {"main;d", 70, 70});
    assert_finds("main", {"main", 20, 60}, {"main;d", 70, 70});
    assert_finds("added", {"main;a;added", 0, 40}, {"main;a", 20, 20}, {"main;d", 70, 70});
    assert_finds("only", {"main;only", 99, 150}, {"main", 1, 1});
}

static void a_helper_that_grew_under_one_caller_points_at_it(G_GNUC_UNUSED void **state)
{
    assert_finds("a>h", {"main;a;h", 20, 60}, {"main;b;h", 20, 20}, {"main;c", 60, 60});
    assert_finds("a>h", {"main;a;h", 0, 40}, {"main;a", 5, 5}, {"main;b;h", 20, 20},
                 {"main;c", 60, 60});
    assert_finds("a>inner", {"main;a;h;inner", 20, 60}, {"main;b;h;inner", 20, 20},
                 {"main;c", 60, 60});
    assert_finds("a>h", {"main;x;a;h", 10, 30}, {"main;y;a;h", 10, 30}, {"main;b;h", 20, 20},
                 {"main;c", 60, 60});
    assert_finds("a>h", {"main;a;h;p", 7, 21}, {"main;a;h;q", 7, 21}, {"main;a;h;r", 7, 21},
                 {"main;b;h;p", 7, 7}, {"main;b;h;q", 7, 7}, {"main;b;h;r", 7, 7},
                 {"main;c", 60, 60});
}

static void a_helper_that_grew_under_all_callers_is_the_cause(G_GNUC_UNUSED void **state)
{
    assert_finds("h", {"main;a;h", 30, 60}, {"main;b;h", 5, 10}, {"main;a", 5, 5},
                 {"main;c", 60, 60});
    assert_finds("memcpy", {"main;a;libc.so.6!memcpy", 20, 40}, {"main;b;libc.so.6!memcpy", 20, 40},
                 {"main;c", 60, 60});
}

static void frame_pointers_may_skip_the_caller_of_a_leaf(G_GNUC_UNUSED void **state)
{
    /* `a` calls `h` more, which the stacks have under `main`. */
    assert_finds_by_frame_pointers("a h?", {"main;h", 18, 42}, {"main;a", 3, 20},
                                   {"main;c", 80, 80});
    assert_finds_by_frame_pointers("a>h?", {"main;h", 20, 60}, {"main;a", 1, 4},
                                   {"main;c", 80, 80});
    assert_finds_by_frame_pointers("h?", {"main;h", 20, 60}, {"main;a", 4, 5}, {"main;c", 80, 80});
    assert_finds("h", {"main;h", 20, 60}, {"main;a", 1, 4}, {"main;c", 80, 80});

    assert_finds_by_frame_pointers("a? b?", {"main;a", 30, 60}, {"main;b", 15, 35},
                                   {"main;c", 55, 55});
    assert_finds_by_frame_pointers("h", {"main;a;h", 20, 40}, {"main;b;h", 20, 40},
                                   {"main;c", 60, 60});
}

static void a_prologue_is_no_second_caller(G_GNUC_UNUSED void **state)
{
    assert_finds_by_frame_pointers("f?", {"main;p;f", 10, 50}, {"main;f", 1, 1},
                                   {"main;c", 80, 80});
    assert_finds_by_frame_pointers("p>f?", {"main;p;f", 10, 50}, {"main;f", 10, 10},
                                   {"main;c", 80, 80});
    assert_finds("p>f", {"main;p;f", 10, 50}, {"main;f", 1, 1}, {"main;c", 80, 80});
}

static void a_dispatcher_is_no_shared_helper(G_GNUC_UNUSED void **state)
{
    assert_finds("first", {"main;a;each;first", 20, 60}, {"main;b;each;second", 20, 20},
                 {"main;c", 60, 60});
}

static void system_code_points_at_its_user(G_GNUC_UNUSED void **state)
{
    assert_finds("a>memcpy", {"main;a;libc.so.6!memcpy", 10, 50}, {"main;a", 20, 20},
                 {"main;c", 60, 60});
    assert_finds("a>[unknown]", {"main;a;std::vector<int>::resize(int);libc.so.6![unknown]", 0, 40},
                 {"main;a", 20, 20}, {"main;c", 60, 60});
    assert_finds("a>malloc b>malloc", {"main;a;malloc", 10, 35}, {"main;b;malloc", 10, 30},
                 {"main;c;malloc", 20, 20}, {"main;c", 60, 60});
}

static void growth_spread_over_callees_points_at_their_parent(G_GNUC_UNUSED void **state)
{
    assert_finds("p", {"main;q;p;a", 10, 20}, {"main;q;p;b", 10, 20}, {"main;q;p;c", 10, 20},
                 {"main;q;p;d", 10, 20}, {"main;q;e", 10, 10}, {"main;f", 50, 50});
    assert_finds("p", {"main;p;a", 32, 64}, {"main;p;b", 8, 16}, {"main;f", 60, 60});
}

static void two_regressions_are_both_found(G_GNUC_UNUSED void **state)
{
    assert_finds("a b", {"main;p;a", 20, 50}, {"main;p;b", 20, 45}, {"main;p;c", 20, 20},
                 {"main;f", 40, 40});
    assert_finds("a b", {"main;a", 42, 84}, {"main;b", 38, 76}, {"main;c", 20, 20});
}

static void recursion_counts_once(G_GNUC_UNUSED void **state)
{
    assert_finds("value", {"main;value", 5, 15}, {"main;value;list;value", 10, 30},
                 {"main;value;list;value;list;value", 10, 30}, {"main;value;list", 10, 10},
                 {"main;f", 60, 60});
    assert_finds("walk>h", {"main;walk;h", 5, 15}, {"main;walk;walk;h", 5, 15},
                 {"main;walk;walk;walk;h", 5, 15}, {"main;b;h", 20, 20}, {"main;f", 60, 60});
}

static void a_slower_device_has_no_cause(G_GNUC_UNUSED void **state)
{
    assert_finds("all over", {"main;run;a", 70, 91}, {"main;run;b", 20, 26}, {"main;c", 10, 13});
    assert_finds("all over", {"main;run;a", 95, 133}, {"main;c", 5, 7});
    /* Code that waits for memory slows more than the rest. */
    assert_finds("all over", {"main;a", 30, 54}, {"main;b", 40, 52}, {"main;c", 30, 39});
    assert_finds("a", {"main;a", 20, 66}, {"main;b", 50, 55}, {"main;c", 30, 33});
}

static void noise_among_many_functions_seldom_leads(G_GNUC_UNUSED void **state)
{
    g_autoptr(GStringChunk) texts = g_string_chunk_new(256);
    struct stack stacks[41] = {0};
    for (int i = 0; i < 40; i++) {
        g_autofree char *frames = g_strdup_printf("main;group%d;f%d", i % 5, i);
        stacks[i] = (struct stack){g_string_chunk_insert(texts, frames), 10, 10};
    }
    int named = 0;
    for (guint32 seed = 0; seed < 200; seed++) {
        g_autofree char *said = search(stacks, (struct noise){seed, 0.5, 0.1, false});
        named += *said == 'f' || *said == 'g';
    }
    assert_in_range(named, 0, 10);
}

static void renames_are_followed(G_GNUC_UNUSED void **state)
{
    assert_finds("slow", {"main;parse", 50, 0}, {"main;read_input", 0, 50}, {"main;slow", 20, 40},
                 {"main;c", 30, 30});
    assert_finds("all over", {"main;a;old", 21, 0}, {"main;b;old", 19, 0}, {"main;a;new", 0, 38},
                 {"main;b;new", 0, 42}, {"main;c", 60, 120});
    assert_finds("decode(parse)", {"main;parse", 20, 0}, {"main;decode", 0, 60},
                 {"main;c", 80, 80});
    assert_finds("leaf", {"main;old;leaf", 20, 0}, {"main;old;other", 30, 0},
                 {"main;new;leaf", 0, 50}, {"main;new;other", 0, 30}, {"main;c", 50, 50});
    assert_finds("v2::leaf(v1::leaf)", {"main;v1::top;v1::leaf", 20, 0},
                 {"main;v1::top;v1::other", 40, 0}, {"main;v2::top;v2::leaf", 0, 40},
                 {"main;v2::top;v2::other", 0, 40}, {"main;c", 50, 50});
}

static void work_that_only_moved_is_innocent(G_GNUC_UNUSED void **state)
{
    /* Inlined without debug information, split off, and called from elsewhere. */
    assert_finds("slow", {"main;a;b", 50, 0}, {"main;a", 5, 55}, {"main;slow", 20, 45},
                 {"main;c", 30, 30});
    assert_finds("slow", {"main;a;b", 0, 50}, {"main;a", 55, 5}, {"main;slow", 20, 45},
                 {"main;c", 30, 30});
    assert_finds("slow", {"main;a;h", 50, 0}, {"main;b;h", 0, 50}, {"main;a", 5, 5},
                 {"main;b", 5, 5}, {"main;slow", 20, 45}, {"main;c", 30, 30});
    /* Symbols for one side only. */
    assert_finds("slow", {"main;x.so![unknown]", 50, 0}, {"main;x.so!f", 0, 50},
                 {"main;slow", 20, 45}, {"main;c", 30, 30});
}

static void profiles_with_gaps_name_what_they_can(G_GNUC_UNUSED void **state)
{
    assert_finds("a", {"a", 20, 60}, {"b", 30, 30}, {"c", 50, 50});
    assert_finds("h", {"[missing callers];h", 20, 60}, {"main;b;h", 2, 2}, {"main;c", 80, 80});
    assert_finds("a>h", {"[missing callers];a;h", 20, 60}, {"main;b;h", 20, 20},
                 {"main;c", 60, 60});
    assert_finds("a>h", {"main;a;h", 20, 60}, {"main;p;|b;h", 20, 20}, {"main;c", 60, 60});
    assert_finds("h", {"main;a;h", 20, 60}, {"main;a;|a;h", 5, 5}, {"main;c", 60, 60});
    assert_finds("[unknown]", {"main;a;x.so![unknown]", 20, 60}, {"main;c", 80, 80});
    assert_finds("h", {"main;p;|a;h", 10, 30}, {"main;p;|b;h", 10, 30}, {"main;p;|c;h", 10, 30},
                 {"main;d", 70, 70});
    assert_finds("p", {"main;q;p;|a", 10, 30}, {"main;q;p;|b", 10, 30}, {"main;q;p;|c", 10, 30},
                 {"main;d", 70, 70});
}

static void the_collector_works_for_whoever_allocates(G_GNUC_UNUSED void **state)
{
    const struct stack *stacks =
        STACKS({"main.main;main.fill;runtime.makeslice;runtime.mallocgc", 2, 22},
               {"main.main;main.fill", 10, 10},
               {"main.main;main.other;runtime.newobject;runtime.mallocgc", 5, 6},
               {"main.main;main.sum", 80, 80},
               {"runtime.gcBgMarkWorker;runtime.gcDrain;runtime.scanobject", 3, 183});
    g_autoptr(td_profiles) profiles = record(stacks, (struct noise){0});
    enum td_search_miss miss;
    g_autoptr(GArray) suspects = td_find_suspects(profiles, (struct td_search){201, true}, &miss);
    assert_int_equal(suspects->len, 1);
    const struct td_suspect *lead = &g_array_index(suspects, struct td_suspect, 0);
    assert_string_equal(td_function_at(profiles, lead->function)->name, "main.fill");
    assert_close(td_gain(lead->amount), 20);
    assert_close(lead->collector, 180.0 * 20 / 21);

    assert_finds("collector", {"main.main;main.sum", 80, 80},
                 {"runtime.gcBgMarkWorker;runtime.gcDrain", 20, 70});
}

static void growth_is_students_test(G_GNUC_UNUSED void **state)
{
    /* By hand: t = 2 / sqrt(2 / 2) with 2 degrees of freedom, whose tail is 1/2 - t / 2 sqrt(2 +
     * t²). */
    g_autoptr(GArray) runs = runs_of(2, 1);
    struct td_growth growth = td_growth_of(runs, (double[]){1, 3, 4, 4});
    assert_close(td_gain(growth.amount), 2);
    assert_close(growth.chance, 0.5 - 1 / sqrt(6));

    /* One run a side on each of three devices: gains of 1, 2 and 3, so the paired t is 2 sqrt(3).
     */
    g_autoptr(GArray) paired = runs_of(3, 3);
    growth = td_growth_of(paired, (double[]){10, 50, 90, 11, 52, 93});
    assert_close(growth.chance, 0.5 - sqrt(3) / sqrt(14));

    g_autoptr(GArray) single = runs_of(1, 1);
    assert_close(td_growth_of(single, (double[]){1, 9}).chance, 1);
}

static void a_line_that_moved_did_not_grow(G_GNUC_UNUSED void **state)
{
    const struct td_line_cost costs[] = {
        {TD_STORED_BASELINE, "f.c", 10, 100},
        {TD_STORED_BASELINE, "f.c", 12, 5},
        {TD_STORED_CANDIDATE, "f.c", 12, 101},
        {TD_STORED_CANDIDATE, "f.c", 14, 45},
    };
    g_autoptr(GArray) lines = g_array_new(false, false, sizeof *costs);
    assert_null(td_line_that_grew_most(lines));
    g_array_append_vals(lines, costs, G_N_ELEMENTS(costs));
    assert_int_equal(td_line_that_grew_most(lines)->line, 14);
}

static void long_names_are_shortened(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"a::b<int>(char const*)", "a::b<int>(char const*)"},
        {"gallery::Cache<std::basic_string<char, std::char_traits<char> >, int>::find(int) const",
         "gallery::Cache<…>::find(int) const"},
        {"(anonymous namespace)::Matrix<double, 1024ul>::operator<<(gallery::Point const*, "
         "unsigned long)",
         "(anonymous namespace)::Matrix<…>::operator<<(…)"},
        {"std::pair<int, long> const* gallery::thumbnails::detail::lookup_table_entry<Key>(Key "
         "const&)",
         "gallery::thumbnails::detail::lookup_table_entry<…>(…)"},
        {"<gallery::thumbnails::Cache<gallery::thumbnails::Key> as core::ops::Drop>::drop",
         "<gallery::thumbnails::Cache<…> as core::ops::Drop>::drop"},
        {"github.com/example/gallery/internal/thumbnails.(*Cache).LookUpOrDecode",
         "github.com/example/gallery/internal/thumbnails.(*Cache).LookUpOrDecode"},
        {"unbalanced > name that is longer than sixty-four bytes, and stays <whole",
         "unbalanced > name that is longer than sixty-four bytes, and stays <whole"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *shortened = td_shorten_function(cases[i][0]);
        assert_string_equal(shortened, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_deepest_function_that_grew_leads),
        cmocka_unit_test(a_helper_that_grew_under_one_caller_points_at_it),
        cmocka_unit_test(a_helper_that_grew_under_all_callers_is_the_cause),
        cmocka_unit_test(frame_pointers_may_skip_the_caller_of_a_leaf),
        cmocka_unit_test(a_prologue_is_no_second_caller),
        cmocka_unit_test(a_dispatcher_is_no_shared_helper),
        cmocka_unit_test(system_code_points_at_its_user),
        cmocka_unit_test(growth_spread_over_callees_points_at_their_parent),
        cmocka_unit_test(two_regressions_are_both_found),
        cmocka_unit_test(recursion_counts_once),
        cmocka_unit_test(a_slower_device_has_no_cause),
        cmocka_unit_test(noise_among_many_functions_seldom_leads),
        cmocka_unit_test(renames_are_followed),
        cmocka_unit_test(work_that_only_moved_is_innocent),
        cmocka_unit_test(profiles_with_gaps_name_what_they_can),
        cmocka_unit_test(the_collector_works_for_whoever_allocates),
        cmocka_unit_test(growth_is_students_test),
        cmocka_unit_test(a_line_that_moved_did_not_grow),
        cmocka_unit_test(long_names_are_shortened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
