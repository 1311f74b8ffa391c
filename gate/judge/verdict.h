/* What a gate, or one metric in it, comes to. No state. */
#ifndef TD_VERDICT_H
#define TD_VERDICT_H

#include <stdbool.h>

/* From the mildest to the gravest. A gate's verdict is the gravest of its gated metrics', and at
 * least TD_PASS. */
enum td_verdict {
    TD_IMPROVEMENT,
    TD_CHANGED, /* of a metric without a direction */
    TD_SPARSE,  /* too few runs have it, and nobody expects them to */
    TD_NEW,
    TD_ACCEPTED, /* it failed, and `accept` says that this is intended */
    TD_PASS,
    TD_INCONCLUSIVE,
    TD_DATA_MISSING,
    TD_REGRESSION,
};

/* As the manual, the JSON and the view `verdict` have it. */
const char *td_verdict_name(enum td_verdict verdict);

static inline bool td_verdict_is_green(enum td_verdict verdict)
{
    return verdict <= TD_PASS;
}

static inline enum td_verdict td_graver_verdict(enum td_verdict a, enum td_verdict b)
{
    return a > b ? a : b;
}

#endif
