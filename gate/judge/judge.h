/* Judges a candidate against a baseline, as the runs' roles say. Knows no SQL and no file. */
#ifndef TD_JUDGE_H
#define TD_JUDGE_H

#include "gate/judge/finding.h"
#include "gate/judge/unjudged.h"

/* It borrows from the measurements and the policy. */
struct td_judgement {
    const struct td_measurements *measurements;
    const struct td_policy *policy;
    enum td_verdict verdict; /* TD_PASS or a graver one */
    GArray *findings;        /* of struct td_finding, gated ones first and worst first */
    GPtrArray *unmatched;    /* names of the policy's gated rules that match no metric */
    GArray *unjudged;        /* of struct td_unjudged */
    size_t tested;           /* gated metrics that had enough runs */
};

struct td_judgement *td_judge(const struct td_measurements *measurements,
                              const struct td_policy *policy);

void td_judgement_free(struct td_judgement *judgement);
typedef struct td_judgement td_judgement;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_judgement, td_judgement_free)

static inline struct td_finding *td_judgement_finding(const struct td_judgement *judgement,
                                                      guint index)
{
    return &g_array_index(judgement->findings, struct td_finding, index);
}

#endif
