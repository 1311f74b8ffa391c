#include "gate/judge/verdict.h"

const char *td_verdict_name(enum td_verdict verdict)
{
    static const char *const names[] = {
        [TD_IMPROVEMENT] = "improvement",
        [TD_CHANGED] = "changed",
        [TD_SPARSE] = "sparse",
        [TD_NEW] = "new",
        [TD_ACCEPTED] = "accepted",
        [TD_PASS] = "pass",
        [TD_INCONCLUSIVE] = "inconclusive",
        [TD_DATA_MISSING] = "missing",
        [TD_REGRESSION] = "regression",
    };
    return names[verdict];
}
