/* What a time that grew was spent on, and how the device differed, as docs/waits.md describes it.
 *
 * It owns all that it points to. One thread at a time. */
#ifndef TD_GATE_RESULT_WAITS_H
#define TD_GATE_RESULT_WAITS_H

#include "store/waits.h"

/* One figure on both sides. */
struct td_shift {
    double baseline, candidate, change;
    double noise; /* how far runs alone could move it; NaN if there are too few to tell */
    bool stands_out;
};

/* A wait that grew. Each name is NULL unless it accounts for half of that. */
struct td_waited_for {
    struct td_waker_names waker;
    struct td_waker_names origin; /* what that was waiting for in turn; may be TD_WAKER_NONE */
    struct td_shift time;
};

struct td_cpu_shift {
    int cpu;
    struct td_shift khz; /* the mean over the time in which it was busy */
};

struct td_load_shift {
    const char *process;
    struct td_shift cpu_time; /* per run */
};

typedef struct td_waits {
    /* The split. Times are ns, for one of the subject or, if `is_total`, for all in a run. */
    enum td_wait_subject subject; /* TD_SUBJECT_NONE if there is no split */
    const char *name;             /* of the slice, start-up, or process that drew the frames */
    const char *process;          /* that the subject is in; NULL if unknown or several */
    bool is_total;
    bool is_the_metric; /* the whole grew as the metric did, so its parts can explain that */
    struct td_shift count, whole, parts[TD_WAIT_PARTS];
    struct td_shift waiting; /* all parts but running and not recorded */
    GArray *waited_for;      /* of struct td_waited_for, the largest first */

    /* The device. The arrays hold only what stands out. */
    GArray *cpus;       /* of struct td_cpu_shift */
    GArray *loads;      /* of struct td_load_shift, of other processes, the largest first */
    double clock_share; /* of the metric's growth, that lower frequencies account for; else 0 */

    GPtrArray *notes; /* texts: what could not be told, and why */
    GStringChunk *texts;
} td_waits;

struct td_waits *td_waits_new(void);
void td_waits_free(struct td_waits *waits); /* which may be NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_waits, td_waits_free)

/* As in the JSON: "running", "runnable", "io" and so on. */
const char *td_wait_part_name(enum td_wait_part part);

struct td_wait_lead {
    const char *name; /* a part's, or "cpu_frequency"; NULL if neither explains the metric */
    double share_percent;
    enum td_wait_part part; /* TD_PART_RUNNING for the frequency */
};

/* Whether waiting or a slower clock accounts for at least half of the growth. No function may then
 * be the lead. `waits` may be NULL. */
struct td_wait_lead td_waits_lead(const struct td_waits *waits);

#endif
