#include "store/maintain.h"

#include "store/array.h"
#include "store/version.h"

#include <inttypes.h>

enum {
    ROWS_PER_TRANSACTION = 100,
    SMALL_ROWS_PER_TRANSACTION = 5000,
    PARTITIONS_PER_TRANSACTION = 16, /* their table's readers wait meanwhile, about 1 ms for each */
    SYMBOL_FILES_PER_TRANSACTION = 10, /* loads with a profile wait meanwhile */
    PAUSE_MS = 250,
    MAX_DAYS = 36500,
};

static const char *const period_flags[TD_RETENTION_PERIODS] = {
    [TD_DETAIL_DAYS] = "--detail-days",   [TD_ROLLUP_DAYS] = "--rollup-days",
    [TD_VERDICT_DAYS] = "--verdict-days", [TD_SYMBOL_DAYS] = "--symbol-days",
    [TD_ARCHIVE_DAYS] = "--archive-days",
};

/* In this order: a day is closed to loads, its traces are marked, and then its rows go. After the
 * runs goes what only they were keeping. */
static const struct task {
    const char *name;
    enum td_retention_period period;
    int batch;
    bool drops_partitions;
    bool always_due; /* so it gets one pass */
} tasks[] = {
    {"days_prepared", TD_DETAIL_DAYS, .batch = 1},
    {"days_closed", TD_DETAIL_DAYS, .batch = 1},
    {"traces_expired", TD_DETAIL_DAYS, .batch = ROWS_PER_TRANSACTION},
    {"partitions_dropped", TD_DETAIL_DAYS, .batch = PARTITIONS_PER_TRANSACTION,
     .drops_partitions = true},
    {"runs_deleted", TD_ROLLUP_DAYS, .batch = ROWS_PER_TRANSACTION},
    {"traces_deleted", TD_ROLLUP_DAYS, .batch = ROWS_PER_TRANSACTION},
    {"rejections_deleted", TD_ROLLUP_DAYS, .batch = ROWS_PER_TRANSACTION},
    {"verdicts_deleted", TD_VERDICT_DAYS, .batch = ROWS_PER_TRANSACTION},
    {"change_points_deleted", TD_ROLLUP_DAYS, .batch = SMALL_ROWS_PER_TRANSACTION},
    {"commits_deleted", TD_ROLLUP_DAYS, .batch = SMALL_ROWS_PER_TRANSACTION},
    {"branch_commits_deleted", TD_ROLLUP_DAYS, .batch = SMALL_ROWS_PER_TRANSACTION},
    {"acceptances_deleted", TD_ROLLUP_DAYS, .batch = ROWS_PER_TRANSACTION},
    {"quarantines_deleted", TD_ROLLUP_DAYS, .batch = ROWS_PER_TRANSACTION},
    {"notifications_deleted", TD_ROLLUP_DAYS, .batch = SMALL_ROWS_PER_TRANSACTION},
    {"searched_tracks_deleted", TD_ROLLUP_DAYS, .batch = ROWS_PER_TRANSACTION},
    {"device_ranks_deleted", TD_ROLLUP_DAYS, .batch = SMALL_ROWS_PER_TRANSACTION},
    {"corrections_deleted", TD_ROLLUP_DAYS, .batch = SMALL_ROWS_PER_TRANSACTION},
    {"symbols_deleted", TD_SYMBOL_DAYS, .batch = SYMBOL_FILES_PER_TRANSACTION},
    {"tables_analyzed", TD_DETAIL_DAYS, .batch = 1, .always_due = true},
};

/* The transactions that have looked at the traces and write nothing; with $1, those among them. */
static const char readers_sql[] =
    "SELECT array_agg(virtualtransaction) FROM ("
    " SELECT virtualtransaction FROM pg_locks"
    " WHERE relation = 'store.trace'::regclass"
    "  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    "  AND ($1::text[] IS NULL OR virtualtransaction = ANY ($1))"
    " GROUP BY 1 HAVING bool_and(mode = 'AccessShareLock')) AS reader";

struct run {
    PGconn *db;
    const struct td_retention *retention;
    int64_t retry_budget_us; /* what is left of the time for retries */
};

/* Pauses before a retry, if there is time for one. The failed try, begun at `start`, counts. */
static bool may_retry(struct run *run, int64_t start)
{
    run->retry_budget_us -= g_get_monotonic_time() - start;
    if (run->retry_budget_us <= 0)
        return false;
    g_usleep(PAUSE_MS * G_TIME_SPAN_MILLISECOND);
    run->retry_budget_us -= PAUSE_MS * G_TIME_SPAN_MILLISECOND;
    return true;
}

/* Dropping ignores snapshots. A reader whose snapshot has a trace as not expired would find its
 * tables empty, and take that for the truth. */
static bool await_readers(struct run *run, bool *gone, struct td_error *err)
{
    g_autofree char *readers = NULL;
    do {
        g_autoptr(PGresult) left = td_db_query(run->db, readers_sql, TD_PARAMS(readers), err);
        if (!left)
            return false;
        *gone = PQgetisnull(left, 0, 0);
        g_free(readers);
        readers = g_strdup(PQgetvalue(left, 0, 0));
    } while (!*gone && may_retry(run, g_get_monotonic_time()));
    return true;
}

static PGresult *list_due(struct run *run, const struct task *task, const char *days,
                          struct td_error *err)
{
    return td_db_query_untimed(run->db, "SELECT store.due($1, $2)", TD_PARAMS(task->name, days),
                               err);
}

static bool have_one_parent(struct td_bytes partition, struct td_bytes other)
{
    return partition.size == other.size &&
           memcmp(partition.data, other.data, partition.size - strlen("YYYYMMDD")) == 0;
}

/* A transaction locks one table, lest its readers queue while it waits for another. */
static int end_of_batch(const struct task *task, const PGresult *due, int first)
{
    int end = first + 1;
    while (end < MIN(first + task->batch, PQntuples(due)) &&
           (!task->drops_partitions ||
            have_one_parent(td_db_bytes(due, first, 0), td_db_bytes(due, end, 0))))
        end++;
    return end;
}

static bool do_items(struct run *run, const struct task *task, const char *days,
                     const PGresult *due, int64_t *done, struct td_error *err)
{
    for (int row = 0; row < PQntuples(due);) {
        g_autoptr(GString) items = td_array_new();
        for (int end = end_of_batch(task, due, row); row < end; row++)
            td_array_add_text(items, td_db_bytes(due, row, 0));
        if (!td_db_begin(run->db, err))
            return false;
        g_autoptr(PGresult) count = td_db_query(run->db, "SELECT store.do_chore($1, $2, $3)",
                                                TD_PARAMS(task->name, days, items->str), err);
        if (!count || !td_db_commit(run->db, err))
            return false;
        *done += td_db_int(count, 0, 0);
    }
    return true;
}

static bool do_pass(struct run *run, const struct task *task, const char *days, const PGresult *due,
                    int64_t *done, struct td_error *err)
{
    bool readers_gone = true;
    if (task->drops_partitions && !await_readers(run, &readers_gone, err))
        return false;
    return !readers_gone || do_items(run, task, days, due, done, err);
}

static bool run_task(struct run *run, const struct task *task, struct td_maintenance_result *result,
                     struct td_error *err)
{
    const struct td_retention *retention = run->retention;
    const char *days = TD_INT_PARAM(retention->days[task->period]);
    int64_t pass_start = 0;
    for (int pass = 0;; pass++) {
        g_autoptr(PGresult) due = list_due(run, task, days, err);
        if (!due)
            return false;
        if (retention->dry_run) {
            result->done = PQntuples(due);
            return true;
        }
        result->postponed = PQntuples(due) - (task->always_due ? result->done : 0);
        if (!result->postponed)
            return true;
        if (pass > 0 && task->always_due)
            return true;
        /* The first pass is the work itself, so only later ones use up the time for retries. */
        int64_t charged_from = pass > 1 ? pass_start : g_get_monotonic_time();
        if (pass > 0 && !may_retry(run, charged_from))
            return true;
        pass_start = g_get_monotonic_time();
        if (!do_pass(run, task, days, due, &result->done, err))
            return false;
    }
}

static bool check_days(const struct td_retention *retention, struct td_error *err)
{
    const uint64_t *days = retention->days;
    for (int period = 0; period < TD_RETENTION_PERIODS; period++)
        if (days[period] < 1 || days[period] > MAX_DAYS)
            return td_fail(err, TD_E_USAGE, "%s must be from 1 to %d", period_flags[period],
                           MAX_DAYS);
    if (days[TD_ROLLUP_DAYS] < days[TD_DETAIL_DAYS])
        return td_fail(err, TD_E_USAGE,
                       "--rollup-days (%" PRIu64 ") must be at least --detail-days (%" PRIu64 ")",
                       days[TD_ROLLUP_DAYS], days[TD_DETAIL_DAYS]);
    return true;
}

bool td_maintain(const char *url, const struct td_retention *retention, GArray *results,
                 struct td_error *err)
{
    if (!check_days(retention, err))
        return false;
    g_autoptr(PGconn) db = td_db_connect(url, err);
    struct run run = {db, retention, retention->lock_wait_ms * G_TIME_SPAN_MILLISECOND};
    for (size_t i = 0; db && i < G_N_ELEMENTS(tasks); i++) {
        struct td_maintenance_result result = {.name = tasks[i].name};
        if (!td_check_schema(db, err) || !run_task(&run, &tasks[i], &result, err))
            return false;
        g_array_append_val(results, result);
    }
    return db != NULL;
}
