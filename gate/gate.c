#include "gate/gate.h"

#include "gate/explain/explain.h"
#include "gate/read/read.h"
#include "gate/report/notifications.h"
#include "gate/report/stored.h"
#include "gate/result/runs.h"
#include "gate/warn/warn.h"
#include "store/notifications.h"
#include "store/projects.h"
#include "store/runs.h"
#include "store/verdicts.h"
#include "store/version.h"

#include <inttypes.h>

enum {
    POLL_US = 500 * 1000,
};

static void choose_sides(struct td_measurements *table, const struct td_gate_query *query)
{
    for (guint i = 0; i < table->runs->len; i++) {
        struct td_run *run = table->runs->pdata[i];
        if (!td_label_matches(run->scenario, query->scenario) ||
            !td_label_matches(run->model, query->model))
            run->role = TD_ROLE_UNUSED;
        else if (g_strcmp0(run->build, query->baseline) == 0)
            run->role = TD_ROLE_BASELINE;
        else if (g_strcmp0(run->build, query->candidate) == 0)
            run->role = TD_ROLE_CANDIDATE;
    }
}

struct side {
    enum td_role role;
    const char *build; /* NULL for a branch, which is not waited for */
    int64_t declared_runs;
    struct td_arrivals arrived;
};

static struct side baseline_of(const struct td_gate *gate)
{
    return (struct side){.role = TD_ROLE_BASELINE,
                         .build = gate->query.baseline,
                         .declared_runs = (int64_t)gate->baseline_runs};
}

static struct side candidate_of(const struct td_gate *gate)
{
    return (struct side){.role = TD_ROLE_CANDIDATE,
                         .build = gate->query.candidate,
                         .declared_runs = (int64_t)gate->runs};
}

/* A rejected upload will never become a run, so it is not waited for. */
static bool is_complete(const struct side *side)
{
    return !side->build || side->arrived.runs + side->arrived.rejected >= side->declared_runs;
}

/* Passing the deadline is no failure. */
static bool wait_for(PGconn *db, const struct td_gate *gate, struct side *side, int64_t deadline,
                     struct td_error *err)
{
    if (!side->build)
        return true;
    while (td_count_arrivals(db, &gate->query, side->build, &side->arrived, err)) {
        if (is_complete(side) || g_get_monotonic_time() >= deadline)
            return true;
        g_usleep(POLL_US);
    }
    return false;
}

bool td_gate_has_runs(PGconn *db, const struct td_gate *gate, bool *has_runs, struct td_error *err)
{
    struct side baseline = baseline_of(gate), candidate = candidate_of(gate);
    bool ok = wait_for(db, gate, &candidate, 0, err) && wait_for(db, gate, &baseline, 0, err);
    *has_runs = is_complete(&candidate) && is_complete(&baseline);
    return ok;
}

/* A candidate's project is known only once its first upload has arrived. The caller frees it. */
static char *wait_for_project(PGconn *db, const struct td_gate_query *query, int64_t deadline,
                              struct td_error *err)
{
    while (g_get_monotonic_time() < deadline) {
        g_autofree char *project = td_project_of_build(db, query->project, query->candidate, err);
        if (!project || *project)
            return g_steal_pointer(&project);
        g_usleep(POLL_US);
    }
    return td_resolve_project(db, query->project, query->candidate, query->baseline, err);
}

static int64_t deadline_of(const struct td_gate *gate)
{
    return g_get_monotonic_time() + (int64_t)MIN(gate->wait_ms, INT32_MAX) * 1000;
}

static void warn_of_arrivals(struct td_gate_result *result, const struct side *side)
{
    if (side->arrived.rejected)
        td_result_warn(result,
                       "%" PRId64
                       " uploads of the %s were rejected; `tracedock status --build` says why",
                       side->arrived.rejected, td_side_name(side->role));
    if (!is_complete(side)) /* first, since it decides the verdict, and a notification quotes it */
        g_ptr_array_insert(
            result->warnings, 0,
            g_strdup_printf("only %" PRId64 " of the %s's %" PRId64 " runs have arrived",
                            side->arrived.runs, td_side_name(side->role), side->declared_runs));
}

static void warn_of_short_pools(struct td_gate_result *result, const struct td_gate_query *query)
{
    for (guint i = 0; query->baseline_branch && i < result->baselines->len; i++) {
        const struct td_baseline_choice *choice = result->baselines->pdata[i];
        guint builds = choice->builds->len;
        if (!choice->metric && builds > 0 && builds < query->baseline_builds)
            td_result_warn(result,
                           "the baseline of scenario \"%s\" on model \"%s\" has %u of the %" PRIu64
                           " builds asked for: no other earlier build has enough usable runs",
                           choice->scenario, choice->model, builds, query->baseline_builds);
    }
}

static bool knows_run_of(const struct td_measurements *measurements,
                         const struct td_gate_query *query, const char *build)
{
    for (guint i = 0; i < measurements->runs->len; i++) {
        const struct td_run *run = measurements->runs->pdata[i];
        if (g_str_equal(run->build, build) && td_label_matches(run->scenario, query->scenario) &&
            td_label_matches(run->model, query->model))
            return true;
    }
    return false;
}

/* Most often its name is misspelt. */
static void warn_of_unknown_build(struct td_gate_result *result,
                                  const struct td_measurements *measurements,
                                  const struct td_gate_query *query, enum td_role side)
{
    const char *build = side == TD_ROLE_BASELINE ? query->baseline : query->candidate;
    if (build && !knows_run_of(measurements, query, build))
        td_result_warn(result, "no run of the %s, build \"%s\", is known%s%s", td_side_name(side),
                       build, query->scenario ? " in this scenario" : "",
                       query->model ? " on this model" : "");
}

static struct td_gate_result *result_of(struct td_judgement *judgement,
                                        const struct td_gate_query *query)
{
    struct td_gate_result *result = td_result_new(judgement);
    td_warn_of_judgement(result, judgement);
    warn_of_unknown_build(result, judgement->measurements, query, TD_ROLE_BASELINE);
    warn_of_unknown_build(result, judgement->measurements, query, TD_ROLE_CANDIDATE);
    return result;
}

/* A gate that asks for more runs has not had its last word. */
static bool queue_if_red(PGconn *db, const struct td_verdict_record *record,
                         const struct td_gate_result *result, struct td_error *err)
{
    if (td_verdict_is_green(result->verdict) ||
        (result->verdict == TD_INCONCLUSIVE && result->more_runs > 0))
        return true;
    g_autoptr(cJSON) data = td_verdict_notification(record->project, record->candidate, result);
    return td_queue_notification(db, TD_VERDICT_FAILED, record->project, record->candidate, data,
                                 err);
}

static bool store_verdict(PGconn *db, const struct td_gate *gate, struct td_gate_result *result,
                          struct td_error *err)
{
    const cJSON *policy = gate->policy->json;
    g_autofree char *policy_text = policy ? cJSON_PrintUnformatted(policy) : NULL;
    g_autoptr(td_stored_result) stored = td_stored_result_new(result);
    struct td_verdict_record record = {.project = gate->query.project,
                                       .baseline = result->baseline.builds,
                                       .candidate = gate->query.candidate,
                                       .verdict = td_verdict_name(result->verdict),
                                       .policy_json = policy_text,
                                       .result_json = stored->json,
                                       .briefs = stored->briefs,
                                       .flame_graphs = stored->flame_graphs};
    bool ok = td_db_begin(db, err) && td_insert_verdict(db, &record, &result->verdict_id, err) &&
              queue_if_red(db, &record, result, err);
    if (td_db_end(db, ok, err))
        return true;
    result->verdict_id = 0;
    return false;
}

/* The verdict holds whatever fails here: a lock may time out, and a replica stores nothing. */
static void explain_and_store(PGconn *db, const struct td_gate *gate,
                              const struct td_judgement *judgement, struct td_gate_result *result)
{
    struct td_error err;
    if (!td_result_read_traces(db, result, &err))
        td_result_warn(result, "the runs are listed without their traces: %s", err.message);
    td_warn_of_stored_runs(db, judgement, result);
    if (!td_explain(db, judgement, gate->with_flame_graphs, result, &err))
        td_result_warn(result, "the explanation is incomplete: %s", err.message);
    if (!store_verdict(db, gate, result, &err))
        td_result_warn(result, "the verdict was not stored: %s", err.message);
}

static struct td_gate_result *run_on_database(PGconn *db, const struct td_gate *gate,
                                              int64_t deadline, struct td_error *err)
{
    struct side baseline = baseline_of(gate), candidate = candidate_of(gate);
    if (!wait_for(db, gate, &candidate, deadline, err) ||
        !wait_for(db, gate, &baseline, deadline, err))
        return NULL;
    g_autoptr(td_measurements) measurements =
        td_read_gate_runs(db, &gate->query, gate->policy, err);
    if (!measurements)
        return NULL;

    g_autoptr(td_judgement) judgement = td_judge(measurements, gate->policy);
    if (!is_complete(&candidate) || !is_complete(&baseline))
        judgement->verdict = td_graver_verdict(judgement->verdict, TD_DATA_MISSING);
    struct td_gate_result *result = result_of(judgement, &gate->query);
    result->project = td_result_text(result, gate->query.project);
    result->links_root = td_result_text(result, gate->public_url);
    warn_of_arrivals(result, &baseline);
    warn_of_arrivals(result, &candidate);
    warn_of_short_pools(result, &gate->query);
    explain_and_store(db, gate, judgement, result);
    return result;
}

static struct td_gate_result *wait_and_run(PGconn *db, const struct td_gate *gate, int64_t deadline,
                                           struct td_error *err)
{
    g_autofree char *project = wait_for_project(db, &gate->query, deadline, err);
    struct td_gate resolved = *gate;
    resolved.query.project = project;
    return project ? run_on_database(db, &resolved, deadline, err) : NULL;
}

struct td_gate_result *td_gate_run(const struct td_gate *gate, struct td_error *err)
{
    if (gate->table) {
        choose_sides(gate->table, &gate->query);
        g_autoptr(td_judgement) judgement = td_judge(gate->table, gate->policy);
        return result_of(judgement, &gate->query);
    }
    /* The first connection is not waited for, since the password may be wrong. */
    g_autoptr(PGconn) db = td_db_open(gate->database_url, err);
    if (!db)
        return NULL;
    int64_t deadline = deadline_of(gate);
    struct td_gate_result *result = wait_and_run(db, gate, deadline, err);
    bool is_lost = td_db_is_lost(db);
    while (!result && is_lost && g_get_monotonic_time() < deadline) {
        g_usleep(POLL_US);
        g_autoptr(PGconn) again = td_db_open(gate->database_url, err);
        result = again ? wait_and_run(again, gate, deadline, err) : NULL;
        is_lost = td_db_is_lost(again);
    }
    return result;
}

static bool has_baseline_run(const struct td_measurements *measurements)
{
    for (guint i = 0; i < measurements->runs->len; i++) {
        const struct td_run *run = measurements->runs->pdata[i];
        if (run->role == TD_ROLE_BASELINE)
            return true;
    }
    return false;
}

/* Given no run of the baseline, td_calibrate() would split the other builds in its place. */
static struct td_calibration *calibrate(struct td_measurements *measurements,
                                        const struct td_gate *gate, struct td_error *err)
{
    bool names_baseline = gate->query.baseline || gate->query.baseline_branch;
    if (names_baseline && !has_baseline_run(measurements)) {
        td_fail(err, TD_E_NOT_FOUND, "the baseline has no usable run");
        return NULL;
    }
    return td_calibrate(measurements, gate->policy, gate->runs, err);
}

struct td_calibration *td_gate_calibrate(const struct td_gate *gate, struct td_error *err)
{
    if (gate->table) {
        choose_sides(gate->table, &gate->query);
        return calibrate(gate->table, gate, err);
    }
    g_autoptr(PGconn) db = td_db_open(gate->database_url, err);
    struct td_gate_query query = gate->query;
    g_autofree char *project =
        db ? td_resolve_project(db, query.project, query.baseline, NULL, err) : NULL;
    query.project = project;
    g_autoptr(td_measurements) measurements =
        project ? td_read_gate_runs(db, &query, gate->policy, err) : NULL;
    return measurements ? calibrate(measurements, gate, err) : NULL;
}
