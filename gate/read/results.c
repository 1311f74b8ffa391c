#include "gate/read/results.h"

#include "store/runs.h"

/* A series' values among the runs just read. */
struct batch {
    struct td_measurements *measurements;
    GHashTable *runs_by_id;
    GHashTable *given; /* those from a harness: a run to its struct td_result_kind */
};

static bool is_in_batch(const struct batch *batch, const struct td_run *run)
{
    return g_hash_table_lookup(batch->runs_by_id, &run->id) == run;
}

static const struct td_result_kind *kind_in(const struct batch *batch, const struct td_run *run)
{
    return batch->given ? g_hash_table_lookup(batch->given, run) : NULL;
}

static bool is_newer(const struct td_run *run, const struct td_run *other)
{
    bool is_candidate = run->role == TD_ROLE_CANDIDATE;
    if (is_candidate != (other->role == TD_ROLE_CANDIDATE))
        return is_candidate;
    return run->build_index > other->build_index;
}

/* The run that decides the series' kind; NULL if an earlier batch has decided it. */
static const struct td_run *deciding_run(const struct batch *batch, const struct td_series *series)
{
    const struct td_run *newest = NULL;
    for (guint i = 0; i < series->points->len; i++) {
        const struct td_run *run = g_array_index(series->points, struct td_point, i).run;
        if (!is_in_batch(batch, run))
            return NULL;
        if (!newest || is_newer(run, newest))
            newest = run;
    }
    return newest;
}

/* NULL stands for a trace's value. */
static bool is_of_kind(const struct td_series *series, const struct td_result_kind *kind)
{
    return kind ? series->is_from_harness && g_str_equal(kind->unit, series->unit)
                : !series->is_from_harness;
}

static void doubt(const struct batch *batch, struct td_series *series,
                  const struct td_result_kind *other)
{
    g_autofree char *text =
        other && series->is_from_harness
            ? g_strdup_printf("its values were uploaded in different units (%s and %s)",
                              *other->unit ? other->unit : "none",
                              *series->unit ? series->unit : "none")
            : g_strdup("some of its values were uploaded, and others come from traces");
    series->doubt = td_measurements_text(batch->measurements, text);
}

static void settle(const struct batch *batch, struct td_series *series)
{
    const struct td_run *decider = deciding_run(batch, series);
    const struct td_result_kind *decided = decider ? kind_in(batch, decider) : NULL;
    if (decided) {
        series->is_from_harness = true;
        series->unit = decided->unit;
        series->direction = td_direction_named(decided->direction);
    }
    guint kept = 0;
    for (guint i = 0; i < series->points->len; i++) {
        struct td_point point = g_array_index(series->points, struct td_point, i);
        const struct td_result_kind *kind = kind_in(batch, point.run);
        if (!is_in_batch(batch, point.run) || is_of_kind(series, kind))
            g_array_index(series->points, struct td_point, kept++) = point;
        else if (td_run_is_compared(point.run))
            doubt(batch, series, kind);
        series->is_estimate |= kind && kind->is_estimate && td_run_is_compared(point.run);
    }
    g_array_set_size(series->points, kept);
}

/* A series to what `given` holds of it. */
static GHashTable *sort_by_series(const struct batch *batch, const GArray *kinds)
{
    GHashTable *by_series =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    for (guint i = 0; i < kinds->len; i++) {
        struct td_result_kind *kind = &g_array_index(kinds, struct td_result_kind, i);
        struct td_run *run = g_hash_table_lookup(batch->runs_by_id, &kind->run_id);
        void *series = (void *)td_measurements_find(batch->measurements, run->scenario, kind->name);
        if (!g_hash_table_contains(by_series, series))
            g_hash_table_insert(by_series, series, g_hash_table_new(NULL, NULL));
        g_hash_table_insert(g_hash_table_lookup(by_series, series), run, kind);
    }
    return by_series;
}

bool td_settle_results(PGconn *db, struct td_measurements *measurements, GHashTable *runs_by_id,
                       const GArray *run_ids, struct td_error *err)
{
    g_autoptr(GArray) kinds = td_select_result_kinds(db, run_ids, measurements->texts, err);
    if (!kinds)
        return false;
    struct batch batch = {.measurements = measurements, .runs_by_id = runs_by_id};
    g_autoptr(GHashTable) by_series = sort_by_series(&batch, kinds);
    for (guint i = 0; i < measurements->series->len; i++) {
        struct td_series *series = measurements->series->pdata[i];
        batch.given = g_hash_table_lookup(by_series, series);
        if (batch.given || series->is_from_harness)
            settle(&batch, series);
    }
    return true;
}
