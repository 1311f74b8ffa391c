#include "gate/store/runs.h"

#include "gate/judge/judge.h"
#include "gate/store/configs.h"
#include "store/outcome.h"

#include <inttypes.h>

enum {
    RUNS_PER_HISTORY_BUILD = 5, /* more would add little to what is known of the noise */
};

static const char runs_sql[] =
    "SELECT * FROM store.gate_runs(CASE WHEN $1::text IS NOT NULL THEN ARRAY[$1]"
    "  ELSE store.latest_builds($2, coalesce($3, ''), $4, $5, $6, $7) END, $3, $4, $5, $8, $9)";

static const char metrics_sql[] =
    "SELECT run_id, name, value, unit, direction FROM store.metrics_of_runs($1,"
    " (SELECT array_agg(name) FROM json_array_elements_text($2) AS name),"
    " ARRAY(SELECT translate(regexp_replace(pattern, '[\\\\%_]', '\\\\\\&', 'g'), '*?', '%_')"
    "  FROM json_array_elements_text($3) AS pattern))";

static const char arrivals_sql[] =
    "SELECT (SELECT count(*) FROM store.run WHERE build = $1"
    "  AND ($2::text IS NULL OR scenario = $2) AND ($3::text IS NULL OR model = $3)),"
    " (SELECT count(DISTINCT coalesce(sha256, upload_id)) FROM tracedock.upload AS bad"
    "  WHERE build = $1 AND status = 'rejected'"
    "  AND ($2 IS NULL OR scenario = $2) AND ($3 IS NULL OR model = $3)"
    "  AND NOT EXISTS (SELECT FROM store.trace WHERE sha256 = bad.sha256 AND NOT expired))";

static const char decoders_sql[] =
    "SELECT array_to_string(array_agg(DISTINCT decoder_version ORDER BY decoder_version), ', ')"
    " FROM store.run_trace JOIN store.trace USING (trace_id) WHERE run_id = ANY ($1)"
    " HAVING count(DISTINCT decoder_version) > 1";

static const char store_sql[] =
    "INSERT INTO store.verdict (baseline, candidate, branch, verdict, policy, result)"
    " SELECT ARRAY(SELECT jsonb_array_elements_text(result -> 'baseline' -> 'builds')), $1,"
    "  (SELECT min(branch) FROM store.run WHERE build = $1), result ->> 'verdict', $2, result"
    " FROM (SELECT $3::jsonb AS result) AS given RETURNING verdict_id";

struct metric_reader {
    struct td_measurements *measurements;
    GHashTable *runs; /* by id */
};

static void read_metric(void *context, const PGresult *row)
{
    const struct metric_reader *reader = context;
    const struct td_run *run = g_hash_table_lookup(
        reader->runs, &(int64_t){g_ascii_strtoll(PQgetvalue(row, 0, 0), NULL, 10)});
    struct td_series *series =
        td_measurements_series(reader->measurements, run->scenario, PQgetvalue(row, 0, 1));
    if (!series->points->len) {
        series->unit = td_measurements_text(reader->measurements, PQgetvalue(row, 0, 3));
        while (series->direction < TD_NO_DIRECTION &&
               !g_str_equal(td_direction_names[series->direction], PQgetvalue(row, 0, 4)))
            series->direction++;
    }
    td_series_add(series, run, g_ascii_strtod(PQgetvalue(row, 0, 2), NULL));
}

static char *json_of(const char *const *texts, guint count)
{
    g_autoptr(cJSON) array =
        count ? cJSON_CreateStringArray(texts, (int)count) : cJSON_CreateArray();
    return cJSON_PrintUnformatted(array);
}

static char *patterns_of(const struct td_policy *policy)
{
    g_autoptr(GPtrArray) patterns = g_ptr_array_new();
    for (guint i = 0; i < policy->rules->len; i++)
        if (g_array_index(policy->rules, struct td_rule, i).mode != TD_MODE_IGNORE)
            g_ptr_array_add(patterns, (void *)g_array_index(policy->rules, struct td_rule, i).name);
    return json_of((const char *const *)patterns->pdata, patterns->len);
}

bool td_read_metrics(PGconn *db, struct td_measurements *measurements,
                     const struct td_policy *policy, enum td_role role, const GPtrArray *names,
                     struct td_error *err)
{
    g_autoptr(GHashTable) runs = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GString) ids = g_string_new("{");
    for (guint i = 0; i < measurements->runs->len; i++) {
        struct td_run *run = measurements->runs->pdata[i];
        if (MAX(run->role, TD_ROLE_CANDIDATE) != MAX(role, TD_ROLE_CANDIDATE))
            continue;
        g_string_append_printf(ids, "%s%" PRId64, ids->len > 1 ? "," : "", run->id);
        g_hash_table_insert(runs, &run->id, run);
    }
    g_string_append_c(ids, '}');
    g_autofree char *wanted = names ? json_of((const char *const *)names->pdata, names->len) : NULL;
    g_autofree char *patterns = patterns_of(policy);
    return (names && !names->len) ||
           td_db_each_row(db, metrics_sql, TD_PARAMS(ids->str, wanted, patterns), read_metric,
                          &(struct metric_reader){measurements, runs}, err);
}

static void leave_out(struct td_run *run, const char *reason, cJSON *left_out)
{
    if (run->role != TD_ROLE_HISTORY) {
        cJSON *json = td_run_json(run);
        cJSON_AddStringToObject(json, "reason", reason);
        cJSON_AddItemToArray(left_out, json);
    }
    run->role = TD_ROLE_UNUSED;
}

static void add_runs(struct td_measurements *measurements, const PGresult *rows, cJSON *left_out)
{
    enum {
        ID,
        BUILD,
        SCENARIO,
        MODEL,
        DEVICE,
        ROLE,
        FAULT,
        CONFIG
    };
    g_autoptr(GPtrArray) configs = g_ptr_array_new();
    g_autoptr(GPtrArray) faults = g_ptr_array_new();
    for (int row = 0; row < PQntuples(rows); row++) {
        td_measurements_add_run(measurements,
                                &(struct td_run){.id = td_db_int(rows, row, ID),
                                                 .build = PQgetvalue(rows, row, BUILD),
                                                 .scenario = PQgetvalue(rows, row, SCENARIO),
                                                 .model = PQgetvalue(rows, row, MODEL),
                                                 .device = PQgetvalue(rows, row, DEVICE),
                                                 .role = (enum td_role)td_db_int(rows, row, ROLE)});
        g_ptr_array_add(faults,
                        PQgetisnull(rows, row, FAULT) ? NULL : PQgetvalue(rows, row, FAULT));
        g_ptr_array_add(configs,
                        (void *)td_measurements_text(measurements, PQgetvalue(rows, row, CONFIG)));
    }
    td_find_odd_configs(measurements, configs, faults);
    for (guint i = 0; i < faults->len; i++)
        if (faults->pdata[i])
            leave_out(measurements->runs->pdata[i], faults->pdata[i], left_out);
}

/* History is most of what a gate reads, so metrics that are only reported go without. */
static GPtrArray *gated_names(const struct td_measurements *measurements,
                              const struct td_policy *policy)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < measurements->series->len; i++) {
        const struct td_series *series = measurements->series->pdata[i];
        if (td_policy_rule(policy, series).mode == TD_MODE_GATE &&
            g_hash_table_add(seen, (void *)series->name))
            g_ptr_array_add(names, (void *)series->name);
    }
    return names;
}

struct td_measurements *td_gate_read(PGconn *db, const struct td_gate_query *query,
                                     const struct td_policy *policy, cJSON *left_out,
                                     struct td_error *err)
{
    g_autofree char *builds = g_strdup_printf("%" PRIu64, query->baseline_builds);
    g_autofree char *min_runs = g_strdup_printf("%d", policy->min_runs);
    g_autofree char *history =
        g_strdup_printf("%d", policy->history_builds * RUNS_PER_HISTORY_BUILD);
    g_autofree char *max_lost = g_strdup_printf("%g", policy->max_lost_share);
    g_autoptr(PGresult) rows =
        td_db_query(db, runs_sql,
                    TD_PARAMS(query->baseline, query->baseline_branch, query->candidate,
                              query->scenario, query->model, builds, min_runs, history, max_lost),
                    err);
    if (!rows)
        return NULL;
    g_autoptr(td_measurements) measurements = td_measurements_new();
    add_runs(measurements, rows, left_out);
    if (!td_read_metrics(db, measurements, policy, TD_ROLE_CANDIDATE, NULL, err))
        return NULL;
    g_autoptr(GPtrArray) names = gated_names(measurements, policy);
    return td_read_metrics(db, measurements, policy, TD_ROLE_HISTORY, names, err)
               ? g_steal_pointer(&measurements)
               : NULL;
}

bool td_gate_check_decoders(PGconn *db, const struct td_measurements *measurements, cJSON *result,
                            struct td_error *err)
{
    g_autoptr(GString) ids = g_string_new("{");
    for (guint i = 0; i < measurements->runs->len; i++) {
        const struct td_run *run = measurements->runs->pdata[i];
        if (run->role <= TD_ROLE_CANDIDATE)
            g_string_append_printf(ids, "%s%" PRId64, ids->len > 1 ? "," : "", run->id);
    }
    g_string_append_c(ids, '}');
    g_autoptr(PGresult) mixed = td_db_query(db, decoders_sql, TD_PARAMS(ids->str), err);
    if (PQntuples(mixed))
        td_result_warn(result,
                       "different decoder versions (%s) loaded these runs, which can itself change "
                       "a metric; see `tracedock reload --outdated`",
                       PQgetvalue(mixed, 0, 0));
    return mixed;
}

bool td_gate_arrivals(PGconn *db, const struct td_gate_query *query, const char *build,
                      struct td_arrivals *out, struct td_error *err)
{
    g_autoptr(PGresult) counts =
        td_db_query(db, arrivals_sql, TD_PARAMS(build, query->scenario, query->model), err);
    if (counts)
        *out = (struct td_arrivals){td_db_int(counts, 0, 0), td_db_int(counts, 0, 1)};
    return counts;
}

bool td_gate_store(PGconn *db, const char *candidate, const struct td_policy *policy, cJSON *result,
                   struct td_error *err)
{
    g_autofree char *policy_text = policy->json ? cJSON_PrintUnformatted(policy->json) : NULL;
    g_autofree char *result_text = cJSON_PrintUnformatted(result);
    g_autoptr(PGresult) stored =
        td_db_query(db, store_sql, TD_PARAMS(candidate, policy_text, result_text), err);
    return stored && cJSON_AddNumberToObject(result, "verdict_id", (double)td_db_int(stored, 0, 0));
}
