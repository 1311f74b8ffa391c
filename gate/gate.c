#include "gate/gate.h"

#include "gate/judge/calibrate.h"
#include "gate/store/explain.h"
#include "store/version.h"
#include "store/outcome.h"

#include <inttypes.h>

enum {
    POLL_US = 500 * 1000,
};

static bool passes(const char *label, const char *wanted)
{
    return !wanted || g_str_equal(label, wanted);
}

static void choose_sides(struct td_measurements *table, const struct td_gate_query *query)
{
    for (guint i = 0; i < table->runs->len; i++) {
        struct td_run *run = table->runs->pdata[i];
        if (!passes(run->scenario, query->scenario) || !passes(run->model, query->model))
            run->role = TD_ROLE_UNUSED;
        else if (g_strcmp0(run->build, query->baseline) == 0)
            run->role = TD_ROLE_BASELINE;
        else if (g_strcmp0(run->build, query->candidate) == 0)
            run->role = TD_ROLE_CANDIDATE;
    }
}

static PGconn *connect_to(const char *url, struct td_error *err)
{
    g_autoptr(PGconn) db = td_db_connect(url, err);
    return db && td_check_schema(db, err) ? g_steal_pointer(&db) : NULL;
}

struct side {
    const char *name, *build;
    int64_t declared;
    struct td_arrivals arrived;
};

/* A rejected upload will never become a run, so it is not waited for. */
static bool is_complete(const struct side *side)
{
    return side->arrived.runs + side->arrived.rejected >= side->declared;
}

static bool wait_for(PGconn *db, const struct td_gate *gate, struct side *side, int64_t deadline,
                     struct td_error *err)
{
    while (side->build && td_gate_arrivals(db, &gate->query, side->build, &side->arrived, err)) {
        if (is_complete(side) || g_get_monotonic_time() >= deadline)
            return true;
        g_usleep(POLL_US);
    }
    return !side->build;
}

static void note_arrivals(cJSON *result, const struct side *side)
{
    if (side->arrived.rejected)
        td_result_warn(result,
                       "%" PRId64
                       " uploads of the %s were rejected; `tracedock status --build` says why",
                       side->arrived.rejected, side->name);
    if (side->build && !is_complete(side))
        td_result_warn(result, "only %" PRId64 " of the %s's %" PRId64 " runs have arrived",
                       side->arrived.runs, side->name, side->declared);
}

static struct td_measurements *read_snapshot(PGconn *db, const struct td_gate *gate,
                                             cJSON *left_out, struct td_error *err)
{
    g_autoptr(td_measurements) measurements =
        td_db_begin_reading(db, err) ? td_gate_read(db, &gate->query, gate->policy, left_out, err)
                                     : NULL;
    return measurements && td_db_commit(db, err) ? g_steal_pointer(&measurements) : NULL;
}

static cJSON *run_on_database(PGconn *db, const struct td_gate *gate, GPtrArray *flame_graphs,
                              struct td_error *err)
{
    struct side baseline = {"baseline", gate->query.baseline, (int64_t)gate->baseline_runs, {0}};
    struct side candidate = {"candidate", gate->query.candidate, (int64_t)gate->runs, {0}};
    int64_t deadline = g_get_monotonic_time() + (int64_t)MIN(gate->wait_ms, INT32_MAX) * 1000;
    if (!wait_for(db, gate, &candidate, deadline, err) ||
        !wait_for(db, gate, &baseline, deadline, err))
        return NULL;
    g_autoptr(cJSON) left_out = cJSON_CreateArray();
    g_autoptr(td_measurements) measurements = read_snapshot(db, gate, left_out, err);
    if (!measurements)
        return NULL;

    g_autoptr(td_judgement) judgement = td_judge(measurements, gate->policy);
    if (!is_complete(&candidate) || (baseline.build && !is_complete(&baseline)))
        judgement->verdict = MAX(judgement->verdict, TD_DATA_MISSING);
    g_autoptr(cJSON) result = td_judgement_json(judgement);
    cJSON_ReplaceItemInObject(result, "left_out", g_steal_pointer(&left_out));
    note_arrivals(result, &baseline);
    note_arrivals(result, &candidate);
    if (!td_gate_check_decoders(db, measurements, result, err) ||
        !td_gate_explain(db, judgement, cJSON_GetObjectItem(result, "explanations"), flame_graphs,
                         err))
        return NULL;
    /* A gate may run on a replica, and its verdict still holds. */
    if (!td_gate_store(db, gate->query.candidate, gate->policy, result, err))
        td_result_warn(result, "the verdict was not stored: %s", err->message);
    return g_steal_pointer(&result);
}

cJSON *td_gate_run(const struct td_gate *gate, GPtrArray *flame_graphs, struct td_error *err)
{
    if (gate->table) {
        choose_sides(gate->table, &gate->query);
        g_autoptr(td_judgement) judgement = td_judge(gate->table, gate->policy);
        return td_judgement_json(judgement);
    }
    g_autoptr(PGconn) db = connect_to(gate->database_url, err);
    return db ? run_on_database(db, gate, flame_graphs, err) : NULL;
}

/* Given no run of the baseline, td_calibrate() would split the other builds in its place. */
static cJSON *calibrate(struct td_measurements *measurements, const struct td_gate *gate,
                        struct td_error *err)
{
    bool found = !gate->query.baseline && !gate->query.baseline_branch;
    for (guint i = 0; i < measurements->runs->len; i++)
        found |= ((struct td_run *)measurements->runs->pdata[i])->role == TD_ROLE_BASELINE;
    if (found)
        return td_calibrate(measurements, gate->policy, gate->runs, err);
    td_fail(err, TD_E_NOT_FOUND, "the baseline has no usable run");
    return NULL;
}

cJSON *td_gate_calibrate(const struct td_gate *gate, struct td_error *err)
{
    if (gate->table) {
        choose_sides(gate->table, &gate->query);
        return calibrate(gate->table, gate, err);
    }
    g_autoptr(PGconn) db = connect_to(gate->database_url, err);
    g_autoptr(cJSON) left_out = cJSON_CreateArray();
    g_autoptr(td_measurements) measurements = db ? read_snapshot(db, gate, left_out, err) : NULL;
    return measurements ? calibrate(measurements, gate, err) : NULL;
}
