/* What a test harness measured: runs, and their values by name. Every reader of a result file
 * fills one. It owns its text. One thread at a time. */
#ifndef TD_RESULTS_H
#define TD_RESULTS_H

#include "base/bytes.h"
#include "base/error.h"

#include <glib.h>

/* The labels that the file itself gives a run; "" where it gives none. */
struct td_result_run {
    const char *build, *scenario, *model, *device;
    const char *label; /* only for reports; NULL if it has none */
};

struct td_result {
    guint run; /* an index into the runs */
    const char *name;
    double value;          /* NAN if the file has a place for it, and no number */
    const char *unit;      /* as stored, or "" */
    const char *direction; /* "lower", "higher" or "none" */
    bool is_estimate;      /* extrapolated from a part of the time */
};

struct td_results {
    GArray *runs;        /* of struct td_result_run; empty if the file labels none */
    GArray *values;      /* of struct td_result */
    GPtrArray *left_out; /* "NAME: why", for what the file names and has no value for */
    GStringChunk *texts;
};

struct td_results *td_results_new(void);
void td_results_free(struct td_results *results);
typedef struct td_results td_results;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_results, td_results_free)

/* The one copy of a text. */
const char *td_results_text(struct td_results *results, const char *text);

/* Copies the value and its text. */
void td_results_add(struct td_results *results, struct td_result value);

void td_results_leave_out(struct td_results *results, const char *name, const char *why);

#endif
