#include "gate/explain/waits.h"

#include "codec/metrics/names.h"
#include "gate/explain/waits_device.h"
#include "gate/explain/waits_wakers.h"
#include "store/definitions.h"

#include <math.h>
#include <string.h>

/* How a metric relates to the split that stands for it. */
enum relation {
    IS_SUM,   /* over the subject's instances in a run */
    IS_MEAN,  /* or near it */
    IS_OTHER, /* a figure that the mean need only follow */
};

static const struct family {
    const char *prefix;
    enum td_wait_subject subject;
    enum relation relation;
} families[] = {
    {"slice_sum/", TD_SUBJECT_SLICE, IS_SUM},
    {"slice_self/", TD_SUBJECT_SLICE, IS_SUM},
    {"slice_p50/", TD_SUBJECT_SLICE, IS_MEAN},
    {"slice_p90/", TD_SUBJECT_SLICE, IS_OTHER},
    {"slice_p99/", TD_SUBJECT_SLICE, IS_OTHER},
    {"slice_max/", TD_SUBJECT_SLICE, IS_OTHER},
    {"startup/", TD_SUBJECT_STARTUP, IS_MEAN},
    {"frame_p50/", TD_SUBJECT_FRAME_P50, IS_MEAN},
    {"frame_p90/", TD_SUBJECT_FRAME_P90, IS_MEAN},
    {"frame_p99/", TD_SUBJECT_FRAME_P99, IS_MEAN},
    {"jank_rate/", TD_SUBJECT_FRAME, IS_OTHER},
    {"missed_frame_rate/", TD_SUBJECT_FRAME, IS_OTHER},
};

/* By a definition's measure, where its subject is a slice. Any other is a percentile or the
 * maximum. */
static const struct {
    const char *measure;
    bool is_split;
    enum relation relation;
} slice_measures[] = {
    {"duration", true, IS_SUM},     {"mean", true, IS_MEAN},
    {"p50", true, IS_MEAN},         {"runnable_time", true, IS_SUM},
    {"blocked_time", true, IS_SUM}, {"sleeping_time", true, IS_SUM},
    {"count", false, IS_OTHER},     {"cpu_time", false, IS_OTHER},
};

/* The split that stands for a metric. */
struct plan {
    struct td_wait_selection selection; /* without a subject if none does */
    enum relation relation;
    const char *own_processes; /* a pattern; may be NULL */
};

static void plan_built_in(struct plan *plan, const char *metric)
{
    for (const struct family *family = families; family < families + G_N_ELEMENTS(families);
         family++) {
        if (!g_str_has_prefix(metric, family->prefix))
            continue;
        plan->selection.subject = family->subject;
        plan->selection.name = metric + strlen(family->prefix);
        plan->relation = family->relation;
    }
}

/* A definition matches recorded names, and splits go by names without their numbers. */
static const char *stable_pattern(const char *pattern, GStringChunk *texts)
{
    struct td_heap *heap = td_heap_new(UINT64_MAX);
    struct td_arena arena = td_arena_make(heap);
    struct td_bytes stable = td_stable_slice(&arena, td_str(pattern));
    const char *kept =
        g_string_chunk_insert_len(texts, (const char *)stable.data, (gssize)stable.size);
    td_heap_free(heap);
    return kept;
}

static void plan_defined_slice(struct plan *plan, const struct td_metric_subject *defined)
{
    plan->relation = IS_OTHER;
    for (size_t i = 0; i < G_N_ELEMENTS(slice_measures); i++) {
        if (g_strcmp0(defined->measure, slice_measures[i].measure))
            continue;
        if (!slice_measures[i].is_split)
            return;
        plan->relation = slice_measures[i].relation;
    }
    plan->selection.subject = TD_SUBJECT_SLICE;
    plan->selection.name = stable_pattern(defined->slice, plan->selection.texts);
    plan->selection.is_pattern = true;
}

static bool make_plan(PGconn *db, const char *metric, struct plan *plan, struct td_error *err)
{
    struct td_metric_subject defined;
    int64_t run = g_array_index(plan->selection.runs, struct td_weighted_run, 0).id;
    if (!td_select_metric_subject(db, run, metric, plan->selection.texts, &defined, err))
        return false;
    plan->own_processes = defined.process;
    if (!defined.kind) {
        plan_built_in(plan, metric);
    } else if (g_str_equal(defined.kind, "elapsed")) {
        plan->selection.subject = TD_SUBJECT_DEFINED;
        plan->selection.name = metric;
        plan->relation = IS_MEAN;
    } else if (defined.slice &&
               (g_str_equal(defined.kind, "slice") || g_str_equal(defined.kind, "thread_time"))) {
        plan_defined_slice(plan, &defined);
    }
    return true;
}

static bool has_split(const struct td_run_split *run)
{
    return run->is_rolled_up && run->has_scheduler && run->count > 0;
}

static void note_runs(struct td_waits *waits, guint count, guint all, const char *what)
{
    if (count)
        g_ptr_array_add(waits->notes, g_strdup_printf("%u of %u runs %s", count, all, what));
}

static void note_runs_left_out(struct td_waits *waits, const struct td_wait_runs *runs,
                               bool wants_split)
{
    guint older = 0, unscheduled = 0, cut = 0, all = runs->splits->len;
    for (guint i = 0; i < all; i++) {
        const struct td_run_split *run = td_split_of(runs, i);
        if (!run->is_rolled_up)
            older++;
        else if (wants_split && !run->has_scheduler)
            unscheduled++;
        else if (wants_split && run->count == 0)
            cut++;
    }
    note_runs(waits, older, all,
              "were loaded before waits and CPU frequency were kept; tracedock reload adds them");
    note_runs(waits, unscheduled, all,
              "have no scheduler events, so their waits were not recorded");
    note_runs(waits, cut, all,
              "have no split of this time: only the weightiest outlive the detail, which "
              "tracedock reload restores, and on Android it takes the application's markers");
}

/* Of the parts from `first` to `last`. */
static struct td_shift shift_of_parts(const struct td_wait_runs *runs, const double *scales,
                                      enum td_wait_part first, enum td_wait_part last)
{
    g_autofree double *values = td_run_values(runs);
    for (guint i = 0; i < runs->splits->len; i++) {
        values[i] = 0;
        for (enum td_wait_part part = first; part <= last; part++)
            values[i] += td_split_of(runs, i)->parts[part] * scales[i];
    }
    return td_shift_of(runs, values, 1);
}

/* Time that only one side recorded looks like a change in whichever state it was in. */
static struct td_shift doubt(struct td_shift part, struct td_shift not_recorded)
{
    if (part.change * not_recorded.change < 0)
        part.stands_out &= fabs(part.change) > 2 * fabs(not_recorded.change);
    return part;
}

static void compare_parts(struct td_waits *waits, const struct td_wait_runs *runs,
                          const double *scales)
{
    struct td_shift not_recorded =
        shift_of_parts(runs, scales, TD_PART_NOT_RECORDED, TD_PART_NOT_RECORDED);
    for (enum td_wait_part part = 0; part < TD_WAIT_PARTS; part++)
        waits->parts[part] = doubt(shift_of_parts(runs, scales, part, part), not_recorded);
    waits->waiting =
        doubt(shift_of_parts(runs, scales, TD_PART_RUNNABLE, TD_PART_GPU), not_recorded);
    waits->whole = shift_of_parts(runs, scales, TD_PART_RUNNING, TD_PART_NOT_RECORDED);
}

static const char *common_process(const struct td_wait_runs *runs)
{
    const char *process = NULL;
    for (guint i = 0; i < runs->splits->len; i++) {
        const char *own = td_split_of(runs, i)->process;
        if (process && own && !g_str_equal(own, process))
            return NULL;
        process = own ? own : process;
    }
    return process;
}

/* A slice's own time is less than its whole, and a percentile is not a mean. */
static bool is_the_metric(struct td_shift whole, enum relation relation, double growth)
{
    if (!whole.stands_out || whole.change <= 0)
        return false;
    return relation == IS_OTHER || (whole.change >= growth / 2 && whole.change <= 2 * growth);
}

static bool add_split(PGconn *db, struct td_waits *waits, const struct td_wait_runs *runs,
                      const struct td_wait_selection *selection, bool is_brief,
                      struct td_error *err)
{
    g_autofree double *scales = td_run_values(runs), *counts = td_run_values(runs);
    for (guint i = 0; i < runs->splits->len; i++) {
        if (!has_split(td_split_of(runs, i)))
            continue;
        counts[i] = td_split_of(runs, i)->count;
        scales[i] = waits->is_total ? 1 : 1 / counts[i];
    }
    waits->count = td_shift_of(runs, counts, 1);
    if (isnan(waits->count.change)) /* one side has none */
        return true;
    waits->subject = selection->subject;
    waits->name = g_string_chunk_insert(waits->texts, selection->name);
    compare_parts(waits, runs, scales);
    if (is_brief)
        return true;

    g_autoptr(GArray) rows = td_select_run_waits(db, selection, err);
    if (rows)
        td_find_waited_for(waits, runs, rows, scales);
    return rows != NULL;
}

/* `saved` is the share of running time that the baseline's frequencies would have spared. */
static double clock_share(const struct td_waits *waits, const struct td_wait_question *question,
                          double saved)
{
    double running = question->candidate, growth = question->candidate - question->baseline;
    if (waits->is_the_metric) {
        running = waits->parts[TD_PART_RUNNING].candidate;
        growth = waits->whole.change;
    } else if (!g_str_equal(question->unit, "ns")) {
        return 0;
    }
    return growth > 0 ? CLAMP(saved * running / growth, 0, 1) : 0;
}

/* cpu_time, or period/EVENT. To these no process is another. */
static bool is_of_all_processes(const char *metric)
{
    return g_str_equal(metric, "cpu_time") ||
           (g_str_has_prefix(metric, "period/") && !strchr(metric + strlen("period/"), '/'));
}

static bool add_device(PGconn *db, struct td_waits *waits, const struct td_wait_runs *runs,
                       const struct td_wait_question *question, const char *own_processes,
                       struct td_error *err)
{
    g_autoptr(GArray) cpus = td_select_run_cpus(db, question->runs, err);
    if (!cpus)
        return false;
    waits->clock_share = clock_share(waits, question, td_compare_cpus(waits, runs, cpus));
    if (question->is_brief || is_of_all_processes(question->metric))
        return true;
    g_autoptr(GArray) loads = td_select_run_loads(db, question->runs, waits->texts, err);
    if (loads)
        td_compare_loads(waits, runs, loads, question->metric, own_processes);
    return loads != NULL;
}

bool td_explain_waits(PGconn *db, const struct td_wait_question *question, struct td_waits **waits,
                      struct td_error *err)
{
    *waits = NULL;
    if (!question->runs->len)
        return true;
    g_autoptr(td_waits) found = td_waits_new();
    struct plan plan = {.selection = {.runs = question->runs, .texts = found->texts}};
    if (!make_plan(db, question->metric, &plan, err))
        return false;
    bool wants_split = plan.selection.subject != TD_SUBJECT_NONE;
    if (!wants_split && g_strcmp0(question->unit, "ns"))
        return true;

    found->is_total = wants_split && plan.relation == IS_SUM;
    g_autoptr(GArray) splits = td_select_run_splits(db, &plan.selection, err);
    struct td_wait_runs runs = {question->runs, splits};
    if (!splits ||
        (wants_split && !add_split(db, found, &runs, &plan.selection, question->is_brief, err)))
        return false;
    found->process = common_process(&runs);
    found->is_the_metric =
        is_the_metric(found->whole, plan.relation, question->candidate - question->baseline);
    note_runs_left_out(found, &runs, wants_split);
    if (!add_device(db, found, &runs, question, plan.own_processes, err))
        return false;
    if (found->subject || found->cpus->len || found->loads->len || found->notes->len)
        *waits = g_steal_pointer(&found);
    return true;
}
