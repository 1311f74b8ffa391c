#include "gate/warn/checks.h"
#include "gate/warn/warn.h"
#include "store/runs.h"
#include "store/version.h"

#include <inttypes.h>

static void warn_of_estimates(const struct td_measurements *measurements,
                              struct td_gate_result *result)
{
    guint count = 0;
    const char *example = NULL;
    for (guint i = 0; i < measurements->series->len; i++) {
        const struct td_series *series = measurements->series->pdata[i];
        if (series->is_estimate && count++ == 0)
            example = series->name;
    }
    if (count > 0)
        td_result_warn(result,
                       "perf counted %s%s for only a part of the time, so the values are estimates",
                       example, count > 1 ? " and other events" : "");
}

static bool warn_of_mixed_decoders(PGconn *db, const struct td_judgement *judgement,
                                   struct td_gate_result *result, struct td_error *err)
{
    g_autoptr(GArray) run_ids =
        td_measurements_run_ids(judgement->measurements, td_run_is_compared);
    g_autoptr(GArray) versions = td_select_decoder_versions(db, run_ids, err);
    if (!versions)
        return false;
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < versions->len; i++)
        g_string_append_printf(list, "%s%" PRId64, i > 0 ? ", " : "",
                               g_array_index(versions, int64_t, i));
    if (versions->len > 1)
        td_result_warn(result,
                       "different decoder versions (%s) loaded these runs, which can itself change "
                       "a metric; see `tracedock reload --outdated`",
                       list->str);
    return true;
}

static bool warn_of_disputed_models(PGconn *db, const struct td_judgement *judgement,
                                    struct td_gate_result *result, struct td_error *err)
{
    g_autoptr(GArray) run_ids =
        td_measurements_run_ids(judgement->measurements, td_run_is_compared);
    int64_t runs = 0;
    if (!td_count_disputed_runs(db, run_ids, &runs, err))
        return false;
    if (runs > 0)
        td_result_warn(result,
                       "files of %" PRId64 " runs were sent again under another model, and count "
                       "under the first; see `tracedock relabel`",
                       runs);
    return true;
}

static bool is_candidate(const struct td_run *run)
{
    return run->role == TD_ROLE_CANDIDATE;
}

/* A switch can be lost with no notice, and the time around it is then in no metric. */
static bool warn_of_uncounted_time(PGconn *db, const struct td_judgement *judgement,
                                   struct td_gate_result *result, struct td_error *err)
{
    g_autoptr(GArray) run_ids = td_measurements_run_ids(judgement->measurements, is_candidate);
    int64_t ns = 0;
    if (!td_select_uncounted_time(db, run_ids, &ns, err))
        return false;
    if (ns > 0)
        td_result_warn(result,
                       "the candidate's traces lack some switches, so up to %.3f ms of CPU time a "
                       "run is in no metric",
                       (double)ns / 1e6);
    return true;
}

void td_warn_of_stored_runs(PGconn *db, const struct td_judgement *judgement,
                            struct td_gate_result *result)
{
    static const struct {
        td_stored_check *run;
        const char *failure;
    } checks[] = {
        {warn_of_mixed_decoders, "the runs' decoder versions were not checked"},
        {warn_of_disputed_models, "the runs' models were not checked"},
        {warn_of_uncounted_time, "the runs were not checked for lost switches"},
        {td_warn_of_expired_metrics, "the runs were not checked for expired metrics"},
        {td_warn_of_gaps, "the profiles were not checked for missing names"},
    };
    warn_of_estimates(judgement->measurements, result);
    struct td_error err;
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++)
        if (!checks[i].run(db, judgement, result, &err))
            td_result_warn(result, "%s: %s", checks[i].failure, err.message);
}
