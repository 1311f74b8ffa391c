#include "gate/read/incomplete.h"

#include "store/extents.h"

#include <inttypes.h>

/* A split recording in fewer files than its peers' is whole if it lasts this share of theirs. */
static const double least_duration_share = 0.9;

struct survey {
    struct td_run **runs;
    const struct td_run_extent *extents;
    const GPtrArray *faults; /* as they were before this check */
};

static bool is_peer(const struct td_run *run, const struct td_run *other)
{
    return run->scenario == other->scenario && run->model == other->model;
}

/* Most traces first, and among equals the shortest. */
static int compare_extents(const void *left, const void *right)
{
    const struct td_run_extent *a = left, *b = right;
    if (a->traces != b->traces)
        return a->traces > b->traces ? -1 : 1;
    return (a->duration > b->duration) - (a->duration < b->duration);
}

/* What a whole run looks like: the most traces that two peers have, so that one run with a stray
 * file does not condemn all the others; or that a side's only run has. No traces without peers. */
static struct td_run_extent whole_extent(const struct survey *survey, const struct td_run *run)
{
    g_autoptr(GArray) peers = g_array_new(false, false, sizeof(struct td_run_extent));
    guint side_runs[TD_ROLE_CANDIDATE + 1] = {0};
    struct td_run_extent last[TD_ROLE_CANDIDATE + 1] = {0};
    for (guint i = 0; i < survey->faults->len; i++) {
        const struct td_run *other = survey->runs[i];
        if (!td_run_is_compared(other) || !is_peer(run, other) || survey->faults->pdata[i])
            continue;
        g_array_append_val(peers, survey->extents[i]);
        side_runs[other->role]++;
        last[other->role] = survey->extents[i];
    }
    g_array_sort(peers, compare_extents);
    struct td_run_extent whole = {0};
    if (peers->len > 1)
        whole = g_array_index(peers, struct td_run_extent, 1);
    for (size_t side = 0; side < G_N_ELEMENTS(last); side++)
        if (side_runs[side] == 1 && last[side].traces > whole.traces)
            whole = last[side];
    return whole;
}

static char *fault_of(const struct td_run_extent *own, const struct td_run_extent *whole)
{
    if (own->declares_parts || !whole->traces)
        return NULL;
    bool is_only_split_differently = own->recordings == whole->recordings &&
                                     own->duration >= least_duration_share * whole->duration;
    if (own->traces == whole->traces || is_only_split_differently)
        return NULL;
    bool has_fewer = own->traces < whole->traces;
    return g_strdup_printf("%s %" PRId64 " trace%s where its peers have %" PRId64
                           "; if that is right, say so with --parts",
                           has_fewer ? "it is incomplete: it has" : "it alone has", own->traces,
                           own->traces == 1 ? "" : "s", whole->traces);
}

static bool is_any_run(G_GNUC_UNUSED const struct td_run *run)
{
    return true;
}

bool td_find_incomplete_runs(PGconn *db, struct td_measurements *measurements, GPtrArray *faults,
                             struct td_error *err)
{
    g_autoptr(GArray) run_ids = td_measurements_run_ids(measurements, is_any_run);
    g_autoptr(GArray) extents = td_select_run_extents(db, run_ids, err);
    if (!extents)
        return false;
    g_autoptr(GPtrArray) earlier_faults = g_ptr_array_copy(faults, NULL, NULL);
    struct survey survey = {(struct td_run **)measurements->runs->pdata,
                            (const struct td_run_extent *)(void *)extents->data, earlier_faults};
    g_autofree bool *is_checked = g_new0(bool, faults->len);
    for (guint first = 0; first < faults->len; first++) {
        if (is_checked[first])
            continue;
        struct td_run_extent whole = whole_extent(&survey, survey.runs[first]);
        for (guint i = first; i < faults->len; i++) {
            if (!is_peer(survey.runs[first], survey.runs[i]))
                continue;
            is_checked[i] = true;
            g_autofree char *fault = fault_of(&survey.extents[i], &whole);
            if (fault && !faults->pdata[i])
                faults->pdata[i] = (void *)td_measurements_text(measurements, fault);
        }
    }
    return true;
}
