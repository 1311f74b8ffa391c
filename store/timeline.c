#include "store/timeline.h"

#include "store/detail.h"

#include <inttypes.h>

/* Each names its columns as td_timeline_row does its fields. A view's rows come in no order, and
 * viewers take events of one instant as they come: what ends there must precede what begins. */
static const char *const queries[TD_TIMELINE_KINDS] = {
    [TD_TIMELINE_PROCESS] = "SELECT pid, name FROM tracedock.process"
                            " WHERE trace_id = $1 AND pid <> 0 AND name IS NOT NULL",
    [TD_TIMELINE_THREAD] = "SELECT pid, tid, name FROM tracedock.thread"
                           " WHERE trace_id = $1 AND tid <> 0 AND name IS NOT NULL",
    [TD_TIMELINE_CPU_TRACK] =
        "SELECT cpu, NULL AS category FROM tracedock.sched_slice WHERE trace_id = $1"
        " UNION SELECT cpu, category FROM tracedock.slice WHERE trace_id = $1 AND cpu IS NOT NULL",
    [TD_TIMELINE_SCHED_SLICE] =
        "SELECT ts, dur, cpu, t.pid, t.tid, t.name, end_state, priority"
        " FROM tracedock.sched_slice s LEFT JOIN tracedock.thread t USING (trace_id, itid)"
        " WHERE trace_id = $1 AND s.tid <> 0 ORDER BY ts, dur",
    [TD_TIMELINE_SLICE] =
        "SELECT ts, dur, cpu, t.pid, s.tid, s.name, category, args"
        " FROM tracedock.slice s LEFT JOIN tracedock.thread t USING (trace_id, itid)"
        " WHERE trace_id = $1 AND category NOT IN ('async', 'syscall') ORDER BY ts, depth, dur",
    [TD_TIMELINE_ASYNC_SLICE] =
        "SELECT ts, dur, pid, tid, name, category, cookie FROM tracedock.slice"
        " WHERE trace_id = $1 AND category IN ('async', 'syscall') ORDER BY ts, dur",
    [TD_TIMELINE_COUNTER] = "SELECT ts, cpu, pid, name, kind AS counter_kind, exact_value AS value"
                            " FROM tracedock.counter WHERE trace_id = $1 ORDER BY ts, dur",
};

struct reader {
    enum td_timeline_kind kind;
    void (*use)(void *context, const struct td_timeline_row *row);
    void *context;
};

bool td_timeline_open(PGconn *db, int64_t trace_id, struct td_error *err)
{
    g_autofree char *id = g_strdup_printf("%" PRId64, trace_id);
    if (!td_db_begin_reading(db, err))
        return false;
    g_autoptr(PGresult) found =
        td_db_query(db,
                    "SELECT FROM store.trace"
                    " WHERE trace_id = $1 AND row_counts ?| '{sched_slice,slice,counter}'",
                    TD_PARAMS(id), err);
    if (!found)
        return false;
    if (!PQntuples(found))
        return td_fail(err, TD_E_NOT_FOUND, "trace %s holds no slices, scheduling or counters", id);
    return td_detail_check(db, trace_id, "slice", err);
}

/* NULL also if the query has no such column. */
static const char *text(const PGresult *result, const char *name)
{
    for (int column = 0; column < PQnfields(result); column++)
        if (g_str_equal(PQfname(result, column), name))
            return PQgetisnull(result, 0, column) ? NULL : PQgetvalue(result, 0, column);
    return NULL;
}

static int64_t number(const PGresult *result, const char *name)
{
    const char *digits = text(result, name);
    return digits ? g_ascii_strtoll(digits, NULL, 10) : TD_NULL;
}

static void read_row(void *context, const PGresult *result)
{
    const struct reader *reader = context;
    struct td_timeline_row row = {.kind = reader->kind,
                                  .ts = number(result, "ts"),
                                  .dur = number(result, "dur"),
                                  .pid = number(result, "pid"),
                                  .tid = number(result, "tid"),
                                  .cpu = number(result, "cpu"),
                                  .priority = number(result, "priority"),
                                  .cookie = number(result, "cookie"),
                                  .value = text(result, "value"),
                                  .name = text(result, "name"),
                                  .category = text(result, "category"),
                                  .end_state = text(result, "end_state"),
                                  .args = text(result, "args"),
                                  .counter_kind = text(result, "counter_kind")};
    reader->use(reader->context, &row);
}

bool td_timeline_read(PGconn *db, int64_t trace_id,
                      void (*use)(void *context, const struct td_timeline_row *row), void *context,
                      struct td_error *err)
{
    g_autofree char *id = g_strdup_printf("%" PRId64, trace_id);
    for (enum td_timeline_kind kind = 0; kind < TD_TIMELINE_KINDS; kind++) {
        struct reader reader = {kind, use, context};
        if (!td_db_each_row(db, queries[kind], TD_PARAMS(id), read_row, &reader, err))
            return false;
    }
    return td_db_commit(db, err);
}
