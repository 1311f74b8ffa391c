#include "gate/explain/scope.h"

#include "gate/explain/parts.h"
#include "gate/search/growth.h"
#include "store/costs.h"

#include <math.h>

#define SOLE_PROCESS 0.9 /* of a profile, for a metric of no known process to be taken as its */
#define LEAST_OTHERS 0.1 /* of a process, for the others to tell of the device */
#define SAME_PACE 0.5
#define LEAST_OLD_SIZE 0.1 /* of a new process, for one that is gone to be the same */

/* The rows of one measure and process, which stand together. */
struct stretch {
    const struct td_process_cost *rows;
    guint count;
};

static bool take_stretch(const GArray *costs, guint *next, struct stretch *stretch)
{
    if (*next == costs->len)
        return false;
    *stretch = (struct stretch){&g_array_index(costs, struct td_process_cost, *next), 0};
    while (*next < costs->len && stretch->rows[stretch->count].measure == stretch->rows->measure &&
           stretch->rows[stretch->count].process == stretch->rows->process) {
        stretch->count++;
        ++*next;
    }
    return true;
}

/* The events that stand for time, the best first. A hybrid CPU's sum comes before its parts. */
static const char *const time_events[] = {"cpu-clock*", "task-clock*", "cycles*", "*/cycles*",
                                          "arkts-cpu-clock"};

static guint rank_as_time(const struct td_process_cost *cost)
{
    for (guint i = 0; i < G_N_ELEMENTS(time_events); i++)
        if (g_pattern_match_simple(time_events[i], cost->canonical_name))
            return (guint)G_N_ELEMENTS(time_events) - i;
    return 0;
}

/* How well the cost's measure and process fit the subject; 0 if they do not. */
static guint fit_of(const struct td_subject *subject, const struct td_process_cost *cost)
{
    if (!td_subject_has_process(subject, cost->process))
        return 0;
    if (!subject->measure)
        return rank_as_time(cost);
    if (!subject->is_direct || subject->kind != TD_ABOUT_EVENT)
        return g_pattern_match_simple(subject->measure, cost->canonical_name) ||
               g_pattern_match_simple(subject->measure, cost->measure);
    g_autofree char *both = g_strconcat(cost->canonical_name, "/", cost->process, NULL);
    return g_str_equal(subject->measure, cost->canonical_name) ||
           g_str_equal(subject->measure, both);
}

/* A run in which the process took no sample is among them; one without the measure is not. */
static GArray *runs_with(const GArray *runs, const GArray *costs, const char *measure)
{
    g_autofree bool *has_it = g_new0(bool, runs->len);
    for (guint i = 0; i < costs->len; i++) {
        const struct td_process_cost *cost = &g_array_index(costs, struct td_process_cost, i);
        has_it[cost->run] |= cost->measure == measure;
    }
    GArray *kept = g_array_new(false, false, sizeof(struct td_weighted_run));
    for (guint i = 0; i < runs->len; i++)
        if (has_it[i])
            g_array_append_vals(kept, td_run_at(runs, i), 1);
    td_weigh_runs(kept);
    return kept;
}

static struct td_amount amount_of(const GArray *runs, struct stretch stretch)
{
    g_autofree double *values = g_new0(double, runs->len);
    for (guint i = 0; i < stretch.count; i++)
        values[stretch.rows[i].run] += stretch.rows[i].value;
    return td_growth_of(runs, values).amount;
}

/* Of those that fit best, the process that grew most. It has no rows if none fits. */
static struct stretch choose_process(const struct td_subject *subject, const GArray *runs,
                                     const GArray *costs)
{
    struct stretch best = {0}, stretch;
    guint best_fit = 0;
    double most = 0;
    for (guint next = 0; take_stretch(costs, &next, &stretch);) {
        guint fit = fit_of(subject, stretch.rows);
        double gain = td_gain(amount_of(runs, stretch));
        if (fit > best_fit || (fit > 0 && fit == best_fit && gain > most)) {
            best = stretch;
            best_fit = fit;
            most = gain;
        }
    }
    return best;
}

/* A program's name may have its version in it. As a new process, all its functions would be new,
 * and the largest would be blamed. Returns the largest process that only the baseline has, or NULL.
 */
static const char *find_old_name(const GArray *runs, const GArray *costs, struct stretch chosen,
                                 struct td_amount *old)
{
    struct td_amount own = amount_of(runs, chosen);
    const char *name = NULL;
    struct stretch stretch;
    for (guint next = 0; own.baseline == 0 && take_stretch(costs, &next, &stretch);) {
        struct td_amount amount = amount_of(runs, stretch);
        if (stretch.rows->measure == chosen.rows->measure && amount.candidate == 0 &&
            amount.baseline > fmax(old->baseline, LEAST_OLD_SIZE * own.candidate)) {
            *old = amount;
            name = stretch.rows->process;
        }
    }
    return name;
}

static struct td_amount amount_of_others(const GArray *runs, const GArray *costs,
                                         struct stretch chosen)
{
    struct td_amount others = {0};
    struct stretch stretch;
    for (guint next = 0; take_stretch(costs, &next, &stretch);)
        if (stretch.rows->measure == chosen.rows->measure && stretch.rows != chosen.rows &&
            !g_str_has_prefix(stretch.rows->process, "swapper"))
            others = td_plus(others, amount_of(runs, stretch));
    return others;
}

/* Cycles in a ns, by the process's CPU time or else by how often it was sampled. NaN if unknown. */
static bool find_rate(const struct td_inquiry *inquiry, const struct td_question *question,
                      struct stretch stretch, double *rate)
{
    double cycles = 0, sampled_ns = 0, cpu_time;
    for (guint i = 0; i < stretch.count; i++) {
        cycles += stretch.rows[i].value / stretch.count;
        sampled_ns += stretch.rows[i].sampled_ns / stretch.count;
    }
    g_autofree char *own = g_strconcat("cpu_time/", stretch.rows->process, NULL);
    const char *metric = g_str_has_prefix(question->metric, "cpu_time/") ? question->metric : own;
    if (!td_select_metric_mean(inquiry->db, question->runs, metric, &cpu_time, inquiry->err))
        return false;
    *rate = cpu_time > 0 ? cycles / cpu_time : cycles / sampled_ns;
    return true;
}

/* A percentile that rose may mean that all items did, or only those above it. Within those bounds
 * the change is taken to be what the process gained. */
static bool convert_change(const struct td_inquiry *inquiry, const struct td_question *question,
                           const struct td_subject *subject, struct stretch stretch, double gain,
                           double *change)
{
    double rate = 1, count = 1;
    bool is_in_cycles = subject->kind == TD_ABOUT_TIME &&
                        !g_str_equal(td_unit_of_event(stretch.rows->measure), "ns") &&
                        !g_str_equal(td_unit_of_event(stretch.rows->canonical_name), "ns");
    if ((is_in_cycles && !find_rate(inquiry, question, stretch, &rate)) ||
        (subject->count_metric &&
         !td_select_metric_mean(inquiry->db, question->runs, subject->count_metric, &count,
                                inquiry->err)))
        return false;
    double each = rate * (question->candidate - question->baseline);
    *change = fmin(fmax(gain, each * fmax(count * subject->tail, 1)), each * fmax(count, 1));
    if (!isfinite(each))
        *change = NAN;
    return true;
}

static bool has_own_process(const struct td_subject *subject)
{
    return subject->process || subject->is_direct || subject->function || subject->library;
}

bool td_find_scope(const struct td_inquiry *inquiry, const struct td_question *question,
                   const struct td_subject *subject, struct td_scope *scope)
{
    bool is_memory = subject->kind == TD_ABOUT_MEMORY;
    *scope = (struct td_scope){.why_none = is_memory ? TD_NO_ALLOCATIONS : TD_NO_PROFILE};
    g_autoptr(GArray) costs =
        (is_memory ? td_select_allocating_processes : td_select_sampled_processes)(
            inquiry->db, question->runs, inquiry->texts, inquiry->err);
    if (!costs)
        return false;
    struct stretch chosen = choose_process(subject, question->runs, costs);
    if (!chosen.rows)
        return true;
    struct td_amount old = {0};
    scope->old_process = find_old_name(question->runs, costs, chosen, &old);
    struct td_amount own = td_plus(amount_of(question->runs, chosen), old);
    struct td_amount others = td_minus(amount_of_others(question->runs, costs, chosen), old);
    if (!has_own_process(subject) &&
        own.baseline < SOLE_PROCESS * (own.baseline + others.baseline)) {
        scope->why_none = TD_NO_PROCESS;
        return true;
    }
    if (!convert_change(inquiry, question, subject, chosen, td_gain(own), &scope->change))
        return false;
    scope->measure = chosen.rows->measure;
    scope->process = chosen.rows->process;
    scope->by_frame_pointers = chosen.rows->by_frame_pointers;
    scope->others_kept_pace =
        others.baseline > LEAST_OTHERS * own.baseline && !td_lags(others, own, SAME_PACE);
    g_autoptr(GArray) runs = runs_with(question->runs, costs, scope->measure);
    if (runs->len > 0 && scope->change > 0)
        scope->runs = g_steal_pointer(&runs);
    return true;
}

void td_scope_clear(struct td_scope *scope)
{
    g_clear_pointer(&scope->runs, g_array_unref);
}
