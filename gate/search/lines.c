/* An edit moves the lines below it, so a number means another line in the next build. The sides are
 * lined up like two versions of a text: in order, and so that their costs agree best. */
#include "gate/search/lines.h"

#include "base/heap.h"

#include <math.h>

#define KEPT_PLACE 1.2 /* favours lines whose distance from the first is the same on both sides */

static int in_source_order(const void *a, const void *b)
{
    const struct td_line_cost *const *first = a, *const *second = b;
    return TD_COMPARE((*first)->line, (*second)->line);
}

static GPtrArray *lines_of(const GArray *lines, enum td_stored_role side)
{
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < lines->len; i++)
        if (g_array_index(lines, struct td_line_cost, i).role == side)
            g_ptr_array_add(chosen, &g_array_index(lines, struct td_line_cost, i));
    g_ptr_array_sort(chosen, in_source_order);
    return chosen;
}

static const struct td_line_cost *line_at(const GPtrArray *lines, guint index)
{
    return lines->pdata[index];
}

static double agreement(const GPtrArray *before, guint i, const GPtrArray *after, guint j)
{
    const struct td_line_cost *old = line_at(before, i), *new = line_at(after, j);
    bool has_kept_place =
        old->line - line_at(before, 0)->line == new->line - line_at(after, 0)->line;
    return fmin(old->cost, new->cost) * (has_kept_place || old->line == new->line ? KEPT_PLACE : 1);
}

const struct td_line_cost *td_line_that_grew_most(const GArray *lines)
{
    g_autoptr(GPtrArray) before = lines_of(lines, TD_STORED_BASELINE);
    g_autoptr(GPtrArray) after = lines_of(lines, TD_STORED_CANDIDATE);
    /* best[i * width + j] is the most that the lines from i and from j on can agree. */
    size_t width = after->len + 1;
    g_autofree double *best = g_new0(double, (before->len + 1) * width);
    for (guint i = before->len; i-- > 0;)
        for (guint j = after->len; j-- > 0;)
            best[i * width + j] =
                fmax(agreement(before, i, after, j) + best[(i + 1) * width + j + 1],
                     fmax(best[(i + 1) * width + j], best[i * width + j + 1]));

    const struct td_line_cost *found = NULL;
    double most = -INFINITY;
    for (guint i = 0, j = 0; j < after->len; j++) {
        while (i < before->len && best[(i + 1) * width + j] >= best[i * width + j])
            i++;
        bool is_paired = i < before->len && best[i * width + j + 1] < best[i * width + j];
        double gain = line_at(after, j)->cost - (is_paired ? line_at(before, i++)->cost : 0);
        if (gain > most) {
            most = gain;
            found = line_at(after, j);
        }
    }
    return found;
}
