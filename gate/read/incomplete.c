#include "gate/read/incomplete.h"

#include "base/heap.h"

#include <inttypes.h>

/* A split recording in fewer files than its peers' is whole if it lasts this share of theirs. */
static const double least_duration_share = 0.9;

/* Most traces first, and among equals the shortest. */
static int compare_extents(const void *left, const void *right)
{
    const struct td_run_extent *a = left, *b = right;
    if (a->traces != b->traces)
        return a->traces > b->traces ? -1 : 1;
    return TD_COMPARE(a->duration, b->duration);
}

struct td_run_extent td_whole_extent(const GPtrArray *builds, guint sides)
{
    g_autoptr(GArray) peers = g_array_new(false, false, sizeof(struct td_run_extent));
    struct td_run_extent lone = {0};
    for (guint i = 0; i < builds->len; i++) {
        const GArray *runs = builds->pdata[i];
        guint start = peers->len;
        for (guint k = 0; k < runs->len; k++)
            if (!g_array_index(runs, struct td_stored_run, k).fault)
                g_array_append_val(peers, g_array_index(runs, struct td_stored_run, k).extent);
        if (i < sides && peers->len == start + 1 &&
            g_array_index(peers, struct td_run_extent, start).traces > lone.traces)
            lone = g_array_index(peers, struct td_run_extent, start);
    }
    g_array_sort(peers, compare_extents);
    if (peers->len < 2 || lone.traces > g_array_index(peers, struct td_run_extent, 1).traces)
        return lone;
    return g_array_index(peers, struct td_run_extent, 1);
}

char *td_extent_fault(const struct td_run_extent *own, const struct td_run_extent *whole)
{
    bool has_only_results = own->traces == 0;
    if (own->declares_parts || has_only_results || !whole->traces)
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
