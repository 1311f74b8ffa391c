#include "gate/search/renames.h"

#include "base/heap.h"

#include <math.h>

#define LEAST_SIZE 0.005 /* of the profile: smaller functions come and go by chance */
#define LEAST_SHARED 0.4 /* of its cost, under callers that it kept */
#define LEAST_LIKENESS 0.5
#define LEAST_LIKENESS_ALONE 0.1

enum {
    MOST_PAIRED = 400, /* of each side; only a call tree that is very deep has more */
};

struct pair {
    guint old, new;
    double likeness;
};

struct caller {
    guint function;
    double share;
};

/* A function that only one side has. */
struct lone {
    guint function;
    GArray *callers;         /* of struct caller */
    bool is_in_lone_library; /* which may have been renamed too */
};

static void clear_lone(void *lone)
{
    g_array_unref(((struct lone *)lone)->callers);
}

static GArray *find_callers(const struct td_profiles *profiles, guint function)
{
    GArray *callers = g_array_new(false, false, sizeof(struct caller));
    double whole = td_both_sides(td_function_at(profiles, function)->in_tree);
    for (guint id = TD_TOP + 1; id < profiles->nodes->len; id++) {
        const struct td_node *node = td_node_at(profiles, id);
        if (node->function != function || node->outer_call != TD_TOP || whole == 0)
            continue;
        guint user = td_user_of(profiles, id), i = 0;
        while (i < callers->len && g_array_index(callers, struct caller, i).function != user)
            i++;
        if (i == callers->len)
            g_array_append_vals(callers, &(struct caller){user, 0}, 1);
        g_array_index(callers, struct caller, i).share += td_both_sides(node->total) / whole;
    }
    return callers;
}

static bool is_lone_library(const struct td_profiles *profiles, const char *library)
{
    struct td_amount amount = {0};
    for (guint id = TD_FIRST_FUNCTION; id < profiles->functions->len; id++)
        if (td_function_at(profiles, id)->library == library)
            amount = td_plus(amount, td_function_at(profiles, id)->total);
    return amount.baseline == 0 || amount.candidate == 0;
}

/* System code that comes or goes was not renamed. */
static GArray *find_lone(const struct td_profiles *profiles, enum td_stored_role side)
{
    GArray *found = g_array_new(false, false, sizeof(struct lone));
    g_array_set_clear_func(found, clear_lone);
    double least = LEAST_SIZE * td_node_at(profiles, TD_TOP)->total.baseline;
    for (guint id = TD_FIRST_FUNCTION; id < profiles->functions->len && found->len < MOST_PAIRED;
         id++) {
        const struct td_function *function = td_function_at(profiles, id);
        struct td_amount total = function->total;
        double own = side == TD_STORED_BASELINE ? total.baseline : total.candidate;
        if (function->is_named && !function->is_system && own > least &&
            own == td_both_sides(total))
            g_array_append_vals(found,
                                &(struct lone){id, find_callers(profiles, id),
                                               is_lone_library(profiles, function->library)},
                                1);
    }
    return found;
}

/* Where the trees have neither, that is all that they can have in common. */
static bool have_same_callers(const GArray *a, const GArray *b)
{
    double shared = 0;
    for (guint i = 0; i < a->len; i++)
        for (guint j = 0; j < b->len; j++) {
            struct caller first = g_array_index(a, struct caller, i);
            struct caller second = g_array_index(b, struct caller, j);
            shared += first.function == second.function ? fmin(first.share, second.share) : 0;
        }
    return shared >= LEAST_SHARED || a->len + b->len == 0;
}

/* The share of the longer name that they have in common at their two ends. */
static double likeness_of_names(const char *a, const char *b)
{
    size_t a_size = strlen(a), b_size = strlen(b), shorter = MIN(a_size, b_size), head = 0,
           tail = 0;
    while (head < shorter && a[head] == b[head])
        head++;
    while (head + tail < shorter && a[a_size - tail - 1] == b[b_size - tail - 1])
        tail++;
    return (double)(head + tail) / (double)MAX(MAX(a_size, b_size), 1);
}

/* By function: the one that it calls most, or TD_TOP. */
static guint *find_main_callees(const struct td_profiles *profiles)
{
    guint *callees = g_new0(guint, profiles->functions->len);
    g_autofree double *sizes = g_new0(double, profiles->functions->len);
    for (guint id = TD_TOP + 1; id < profiles->nodes->len; id++) {
        const struct td_node *node = td_node_at(profiles, id);
        guint caller = td_node_at(profiles, node->parent)->function;
        double size = td_both_sides(node->total);
        if (node->function >= TD_FIRST_FUNCTION && size > sizes[caller]) {
            sizes[caller] = size;
            callees[caller] = node->function;
        }
    }
    return callees;
}

/* A function keeps its callers, and then one of its size, its name or its callee, or a little of
 * each. */
static double likeness_of(const struct td_profiles *profiles, const guint *callees,
                          const struct lone *gone, const struct lone *come)
{
    guint old_id = gone->function, new_id = come->function;
    const struct td_function *old = td_function_at(profiles, old_id);
    const struct td_function *new = td_function_at(profiles, new_id);
    /* What is left of a library that is gone stays lone, while its successor gains a baseline. */
    if ((old->library != new->library && old->name != new->name && !gone->is_in_lone_library) ||
        !have_same_callers(gone->callers, come->callers))
        return 0;
    double before = old->total.baseline, after = new->total.candidate;
    return fmin(before, after) / fmax(before, after) + likeness_of_names(old->name, new->name) +
           (callees[old_id] != TD_TOP && callees[old_id] == callees[new_id]);
}

static int likeliest_first(const void *a, const void *b)
{
    const struct pair *first = a, *second = b;
    return TD_COMPARE(second->likeness, first->likeness);
}

/* Where one function went and one came under a caller, they are a pair unless far apart. */
static bool is_only_choice(const GArray *pairs, const struct pair *pair)
{
    for (guint i = 0; i < pairs->len; i++) {
        const struct pair *other = &g_array_index(pairs, struct pair, i);
        if (other != pair && (other->old == pair->old || other->new == pair->new))
            return false;
    }
    return pair->likeness >= LEAST_LIKENESS_ALONE;
}

static GArray *find_pairs(const struct td_profiles *profiles)
{
    g_autoptr(GArray) gone = find_lone(profiles, TD_STORED_BASELINE);
    g_autoptr(GArray) come = find_lone(profiles, TD_STORED_CANDIDATE);
    g_autofree guint *callees = find_main_callees(profiles);
    GArray *pairs = g_array_new(false, false, sizeof(struct pair));
    for (guint i = 0; i < gone->len; i++)
        for (guint j = 0; j < come->len; j++) {
            const struct lone *old = &g_array_index(gone, struct lone, i);
            const struct lone *new = &g_array_index(come, struct lone, j);
            struct pair pair = {old->function, new->function,
                                likeness_of(profiles, callees, old, new)};
            if (pair.likeness > 0)
                g_array_append_val(pairs, pair);
        }
    g_array_sort(pairs, likeliest_first);
    return pairs;
}

static bool merge_once(struct td_profiles *profiles)
{
    g_autoptr(GArray) pairs = find_pairs(profiles);
    g_autofree bool *is_taken = g_new0(bool, profiles->functions->len);
    bool has_merged = false;
    for (guint i = 0; i < pairs->len; i++) {
        const struct pair *pair = &g_array_index(pairs, struct pair, i);
        if (is_taken[pair->old] || is_taken[pair->new] ||
            (pair->likeness < LEAST_LIKENESS && !is_only_choice(pairs, pair)))
            continue;
        td_profiles_rename(profiles, pair->old, pair->new);
        has_merged = is_taken[pair->old] = is_taken[pair->new] = true;
    }
    return has_merged;
}

/* The callees of a renamed function have the same caller only once it is merged. */
void td_merge_renames(struct td_profiles *profiles)
{
    while (merge_once(profiles))
        td_profiles_finish(profiles);
}
