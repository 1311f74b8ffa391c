/* What gates decided. One thread at a time per connection. */
#ifndef TD_STORE_VERDICTS_H
#define TD_STORE_VERDICTS_H

#include "store/db.h"

/* A row of the view verdict_metric. A figure is stored as a float; without a value it is NaN. */
struct td_brief_metric {
    const char *name, *scenario, *verdict, *reason, *unit;
    bool is_gated;
    size_t baseline_runs, candidate_runs;
    double baseline, candidate;
    double change_percent, low_percent, high_percent, detectable_percent;
};

struct td_verdict_record {
    const char *project;
    const GPtrArray *baseline; /* its builds */
    const char *candidate;
    const char *verdict;
    const char *policy_json; /* NULL for the default policy */
    const char *result_json;
    const GArray *briefs;          /* of struct td_brief_metric: those that the JSON lacks */
    const GPtrArray *flame_graphs; /* the JSON, or NULL, for each of the first explanations */
};

bool td_insert_verdict(PGconn *db, const struct td_verdict_record *record, int64_t *verdict_id,
                       struct td_error *err);

#endif
