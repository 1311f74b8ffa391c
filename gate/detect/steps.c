/* Each place is tested with windows of several widths on its two sides. The most significant place
 * becomes a step, no window crosses it from then on, and its neighbours are tested again.
 * Excursions are marked before that, and what wandering noise explains is dropped afterwards.
 * Sharp steps go first and need no window, since other steps or an outlier can spoil them all. */
#include "gate/detect/steps.h"

#include "base/heap.h"
#include "gate/detect/excursions.h"
#include "gate/detect/wander.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.01 /* of a whole series */
#define TESTS_PER_PLACE 4     /* the 16 pairs of windows overlap, and count as this many */
#define OUTLIER_SPREADS 3
#define CLEAR_ERRORS 5    /* about 4 true standard errors, as clipped values vary less */
#define WANDER_ERRORS 4.5 /* set on synthetic noise: see docs/detect.md */

enum {
    SHORTEST_LEVEL = 5, /* between two steps, but for sharp ones and excursions */
    SHORTEST_SHARP_LEVEL = 3,
    SHORTEST_END_LEVEL = 3, /* at an end of the series, where it may go on */
    SHORTEST_RETURN = 2,    /* at the end, to the level before an excursion */
    WIDEST = TD_LARGEST_SAMPLE,
    WANDER_REACH = 150, /* the points on each side of a step that say how the noise wanders */
};

static const size_t widths[] = {WIDEST / 8, WIDEST / 4, WIDEST / 2, WIDEST};

struct place {
    double chance;
    size_t left, right;    /* the widths that gave it */
    GSequenceIter *queued; /* if it is significant */
    double sharp_gap;      /* 0 unless the series has a sharp step here */
    bool is_step;
    bool bounds_excursion;
};

struct search {
    struct td_group series;
    double significance;  /* the chance that a place must be under */
    struct place *places; /* place i is just before point i */
    GSequence *queue;     /* of places, the most significant first */
};

static struct td_group before(const struct search *search, size_t at, size_t width)
{
    return (struct td_group){search->series.values + at - width, width};
}

static struct td_group after(const struct search *search, size_t at, size_t width)
{
    return (struct td_group){search->series.values + at, width};
}

static size_t room_before(const struct search *search, size_t at)
{
    size_t room = 1;
    while (room < WIDEST && room < at && !search->places[at - room].is_step)
        room++;
    return room;
}

static size_t room_after(const struct search *search, size_t at)
{
    size_t room = 1;
    while (room < WIDEST && at + room < search->series.count && !search->places[at + room].is_step)
        room++;
    return room;
}

/* Between a step at `at` and the step or the end of the series at `other`. */
static size_t shortest_level(const struct search *search, size_t at, size_t other)
{
    if (other == 0 || other == search->series.count)
        return SHORTEST_END_LEVEL;
    bool is_beside_sharp = search->places[at].sharp_gap > 0 || search->places[other].sharp_gap > 0;
    return is_beside_sharp ? SHORTEST_SHARP_LEVEL : SHORTEST_LEVEL;
}

static bool has_room(const struct search *search, size_t at)
{
    size_t left = room_before(search, at), right = room_after(search, at);
    return !search->places[at].is_step && left >= shortest_level(search, at, at - left) &&
           right >= shortest_level(search, at, at + right);
}

static void copy_without_outliers(struct td_group side, double *out)
{
    double level = td_median_of(side), reach = OUTLIER_SPREADS * td_spread_of(side);
    for (size_t i = 0; i < side.count; i++)
        out[i] = CLAMP(side.values[i], level - reach, level + reach);
}

/* Both sides of any place on a slope differ too. At a step, two levels fit better than a line. */
static bool is_abrupt(struct td_group left, struct td_group right)
{
    double values[2 * WIDEST], line[2 * WIDEST], step[2 * WIDEST];
    size_t count = left.count + right.count;
    copy_without_outliers(left, values);
    copy_without_outliers(right, values + left.count);
    for (size_t i = 0; i < count; i++) {
        line[i] = (double)i;
        step[i] = i >= left.count;
    }
    return fabs(td_correlation_of((struct td_group){values, count},
                                  (struct td_group){step, count})) >
           fabs(
               td_correlation_of((struct td_group){values, count}, (struct td_group){line, count}));
}

/* Clips a tenth at each end, and returns the mean. `residuals` are the distances from it. */
static double winsorize(struct td_group side, double *residuals)
{
    double sorted[WIDEST];
    memcpy(sorted, side.values, side.count * sizeof *sorted);
    td_sort_values(sorted, side.count);
    double low = sorted[side.count / 10], high = sorted[side.count - 1 - side.count / 10];
    for (size_t i = 0; i < side.count; i++)
        residuals[i] = CLAMP(side.values[i], low, high);
    double mean = td_mean_of((struct td_group){residuals, side.count});
    for (size_t i = 0; i < side.count; i++)
        residuals[i] -= mean;
    return mean;
}

/* Ranks also react to a tiny shift within each of two peaks, and to noise that wanders. So the
 * levels must be apart too, by errors that allow for each point resembling the one before. */
static bool is_clear(struct td_group left, struct td_group right)
{
    double residuals[2 * WIDEST];
    size_t count = left.count + right.count;
    double gap = fabs(winsorize(left, residuals) - winsorize(right, residuals + left.count));
    /* The variance of the mean of an AR(1) process is larger by (1 + r) / (1 - r). */
    double autocorrelation = fmax(0, td_autocorrelation_of((struct td_group){residuals, count}));
    double variance = td_variance_of((struct td_group){residuals, count}) * (1 + autocorrelation) /
                      (1 - autocorrelation);
    return gap > CLEAR_ERRORS * sqrt(variance * (1 / (double)left.count + 1 / (double)right.count));
}

static void try_windows(struct search *search, size_t at, size_t left, size_t right,
                        double (*test)(struct td_group, struct td_group))
{
    struct td_group earlier = before(search, at, left), later = after(search, at, right);
    double chance = test(earlier, later);
    struct place *place = &search->places[at];
    if (chance < place->chance && is_abrupt(earlier, later) && is_clear(earlier, later)) {
        place->chance = chance;
        place->left = left;
        place->right = right;
    }
}

static int compare_places(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    const struct place *first = a, *second = b;
    if (first->sharp_gap != second->sharp_gap)
        return first->sharp_gap > second->sharp_gap ? -1 : 1;
    if (first->chance != second->chance)
        return first->chance < second->chance ? -1 : 1;
    return TD_COMPARE(first, second);
}

static void test_place(struct search *search, size_t at)
{
    struct place *place = &search->places[at];
    g_clear_pointer(&place->queued, g_sequence_remove);
    place->chance = search->significance;
    if (!has_room(search, at))
        return;
    place->left = place->right = widths[0]; /* for a sharp step that no window shows */
    size_t left = room_before(search, at), right = room_after(search, at);
    for (size_t i = 0; i < G_N_ELEMENTS(widths); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(widths); j++)
            try_windows(search, at, MIN(left, widths[i]), MIN(right, widths[j]), td_rank_chance);
    try_windows(search, at, left, right, td_gap_chance);
    if (place->sharp_gap > 0 || place->chance < search->significance)
        place->queued = g_sequence_insert_sorted(search->queue, place, compare_places, NULL);
}

/* Ranks hardly tell a step from the place next to it. This is the place within its windows where
 * the points are nearest to their side's level. */
static size_t locate(const struct search *search, size_t at)
{
    const struct place *place = &search->places[at];
    if (place->sharp_gap > 0)
        return at;
    double old = td_median_of(before(search, at, place->left));
    double new = td_median_of(after(search, at, place->right));
    double cost = 0, least = INFINITY;
    size_t best = at;
    for (size_t i = at - place->left + 1; i < at + place->right; i++) {
        double value = search->series.values[i - 1];
        cost += fabs(value - old) - fabs(value - new);
        if (cost < least && has_room(search, i)) {
            least = cost;
            best = i;
        }
    }
    return best;
}

static void test_places(struct search *search, size_t from, size_t to)
{
    for (size_t at = from; at < MIN(to, search->series.count); at++)
        test_place(search, at);
}

static void mark_excursions(struct search *search)
{
    for (size_t at = 1; at < search->series.count; at++) {
        size_t length = td_excursion_at(search->series, at);
        if (!length)
            continue;
        struct place edge = {
            .left = WIDEST / 4, .right = length, .is_step = true, .bounds_excursion = true};
        search->places[at] = edge;
        edge.right = edge.left;
        if (at + length + SHORTEST_RETURN <= search->series.count)
            search->places[at + length] = edge;
        at += length - 1;
    }
}

/* The noise around a step: each point's distance from the mean of its level, outliers clipped. */
struct noise {
    double autocorrelation;
    double deviation; /* of the step's own two levels, since others may be noisier */
};

static struct noise noise_around(const struct search *search, size_t at)
{
    double residuals[2 * WANDER_REACH], squares = 0;
    size_t from = at - MIN(at, WANDER_REACH), to = MIN(at + WANDER_REACH, search->series.count);
    size_t own_points = 0;
    for (size_t start = from, end = from + 1; end <= to; end++) {
        if (end < to && !search->places[end].is_step)
            continue;
        double *values = residuals + start - from;
        struct td_group level = {values, end - start};
        copy_without_outliers(after(search, start, level.count), values);
        double mean = td_mean_of(level);
        for (size_t i = 0; i < level.count; i++)
            values[i] -= mean;
        if (start == at || end == at) {
            squares += td_squares_of(level);
            own_points += level.count;
        }
        start = end;
    }
    return (struct noise){td_wander_of((struct td_group){residuals, to - from}),
                          sqrt(squares / (double)(own_points - 2))};
}

/* A step's own windows tell little of how the noise wanders, and were picked for looking calm. */
static bool is_wandering(const struct search *search, size_t at)
{
    struct noise noise = noise_around(search, at);
    if (noise.autocorrelation == 0 || td_is_leap(search->series, at))
        return false;
    double unused[WIDEST];
    for (size_t i = 0; i < G_N_ELEMENTS(widths); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(widths); j++) {
            size_t left = MIN(room_before(search, at), widths[i]);
            size_t right = MIN(room_after(search, at), widths[j]);
            double gap = fabs(winsorize(before(search, at, left), unused) -
                              winsorize(after(search, at, right), unused));
            double error = noise.deviation * td_wander_error(noise.autocorrelation, left, right);
            if (gap > WANDER_ERRORS * error)
                return false;
        }
    }
    return true;
}

/* The points next to it show it, whatever the windows do. */
static bool is_sure(const struct place *place)
{
    return place->bounds_excursion || place->sharp_gap > 0;
}

/* False steps hide some of the wandering, so dropping one can expose another. */
static void drop_wandering(struct search *search)
{
    for (bool dropped = true; dropped;) {
        dropped = false;
        for (size_t at = 1; at < search->series.count; at++) {
            struct place *place = &search->places[at];
            if (place->is_step && !is_sure(place) && is_wandering(search, at)) {
                place->is_step = false;
                dropped = true;
            }
        }
    }
}

static struct td_step measure_within(const struct search *search, size_t at, size_t left,
                                     size_t right)
{
    return (struct td_step){at,
                            td_median_of(before(search, at, MIN(room_before(search, at), left))),
                            td_median_of(after(search, at, MIN(room_after(search, at), right)))};
}

/* A window can reach past a step that was missed, and must not turn a sure rise into a fall. */
static struct td_step measure(const struct search *search, size_t at)
{
    const struct place *place = &search->places[at];
    struct td_step wide = measure_within(search, at, place->left, place->right);
    struct td_step near = measure_within(search, at, SHORTEST_SHARP_LEVEL, SHORTEST_SHARP_LEVEL);
    bool agree = (wide.after - wide.before) * (near.after - near.before) > 0;
    return agree || !is_sure(place) ? wide : near;
}

GArray *td_find_steps(struct td_group series)
{
    g_autofree struct place *places = g_new0(struct place, series.count);
    g_autoptr(GSequence) queue = g_sequence_new(NULL);
    struct search search = {series, FALSE_ALARM_RATE / TESTS_PER_PLACE / (double)series.count,
                            places, queue};
    for (size_t at = 1; at < series.count; at++)
        places[at].sharp_gap = td_sharp_step_at(series, at);
    mark_excursions(&search);
    test_places(&search, 1, series.count);
    while (!g_sequence_is_empty(queue)) {
        const struct place *best = g_sequence_get(g_sequence_get_begin_iter(queue));
        size_t at = locate(&search, (size_t)(best - places));
        places[at].left = best->left;
        places[at].right = best->right;
        places[at].is_step = true;
        test_places(&search, at > WIDEST ? at - WIDEST : 1, at + WIDEST);
    }
    drop_wandering(&search);
    GArray *steps = g_array_new(false, false, sizeof(struct td_step));
    for (size_t at = 1; at < series.count; at++) {
        if (places[at].is_step) {
            struct td_step step = measure(&search, at);
            g_array_append_val(steps, step);
        }
    }
    return steps;
}
