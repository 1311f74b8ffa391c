/* What a CPU profile lacks, by cause and file, and what the user can do about it. A sample lacks a
 * name if its leaf has none. One thread at a time. */
#ifndef TD_GAPS_H
#define TD_GAPS_H

#include "base/bytes.h"

#include <glib.h>

enum td_gap_kind {
    TD_LACKS_NAME,
    TD_LACKS_CALLERS,
    TD_GAP_KINDS,
};

/* A sample has at most one of each kind. */
enum td_gap_cause {
    TD_GAP_NO_BUILD_ID,
    TD_GAP_NO_SYMBOLS,
    TD_GAP_NO_KERNEL_SYMBOLS,
    TD_GAP_NO_LOAD_ADDRESS,
    TD_GAP_NO_JIT_MAP,
    TD_GAP_AMBIGUOUS_JIT,
    TD_GAP_NO_MAPPING,
    TD_GAP_NO_STACK,
    TD_GAP_NO_CALL_GRAPH,
    TD_GAP_CUT_NO_BUILD_ID,
    TD_GAP_CUT_NO_BINARY,
    TD_GAP_CUT_IN_JIT,
    TD_GAP_CUT_ON_DEVICE,
    TD_GAP_CUT_SHORT,
    TD_GAP_CAUSES,
};

/* As in profile_gap.cause. */
const char *td_gap_cause_name(enum td_gap_cause cause);
enum td_gap_kind td_gap_kind_of(enum td_gap_cause cause);

/* "name" or "callers", as in profile_gap.lacks. */
const char *td_gap_kind_name(enum td_gap_kind kind);

/* The sum over any number of profiles. It leaves out the idle task, which would hide the rest. */
typedef struct td_gaps td_gaps;
td_gaps *td_gaps_new(void);
void td_gaps_free(td_gaps *gaps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_gaps, td_gaps_free)

/* A row of profile_gap or, with NULL for the cause, of profile_process. `path` may be NULL. */
struct td_gap {
    const char *process, *cause, *path;
    int64_t samples;
};

void td_gaps_add(td_gaps *gaps, const struct td_gap *gap);

/* Of a trace whose rows were added, as in trace.format. The advice depends on it. */
void td_gaps_add_format(td_gaps *gaps, const char *format);

void td_gaps_merge(td_gaps *to, const td_gaps *from);

/* Its samples no longer count as lacking. */
void td_gaps_excuse(td_gaps *gaps, enum td_gap_cause cause);

/* Of all samples; NAN if there are none. */
double td_gaps_percent(const td_gaps *gaps, enum td_gap_kind kind);

/* Whether enough is missing to mislead. */
bool td_gaps_are_large(const td_gaps *gaps);

/* If so, a sentence for each cause that matters, with the files and what to run. The caller frees
 * the list with g_strfreev. */
char **td_gaps_explain(const td_gaps *gaps);

#endif
