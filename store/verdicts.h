/* What gates decided. One thread at a time per connection. */
#ifndef TD_STORE_VERDICTS_H
#define TD_STORE_VERDICTS_H

#include "store/db.h"

struct td_verdict_record {
    const char *project;
    const GPtrArray *baseline; /* its builds */
    const char *candidate;
    const char *verdict;
    const char *policy_json; /* NULL for the default policy */
    const char *result_json;
};

bool td_insert_verdict(PGconn *db, const struct td_verdict_record *record, int64_t *verdict_id,
                       struct td_error *err);

#endif
