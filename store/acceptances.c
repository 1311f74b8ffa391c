#include "store/acceptances.h"

#include "store/array.h"
#include "store/runs.h"

#define COLUMNS                                                                         \
    "build, metric, scenario, accepted_by, " TD_TIMESTAMP_SQL(                          \
        "accepted_at") ", reason,"                                                      \
                       " store.build_commit(project, build), store.full_hash(project, " \
                       "merged_as), change_percent, " TD_MICROSECONDS_SQL(              \
                           "(SELECT min(run_at) FROM store.run WHERE (project, build)"  \
                           " = (acceptance.project, acceptance.build))") ", only_absence"

#define CHOSEN                                                 \
    " WHERE project = $1 AND ($2::text IS NULL OR build = $2)" \
    " AND ($3::text IS NULL OR scenario = $3) AND ($4::text[] = '{}' OR metric = ANY ($4))"

static const char list_sql[] = "SELECT " COLUMNS " FROM store.acceptance" CHOSEN
                               " ORDER BY acceptance.accepted_at, metric, scenario";

static const char remove_sql[] = "DELETE FROM store.acceptance" CHOSEN " RETURNING " COLUMNS;

static void read_acceptance(const struct td_row *row, void *item)
{
    *(struct td_acceptance *)item =
        (struct td_acceptance){.build = td_row_text(row, 0),
                               .metric = td_row_text(row, 1),
                               .scenario = td_row_text(row, 2),
                               .accepted_by = td_row_text(row, 3),
                               .accepted_at = {td_row_text(row, 4), td_row_text(row, 5)},
                               .reason = td_row_text(row, 6),
                               .commit = td_row_text(row, 7),
                               .merged_as = td_row_text(row, 8),
                               .change_percent = td_row_double(row, 9),
                               .first_run_at = td_row_int(row, 10),
                               .only_absence = td_row_bool(row, 11)};
}

static GString *metrics_of(const struct td_acceptance_choice *choice)
{
    return choice->metrics ? td_array_of_texts(choice->metrics) : td_array_new();
}

static GArray *select_chosen(PGconn *db, const char *sql, const struct td_acceptance_choice *choice,
                             GStringChunk *texts, struct td_error *err)
{
    static const struct td_row_type row = {sizeof(struct td_acceptance), read_acceptance};
    g_autoptr(GString) metrics = metrics_of(choice);
    return td_db_select(db, sql,
                        TD_PARAMS(choice->project, choice->build, choice->scenario, metrics->str),
                        &row, texts, err);
}

GArray *td_acceptance_list(PGconn *db, const struct td_acceptance_choice *choice,
                           GStringChunk *texts, struct td_error *err)
{
    return select_chosen(db, list_sql, choice, texts, err);
}

GArray *td_acceptance_remove(PGconn *db, const struct td_acceptance_choice *choice,
                             GStringChunk *texts, struct td_error *err)
{
    return td_require_rows(select_chosen(db, remove_sql, choice, texts, err), choice->build,
                           "it has no such acceptance", err);
}

GArray *td_acceptance_add(PGconn *db, const struct td_acceptance_choice *choice,
                          const struct td_acceptance_note *note, GStringChunk *texts,
                          struct td_error *err)
{
    g_autoptr(GString) metrics = metrics_of(choice);
    g_autoptr(PGresult) refusal =
        td_db_query(db, "SELECT store.accept($1, $2, $3, $4, $5, $6, $7)",
                    TD_PARAMS(choice->project, choice->build, choice->scenario, metrics->str,
                              note->user, note->reason, note->merged_as),
                    err);
    if (!refusal)
        return NULL;
    if (!PQgetisnull(refusal, 0, 0)) {
        td_fail(err, TD_E_NOT_FOUND, "%s: %s", choice->build, PQgetvalue(refusal, 0, 0));
        return NULL;
    }
    struct td_acceptance_choice all = {.project = choice->project, .build = choice->build};
    return td_acceptance_list(db, &all, texts, err);
}
