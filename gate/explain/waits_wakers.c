/* Waits are compared by the process that ended them, since work moves between the threads of a
 * pool. A thread, a slice or an origin is named only if it has half of that growth by itself. */
#include "gate/explain/waits_wakers.h"

#include "base/heap.h"
#include "gate/search/growth.h"

#include <math.h>

#define LEAST_SHARE 0.1 /* of the whole's growth */

enum {
    MOST_NAMED = 3,
};

/* What two rows must have in common to be summed. */
enum key {
    PROCESS = 1 << 0,
    THREAD = 1 << 1,
    SLICE = 1 << 2,
    ORIGIN_PROCESS = 1 << 3,
    ORIGIN_THREAD = 1 << 4,
    ORIGIN_SLICE = 1 << 5,
};

struct search {
    const struct td_wait_runs *runs;
    const GArray *rows;
    const double *scales;
};

static const struct td_run_wait *row_at(const struct search *search, guint index)
{
    return &g_array_index(search->rows, struct td_run_wait, index);
}

/* Whether a trace marks interrupts can differ between runs, which is no other waker. */
static bool is_same_kind(enum td_waker_kind a, enum td_waker_kind b)
{
    return (a == TD_WAKER_THREAD_OR_INTERRUPT ? TD_WAKER_THREAD : a) ==
           (b == TD_WAKER_THREAD_OR_INTERRUPT ? TD_WAKER_THREAD : b);
}

static bool names_agree(const struct td_waker_names *a, const struct td_waker_names *b,
                        unsigned keys)
{
    return (!(keys & PROCESS) ||
            (is_same_kind(a->kind, b->kind) && !g_strcmp0(a->process, b->process))) &&
           (!(keys & THREAD) || !g_strcmp0(a->thread, b->thread)) &&
           (!(keys & SLICE) || !g_strcmp0(a->slice, b->slice));
}

static bool rows_agree(const struct td_run_wait *a, const struct td_run_wait *b, unsigned keys)
{
    return names_agree(&a->waker, &b->waker, keys) &&
           names_agree(&a->origin, &b->origin, keys / ORIGIN_PROCESS);
}

static bool is_first_of_its_kind(const struct search *search, guint index, unsigned keys)
{
    guint first = 0;
    while (!rows_agree(row_at(search, first), row_at(search, index), keys))
        first++;
    return first == index;
}

/* The time of the rows that are like `like`. */
static struct td_shift time_of(const struct search *search, const struct td_run_wait *like,
                               unsigned keys)
{
    g_autofree double *values = td_run_values(search->runs);
    for (guint run = 0; run < search->runs->splits->len; run++)
        values[run] = 0 * search->scales[run];
    for (guint i = 0; i < search->rows->len; i++) {
        const struct td_run_wait *row = row_at(search, i);
        if (rows_agree(row, like, keys))
            values[row->run] += row->dur * search->scales[row->run];
    }
    return td_shift_of(search->runs, values, MOST_NAMED);
}

/* Only the longest waits have rows. The rest of the baseline's could have been for anything, so a
 * wait is known to have grown only by what exceeds the fall in that rest. */
static double fall_in_unlisted(const struct search *search)
{
    g_autofree double *values = td_run_values(search->runs);
    for (guint run = 0; run < search->runs->splits->len; run++) {
        const double *parts = td_split_of(search->runs, run)->parts;
        values[run] = search->scales[run] * (parts[TD_PART_SLEEPING] + parts[TD_PART_BLOCKED] +
                                             parts[TD_PART_NOT_RECORDED]);
    }
    for (guint i = 0; i < search->rows->len; i++) {
        const struct td_run_wait *row = row_at(search, i);
        values[row->run] -= row->dur * search->scales[row->run];
    }
    return fmax(-td_shift_of(search->runs, values, 1).change, 0);
}

/* Among the rows that agree with `like` in `keys`, one of those that grew most by `more` too; NULL
 * unless they grew by `least`. */
static const struct td_run_wait *narrow(const struct search *search, const struct td_run_wait *like,
                                        unsigned keys, unsigned more, double least)
{
    const struct td_run_wait *best = NULL;
    for (guint i = 0; i < search->rows->len; i++) {
        const struct td_run_wait *row = row_at(search, i);
        if (!rows_agree(row, like, keys) || !is_first_of_its_kind(search, i, keys | more))
            continue;
        struct td_shift time = time_of(search, row, keys | more);
        if (time.stands_out && time.change > least) {
            best = row;
            least = time.change;
        }
    }
    return best;
}

static struct td_waited_for name_wait(const struct search *search, const struct td_run_wait *like,
                                      struct td_shift time)
{
    /* An origin's thread and slice mean nothing without its process. */
    static const struct {
        unsigned key, needs;
    } steps[] = {{THREAD, PROCESS},
                 {SLICE, PROCESS},
                 {ORIGIN_PROCESS, PROCESS},
                 {ORIGIN_THREAD, ORIGIN_PROCESS},
                 {ORIGIN_SLICE, ORIGIN_PROCESS}};
    unsigned keys = PROCESS;
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        const struct td_run_wait *narrower =
            keys & steps[i].needs ? narrow(search, like, keys, steps[i].key, time.change / 2)
                                  : NULL;
        if (narrower) {
            like = narrower;
            keys |= steps[i].key;
        }
    }
    struct td_waited_for found = {.waker = like->waker, .time = time};
    found.waker.thread = keys & THREAD ? like->waker.thread : NULL;
    found.waker.slice = keys & SLICE ? like->waker.slice : NULL;
    if (keys & ORIGIN_PROCESS)
        found.origin = (struct td_waker_names){like->origin.kind, like->origin.process,
                                               keys & ORIGIN_THREAD ? like->origin.thread : NULL,
                                               keys & ORIGIN_SLICE ? like->origin.slice : NULL};
    return found;
}

static bool is_of_side(const struct search *search, guint index, enum td_stored_role side)
{
    return td_run_at(search->runs->weighted, row_at(search, index)->run)->role == side;
}

/* Whether the row's process goes by one of its threads, and the other side has no such name. */
static bool has_lone_stand_in(const struct search *search, guint index, enum td_stored_role side)
{
    const char *process = row_at(search, index)->waker.process;
    if (!is_of_side(search, index, side) || !process || !g_str_has_prefix(process, "[process of "))
        return false;
    for (guint i = 0; i < search->rows->len; i++)
        if (!is_of_side(search, i, side) && !g_strcmp0(row_at(search, i)->waker.process, process))
            return false;
    return true;
}

static void rename_process(GArray *rows, const char *from, const char *to)
{
    for (guint i = 0; i < rows->len; i++) {
        struct td_waker_names *waker = &g_array_index(rows, struct td_run_wait, i).waker;
        if (!g_strcmp0(waker->process, from))
            waker->process = to;
    }
}

/* A process without a name goes by a busy thread, so the regression itself can rename it, and all
 * waits for it would seem new. It is known again by a thread and slice that both sides waited for.
 */
static void follow_stand_ins(const struct search *search, GArray *rows)
{
    for (guint old = 0; old < rows->len; old++) {
        if (!has_lone_stand_in(search, old, TD_STORED_BASELINE))
            continue;
        guint new = 0;
        while (new < rows->len &&
               !(rows_agree(row_at(search, old), row_at(search, new), THREAD | SLICE) &&
                 has_lone_stand_in(search, new, TD_STORED_CANDIDATE)))
            new ++;
        if (new < rows->len)
            rename_process(rows, row_at(search, old)->waker.process,
                           row_at(search, new)->waker.process);
    }
}

static int by_growth(const void *a, const void *b)
{
    const struct td_waited_for *first = a, *second = b;
    return TD_COMPARE(second->time.change, first->time.change);
}

void td_find_waited_for(struct td_waits *waits, const struct td_wait_runs *runs, GArray *rows,
                        const double *scales)
{
    struct search search = {runs, rows, scales};
    follow_stand_ins(&search, rows);
    double least = LEAST_SHARE * fabs(waits->whole.change) + fall_in_unlisted(&search);
    for (guint i = 0; i < rows->len; i++) {
        const struct td_run_wait *row = row_at(&search, i);
        if (row->waker.kind == TD_WAKER_NONE || !is_first_of_its_kind(&search, i, PROCESS))
            continue;
        struct td_shift time = time_of(&search, row, PROCESS);
        if (time.stands_out && time.change > least) {
            struct td_waited_for found = name_wait(&search, row, time);
            g_array_append_val(waits->waited_for, found);
        }
    }
    g_array_sort(waits->waited_for, by_growth);
    g_array_set_size(waits->waited_for, MIN(waits->waited_for->len, MOST_NAMED));
}
