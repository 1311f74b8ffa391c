#include "store/verdicts.h"

#include "store/array.h"

static const char insert_sql[] =
    "INSERT INTO store.verdict (baseline, candidate, branch, verdict, policy, result, project,"
    " flame_graphs,"
    " brief_name, brief_scenario, brief_verdict, brief_reason, brief_unit, brief_gated,"
    " brief_baseline_runs, brief_candidate_runs, brief_baseline, brief_candidate, brief_change,"
    " brief_low, brief_high, brief_detectable)"
    " VALUES ($1, $2, store.build_branch($6, $2),"
    " $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)"
    " RETURNING verdict_id";

enum {
    RECORD_PARAMS = 7,
    BRIEF_COLUMNS = 14,
};

/* `column` points to the first of the arrays, in the order of insert_sql. */
static void add_brief(GString **column, const struct td_brief_metric *brief)
{
    const char *texts[] = {brief->name, brief->scenario, brief->verdict, brief->reason,
                           brief->unit};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        td_array_add_text(*column++, td_str(texts[i]));
    td_array_add_int(*column++, brief->is_gated);
    td_array_add_int(*column++, (int64_t)brief->baseline_runs);
    td_array_add_int(*column++, (int64_t)brief->candidate_runs);
    double figures[] = {brief->baseline,    brief->candidate,    brief->change_percent,
                        brief->low_percent, brief->high_percent, brief->detectable_percent};
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        td_array_add_double(*column++, figures[i]);
}

bool td_insert_verdict(PGconn *db, const struct td_verdict_record *record, int64_t *verdict_id,
                       struct td_error *err)
{
    GString *columns[BRIEF_COLUMNS];
    for (int i = 0; i < BRIEF_COLUMNS; i++)
        columns[i] = td_array_new();
    for (guint i = 0; i < record->briefs->len; i++)
        add_brief(columns, &g_array_index(record->briefs, struct td_brief_metric, i));

    g_autoptr(GString) baseline = td_array_of_texts(record->baseline);
    g_autoptr(GString) graphs = td_array_of_texts(record->flame_graphs);
    const char *params[RECORD_PARAMS + BRIEF_COLUMNS] = {
        baseline->str,       record->candidate, record->verdict, record->policy_json,
        record->result_json, record->project,   graphs->str};
    for (int i = 0; i < BRIEF_COLUMNS; i++)
        params[RECORD_PARAMS + i] = columns[i]->str;
    bool ok = td_db_ask_int(db, insert_sql, G_N_ELEMENTS(params), params, verdict_id, err);
    for (int i = 0; i < BRIEF_COLUMNS; i++)
        g_string_free(columns[i], true);
    return ok;
}
