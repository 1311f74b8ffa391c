/* The counts of `perf stat`, in whichever form they were written, and their sums.
 *
 * It owns its text. One thread at a time. */
#ifndef TD_RESULT_COUNTS_H
#define TD_RESULT_COUNTS_H

#include "codec/formats/results/results.h"

#define TD_NOT_COUNTED "not counted"
#define TD_NOT_SUPPORTED "not supported"

/* One event in one interval and place. Text that is not given is "". */
struct td_count {
    const char *event, *cgroup, *unit;
    const char *interval; /* its time as written; "" for a total */
    const char *place;    /* a CPU, core, socket or thread */
    const char *absence;  /* NULL, or why there is no value */
    double value;         /* extrapolated by perf to all of the time */
    double running;       /* ns for which it was counted */
    double share;         /* that, of the time for which it was enabled */
};

struct td_counts {
    struct td_results *out;
    GArray *pending; /* of struct td_count */
    guint runs;      /* finished so far */
    bool is_one_run; /* the pending counts are known to be from one `perf stat` */
};

struct td_counts td_counts_make(struct td_results *out);
void td_counts_clear(struct td_counts *counts);
typedef struct td_counts td_counts;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(td_counts, td_counts_clear)

void td_counts_add(struct td_counts *counts, struct td_count count);

/* Sums the pending counts into runs. Call it at each header of `perf stat -o`, and at the end. */
bool td_counts_flush(struct td_counts *counts, struct td_error *err);

/* Whether a PMU is that of one type of core, in a CPU that has several. */
bool td_is_core_pmu(struct td_bytes pmu);

#endif
