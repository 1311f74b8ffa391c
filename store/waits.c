#include "store/waits.h"

#include "store/array.h"

static const char splits_sql[] =
    "SELECT * FROM store.splits_of_runs($1, $2, $3, $4) ORDER BY place";
static const char waits_sql[] = "SELECT * FROM store.waits_of_runs($1, $2, $3, $4)"
                                " ORDER BY 1, 2, 3, 4, 5, 6, 7, 8, 9";
static const char cpus_sql[] = "SELECT * FROM store.cpus_of_runs($1) ORDER BY cpu, place";
static const char loads_sql[] =
    "SELECT * FROM store.loads_of_runs($1) ORDER BY process COLLATE \"C\", place";

const char *td_waker_kind_name(enum td_waker_kind kind)
{
    static const char *const names[TD_WAKER_KINDS] = {
        NULL, "unseen", "thread", "thread_or_interrupt", "binder", "interrupt", "io", "cpu"};
    return names[kind];
}

static guint run_of(const struct td_row *row)
{
    return (guint)td_row_int(row, 0) - 1;
}

static GArray *select_of_subject(PGconn *db, const char *sql, const struct td_row_type *type,
                                 const struct td_wait_selection *selection, struct td_error *err)
{
    g_autoptr(GString) ids = td_array_of_runs(selection->runs);
    const char *is_pattern = TD_BOOL_PARAM(selection->is_pattern);
    return td_db_select(
        db, sql, TD_PARAMS(ids->str, TD_INT_PARAM(selection->subject), selection->name, is_pattern),
        type, selection->texts, err);
}

static void read_split(const struct td_row *row, void *item)
{
    struct td_run_split *split = item;
    *split = (struct td_run_split){.model = td_row_text(row, 1),
                                   .is_rolled_up = td_row_bool(row, 2),
                                   .has_scheduler = td_row_bool(row, 3),
                                   .process = td_row_text(row, 4),
                                   .count = td_row_double(row, 5)};
    for (int part = 0; part < TD_WAIT_PARTS; part++)
        split->parts[part] = td_row_double(row, 7 + part);
}

GArray *td_select_run_splits(PGconn *db, const struct td_wait_selection *selection,
                             struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_run_split), read_split};
    return select_of_subject(db, splits_sql, &type, selection, err);
}

/* A kind that only a newer decoder knows tells this program nothing. */
struct td_waker_names td_row_waker(const struct td_row *row, int first)
{
    int64_t kind = td_row_int(row, first);
    return (struct td_waker_names){
        kind >= 0 && kind < TD_WAKER_KINDS ? (enum td_waker_kind)kind : TD_WAKER_NONE,
        td_row_text(row, first + 1), td_row_text(row, first + 2), td_row_text(row, first + 3)};
}

static void read_wait(const struct td_row *row, void *item)
{
    *(struct td_run_wait *)item = (struct td_run_wait){run_of(row), td_row_waker(row, 1),
                                                       td_row_waker(row, 5), td_row_double(row, 9)};
}

GArray *td_select_run_waits(PGconn *db, const struct td_wait_selection *selection,
                            struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_run_wait), read_wait};
    return select_of_subject(db, waits_sql, &type, selection, err);
}

static void read_cpu(const struct td_row *row, void *item)
{
    *(struct td_run_cpu *)item = (struct td_run_cpu){run_of(row), (int)td_row_int(row, 1),
                                                     td_row_double(row, 2), td_row_double(row, 3)};
}

GArray *td_select_run_cpus(PGconn *db, const GArray *runs, struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_run_cpu), read_cpu};
    g_autoptr(GString) ids = td_array_of_runs(runs);
    return td_db_select(db, cpus_sql, TD_PARAMS(ids->str), &type, NULL, err);
}

static void read_load(const struct td_row *row, void *item)
{
    *(struct td_run_load *)item = (struct td_run_load){
        run_of(row), td_row_text(row, 1), td_row_double(row, 2), td_row_double(row, 3)};
}

GArray *td_select_run_loads(PGconn *db, const GArray *runs, GStringChunk *texts,
                            struct td_error *err)
{
    static const struct td_row_type type = {sizeof(struct td_run_load), read_load};
    g_autoptr(GString) ids = td_array_of_runs(runs);
    return td_db_select(db, loads_sql, TD_PARAMS(ids->str), &type, texts, err);
}
