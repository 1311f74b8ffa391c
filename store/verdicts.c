#include "store/verdicts.h"

#include "store/array.h"

static const char insert_sql[] =
    "INSERT INTO store.verdict (baseline, candidate, branch, verdict, policy, result, project)"
    " VALUES ($1, $2, (SELECT min(branch) FROM store.run WHERE project = $6 AND build = $2),"
    " $3, $4, $5, $6)"
    " RETURNING verdict_id";

bool td_insert_verdict(PGconn *db, const struct td_verdict_record *record, int64_t *verdict_id,
                       struct td_error *err)
{
    g_autoptr(GString) baseline = td_array_of_texts(record->baseline);
    g_autoptr(PGresult) inserted =
        td_db_query(db, insert_sql,
                    TD_PARAMS(baseline->str, record->candidate, record->verdict,
                              record->policy_json, record->result_json, record->project),
                    err);
    if (!inserted)
        return false;
    *verdict_id = td_db_int(inserted, 0, 0);
    return true;
}
