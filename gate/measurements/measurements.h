/* Runs and their metrics, wherever they were read from: all that a verdict rests on.
 *
 * It owns its text, and equal texts have one address. One thread at a time. */
#ifndef TD_MEASUREMENTS_H
#define TD_MEASUREMENTS_H

#include "gate/measurements/choices.h"

#include <stdbool.h>
#include <stdint.h>

/* The first two are the sides that are compared, and serve as indexes. */
enum td_role {
    TD_ROLE_BASELINE,
    TD_ROLE_CANDIDATE,
    TD_ROLE_HISTORY,
    TD_ROLE_UNUSED,
};

enum td_direction {
    TD_LOWER_IS_BETTER,
    TD_HIGHER_IS_BETTER,
    TD_NO_DIRECTION,
};

/* "lower", "higher", "none", then NULL. */
extern const char *const td_direction_names[];

/* Any other name is no direction. */
enum td_direction td_direction_named(const char *name);

/* 1 if a rise is a worsening, or -1. */
static inline double td_direction_sign(enum td_direction direction)
{
    return direction == TD_HIGHER_IS_BETTER ? -1 : 1;
}

/* A label that was not given is "". */
struct td_run {
    int64_t id;
    const char *build, *scenario, *model, *device;
    const char *label; /* what its file calls it; NULL if it is from the database */
    enum td_role role;
    guint build_index; /* set for it: builds count from 0 in the order of their first runs */
    const char *left_out_reason; /* why a run of either side is unused; otherwise NULL */
    /* Of a candidate's run, used or left out: another build has at some time run its scenario on
     * its model on the baseline's branch, usably or not. If so, and the baseline has no run there,
     * the gate must not pass. Set by gate/read/; always false for a file of measurements. */
    bool has_run_on_branch;
};

static inline bool td_run_is_compared(const struct td_run *run)
{
    return run->role == TD_ROLE_BASELINE || run->role == TD_ROLE_CANDIDATE;
}

static inline enum td_role td_other_side(enum td_role side)
{
    return side == TD_ROLE_BASELINE ? TD_ROLE_CANDIDATE : TD_ROLE_BASELINE;
}

static inline const char *td_side_name(enum td_role side)
{
    return side == TD_ROLE_BASELINE ? "baseline" : "candidate";
}

/* With NULL for `wanted`, any label does. */
static inline bool td_label_matches(const char *label, const char *wanted)
{
    return !wanted || g_str_equal(label, wanted);
}

struct td_point {
    const struct td_run *run;
    double value;
};

/* One metric in one scenario, on all models. */
struct td_series {
    const char *scenario, *name, *unit;
    enum td_direction direction;
    GArray *points; /* of struct td_point, in the order added; a run that lacks it has none */
    const struct td_series *all_cores; /* if this is one type of core's part of that one */
    bool is_from_harness;              /* its values were uploaded, not worked out from traces */
    bool is_estimate;                  /* a compared one was extrapolated from a part of the time */

    /* What acceptances say of it. Each may be NULL. */
    const char *accepted; /* the candidate's change is intended: who said so, when and why */
    const char *doubt;    /* why no baseline is fair */
    GPtrArray *runs;      /* in place of the measurements' runs; see td_series_runs() */

    bool is_defined;  /* by the project, with `metrics add` */
    const char *lack; /* why compared runs have not been measured by its definition; may be NULL */
};

/* The team itself asked for it, so it is judged and expected without a policy. */
static inline bool td_series_is_own(const struct td_series *series)
{
    return series->is_defined || series->is_from_harness;
}

struct td_measurements {
    GPtrArray *runs;      /* of struct td_run, in the order added */
    GPtrArray *series;    /* of struct td_series: a file's likewise, the database's by name */
    bool chosen;          /* a person chose these metrics, so each one is expected in every build */
    GPtrArray *baselines; /* of struct td_baseline_choice; none for a file */

    GPtrArray *stand_ins;  /* runs that only some series have */
    const char *candidate; /* its build if read from the database, even with no usable run */
    GStringChunk *texts;
    GHashTable *first_runs; /* by build */
    GHashTable *series_by_name;
};

struct td_measurements *td_measurements_new(void);
void td_measurements_free(struct td_measurements *all);
typedef struct td_measurements td_measurements;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_measurements, td_measurements_free)

/* The one copy of a text, which must be valid UTF-8. NULL gives "". */
const char *td_measurements_text(struct td_measurements *all, const char *text);

/* Copies `run` and its text. Add runs in order of time. */
struct td_run *td_measurements_add_run(struct td_measurements *all, const struct td_run *run);

/* An array of int64_t, which the caller unrefs. */
GArray *td_measurements_run_ids(const struct td_measurements *all,
                                bool (*is_wanted)(const struct td_run *run));

/* Its build; NULL if none is known. */
const char *td_measurements_candidate(const struct td_measurements *all);

/* Finds the series, or makes it with no unit and lower being better. */
struct td_series *td_measurements_series(struct td_measurements *all, const char *scenario,
                                         const char *name);

/* NULL if there is none. */
const struct td_series *td_measurements_find(struct td_measurements *all, const char *scenario,
                                             const char *name);

/* The runs on which a series is judged, among others of other scenarios. */
static inline const GPtrArray *td_series_runs(const struct td_measurements *all,
                                              const struct td_series *series)
{
    return series->runs ? series->runs : all->runs;
}

/* How many of those one side has in its scenario, with a value or not. `model` may be NULL for all.
 */
guint td_series_count_runs(const struct td_measurements *all, const struct td_series *series,
                           enum td_role side, const char *model);

static inline void td_series_add(struct td_series *series, const struct td_run *run, double value)
{
    g_array_append_vals(series->points, &(struct td_point){run, value}, 1);
}

#endif
