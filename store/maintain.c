#include "store/maintain.h"

#include "store/array.h"
#include "store/version.h"

#include <inttypes.h>

enum {
    ROWS_PER_TRANSACTION = 100,
    PAUSE_MS = 250,
};

/* In this order: a day is closed to loads, its traces are marked, and then its rows go. */
static const struct chore {
    const char *name;
    int batch;
    bool by_rollup_days;
    bool awaits_readers;
    bool always_due; /* so it gets one pass */
} chores[] = {
    {"days_prepared", .batch = 1},
    {"days_closed", .batch = 1},
    {"traces_expired", .batch = ROWS_PER_TRANSACTION},
    {"partitions_dropped", .batch = 1, .awaits_readers = true},
    {"runs_deleted", .batch = ROWS_PER_TRANSACTION, .by_rollup_days = true},
    {"traces_deleted", .batch = ROWS_PER_TRANSACTION, .by_rollup_days = true},
    {"rejections_deleted", .batch = ROWS_PER_TRANSACTION, .by_rollup_days = true},
    {"tables_analyzed", .batch = 1, .always_due = true},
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
    int64_t patience_us; /* what is left of the time for retries */
};

/* Pauses before a retry, if there is time for one. The failed try, begun at `start`, counts. */
static bool may_retry(struct run *run, int64_t start)
{
    run->patience_us -= g_get_monotonic_time() - start;
    if (run->patience_us <= 0)
        return false;
    g_usleep(PAUSE_MS * G_TIME_SPAN_MILLISECOND);
    run->patience_us -= PAUSE_MS * G_TIME_SPAN_MILLISECOND;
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

static PGresult *list_due(struct run *run, const struct chore *chore, const char *days,
                          struct td_error *err)
{
    return td_db_query(run->db, "SELECT store.due($1, $2)", TD_PARAMS(chore->name, days), err);
}

static bool do_items(struct run *run, const struct chore *chore, const char *days,
                     const PGresult *due, int64_t *done, struct td_error *err)
{
    for (int first = 0; first < PQntuples(due); first += chore->batch) {
        g_autoptr(GString) items = td_array_new();
        for (int row = first; row < MIN(first + chore->batch, PQntuples(due)); row++)
            td_array_add_text(items, td_db_bytes(due, row, 0));
        if (!td_db_begin(run->db, err))
            return false;
        g_autoptr(PGresult) count = td_db_query(run->db, "SELECT store.do_chore($1, $2, $3)",
                                                TD_PARAMS(chore->name, days, items->str), err);
        if (!count || !td_db_commit(run->db, err))
            return false;
        *done += td_db_int(count, 0, 0);
    }
    return true;
}

static bool do_pass(struct run *run, const struct chore *chore, const char *days,
                    const PGresult *due, int64_t *done, struct td_error *err)
{
    bool unread = true;
    if (chore->awaits_readers && !await_readers(run, &unread, err))
        return false;
    return !unread || do_items(run, chore, days, due, done, err);
}

static bool do_chore(struct run *run, const struct chore *chore, struct td_chore_result *result,
                     struct td_error *err)
{
    const struct td_retention *retention = run->retention;
    g_autofree char *days = g_strdup_printf(
        "%" PRIu64, chore->by_rollup_days ? retention->rollup_days : retention->detail_days);
    int64_t retry_start = 0;
    for (int pass = 0;; pass++) {
        g_autoptr(PGresult) due = list_due(run, chore, days, err);
        if (!due)
            return false;
        if (retention->dry_run) {
            result->done = PQntuples(due);
            return true;
        }
        result->postponed = PQntuples(due) - (chore->always_due ? result->done : 0);
        if (!result->postponed)
            return true;
        if (pass > 0 &&
            (chore->always_due || !may_retry(run, pass > 1 ? retry_start : g_get_monotonic_time())))
            return true;
        retry_start = g_get_monotonic_time();
        if (!do_pass(run, chore, days, due, &result->done, err))
            return false;
    }
}

bool td_maintain(const char *url, const struct td_retention *retention, GArray *results,
                 struct td_error *err)
{
    g_autoptr(PGconn) db = td_db_connect(url, err);
    struct run run = {db, retention, retention->lock_wait_ms * G_TIME_SPAN_MILLISECOND};
    for (size_t i = 0; db && i < G_N_ELEMENTS(chores); i++) {
        struct td_chore_result result = {.name = chores[i].name};
        if (!td_check_schema(db, err) || !do_chore(&run, &chores[i], &result, err))
            return false;
        g_array_append_val(results, result);
    }
    return db != NULL;
}
