#include "gate/read/read.h"

#include "gate/read/accepted.h"
#include "gate/read/configs.h"
#include "gate/read/defined.h"
#include "gate/read/hybrid.h"
#include "gate/read/results.h"

struct metric_reader {
    struct td_measurements *measurements;
    GHashTable *runs_by_id;
};

static void add_metric(void *context, const struct td_stored_metric *metric)
{
    const struct metric_reader *reader = context;
    const struct td_run *run = g_hash_table_lookup(reader->runs_by_id, &metric->run_id);
    struct td_series *series =
        td_measurements_series(reader->measurements, run->scenario, metric->name);
    if (series->points->len == 0) {
        series->unit = td_measurements_text(reader->measurements, metric->unit);
        series->direction = td_direction_named(metric->direction);
    }
    td_series_add(series, run, metric->value);
}

static GPtrArray *patterns_of(const struct td_policy *policy)
{
    GPtrArray *patterns = g_ptr_array_new();
    for (guint i = 0; i < policy->rules->len; i++) {
        const struct td_rule *rule = &g_array_index(policy->rules, struct td_rule, i);
        if (rule->mode != TD_MODE_IGNORE)
            g_ptr_array_add(patterns, (void *)rule->name);
    }
    return patterns;
}

bool td_read_metrics_of(PGconn *db, struct td_measurements *measurements,
                        const struct td_policy *policy, const GPtrArray *runs,
                        const GPtrArray *names, struct td_error *err)
{
    g_autoptr(GHashTable) runs_by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GArray) run_ids = g_array_new(false, false, sizeof(int64_t));
    for (guint i = 0; i < runs->len; i++) {
        struct td_run *run = runs->pdata[i];
        g_hash_table_insert(runs_by_id, &run->id, run);
        g_array_append_val(run_ids, run->id);
    }
    g_autoptr(GPtrArray) patterns = patterns_of(policy);
    struct td_metric_query query = {.run_ids = run_ids, .names = names, .patterns = patterns};
    struct metric_reader reader = {measurements, runs_by_id};
    return td_each_run_metric(db, &query, add_metric, &reader, err) &&
           td_read_defined_metrics(db, measurements, runs_by_id, run_ids, names, err) &&
           td_settle_results(db, measurements, runs_by_id, run_ids, err);
}

static bool add_metrics(PGconn *db, struct td_measurements *measurements,
                        const struct td_policy *policy, bool (*is_wanted)(const struct td_run *run),
                        const GPtrArray *names, struct td_error *err)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    for (guint i = 0; i < measurements->runs->len; i++)
        if (is_wanted(measurements->runs->pdata[i]))
            g_ptr_array_add(runs, measurements->runs->pdata[i]);
    return td_read_metrics_of(db, measurements, policy, runs, names, err);
}

static bool is_history(const struct td_run *run)
{
    return run->role == TD_ROLE_HISTORY;
}

static int by_scenario_and_name(const void *a, const void *b)
{
    const struct td_series *first = *(void *const *)a, *second = *(void *const *)b;
    return first->scenario != second->scenario ? strcmp(first->scenario, second->scenario)
                                               : strcmp(first->name, second->name);
}

bool td_read_metrics(PGconn *db, struct td_measurements *measurements,
                     const struct td_policy *policy,
                     bool (*needs_history)(const struct td_rule *rule), struct td_error *err)
{
    if (!add_metrics(db, measurements, policy, td_run_is_compared, NULL, err) ||
        !td_link_core_metrics(db, measurements, err))
        return false;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL); /* scenarios can share a name */
    for (guint i = 0; i < measurements->series->len; i++) {
        const struct td_series *series = measurements->series->pdata[i];
        struct td_rule rule = td_policy_rule(policy, series);
        if (needs_history(&rule) && g_hash_table_add(seen, (void *)series->name))
            g_ptr_array_add(names, (void *)series->name);
    }
    if (!add_metrics(db, measurements, policy, is_history, names, err))
        return false;
    /* Or the server's plan would break ties between metrics, in reports and for explanations. */
    g_ptr_array_sort(measurements->series, by_scenario_and_name);
    return true;
}

static void leave_out(struct td_run *run, const char *reason)
{
    if (td_run_is_compared(run))
        run->left_out_reason = reason;
    run->role = TD_ROLE_UNUSED;
}

/* The text of `chosen` must be that of the measurements. */
static void add_runs(struct td_measurements *measurements, const GArray *chosen)
{
    g_autoptr(GPtrArray) stored = g_ptr_array_new();
    g_autoptr(GPtrArray) faults = g_ptr_array_new();
    for (guint i = 0; i < chosen->len; i++) {
        const struct td_chosen_run *run = &g_array_index(chosen, struct td_chosen_run, i);
        td_add_chosen_run(measurements, run);
        g_ptr_array_add(faults, (void *)run->stored.fault);
        g_ptr_array_add(stored, (void *)&run->stored);
    }
    td_find_odd_configs(measurements, stored, faults);
    for (guint i = 0; i < faults->len; i++)
        if (faults->pdata[i])
            leave_out(measurements->runs->pdata[i], faults->pdata[i]);
}

static bool is_gated(const struct td_rule *rule)
{
    return rule->mode == TD_MODE_GATE;
}

static bool read_all(PGconn *db, const struct td_gate_query *query, const struct td_policy *policy,
                     struct td_measurements *measurements, struct td_error *err)
{
    g_autoptr(td_lineage) lineage = td_lineage_read(db, query, measurements, err);
    struct td_reading reading = {db, query, policy, lineage, measurements};
    g_autoptr(GArray) chosen = lineage ? td_choose_runs(&reading, err) : NULL;
    if (!chosen)
        return false;
    measurements->candidate = lineage->candidate ? lineage->candidate->name : NULL;
    add_runs(measurements, chosen);
    return td_read_metrics(db, measurements, policy, is_gated, err) &&
           td_apply_acceptances(&reading, err);
}

struct td_measurements *td_read_gate_runs(PGconn *db, const struct td_gate_query *query,
                                          const struct td_policy *policy, struct td_error *err)
{
    if (!td_db_begin_reading(db, err))
        return NULL;
    g_autoptr(td_measurements) measurements = td_measurements_new();
    if (read_all(db, query, policy, measurements, err) && td_db_commit(db, err))
        return g_steal_pointer(&measurements);
    td_db_rollback(db);
    return NULL;
}
