/* What a gate or a change point wants explained. */
#ifndef TD_EXPLAIN_QUESTION_H
#define TD_EXPLAIN_QUESTION_H

#include "gate/result/explanation.h"

/* A metric that got worse from one side's runs to the other's. */
struct td_question {
    const char *scenario, *metric, *unit, *model;
    double baseline, candidate; /* its levels on these runs */
    bool has_changed;           /* clearly; a budget can be passed without that */
    GArray *runs; /* of struct td_weighted_run, weighed; none if the sides' devices differ */
};

/* Where the reading is done, and where the answers' text is kept. */
struct td_inquiry {
    PGconn *db;
    GStringChunk *texts;
    struct td_error *err;
};

static inline const char *td_inquiry_text(const struct td_inquiry *inquiry, const char *text)
{
    return text ? g_string_chunk_insert_const(inquiry->texts, text) : NULL;
}

#endif
