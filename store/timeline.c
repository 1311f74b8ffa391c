#include "store/timeline.h"

#include "store/detail.h"

/* A sleep ends at sched_wakeup, which may come from the woken thread's own CPU. So where a
 * sched_waking precedes it, that one is the cause: it is always the waker's. It may come just
 * before the range. */
static const char wakeups_sql[] =
    "WITH state AS ("
    "  SELECT itid, ts, state, lag(ts, 2) OVER turn AS ran_ts, lead(ts) OVER turn AS run_ts,"
    "   dur IS NOT NULL AND lead(state) OVER turn = 'Running' AS runs_next"
    "  FROM tracedock.thread_state_window($1, $2, $3)"
    "  WINDOW turn AS (PARTITION BY itid ORDER BY ts, dur, state = 'Running')),"
    " ready AS MATERIALIZED ("
    "  SELECT DISTINCT ON (itid, ts) * FROM state WHERE state = 'R' AND runs_next),"
    " event AS MATERIALIZED ("
    "  SELECT ts, name, itid, tid, waker_itid, waker_tid, target_cpu, in_interrupt,"
    "   in_interrupt IS NULL AND waker_tid <> 0 AND waker_itid <> itid AS by_thread,"
    "   CASE WHEN name = 'sched_waking' AND lead(name) OVER pair = 'sched_wakeup'"
    "         THEN lead(ts) OVER pair"
    "        WHEN name = 'sched_waking' OR lag(name) OVER pair IS DISTINCT FROM 'sched_waking'"
    "         THEN ts END AS ready_ts"
    "  FROM tracedock.wakeup_window("
    "   $1, greatest($2::numeric - 1e8, -9223372036854775808)::bigint, $3)"
    "  WHERE tid <> 0"
    "  WINDOW pair AS (PARTITION BY itid ORDER BY ts, name = 'sched_wakeup')),"
    " own AS MATERIALIZED (SELECT itid, pid FROM tracedock.thread WHERE trace_id = $1)"
    " SELECT e.ts, e.name, run_ts, woken.pid AS woken_pid, e.tid AS woken_tid,"
    "  CASE WHEN by_thread THEN waker.pid ELSE woken.pid END AS pid,"
    "  CASE WHEN by_thread THEN waker_tid ELSE e.tid END AS tid,"
    "  json_strip_nulls(json_build_object('woken_tid', e.tid, 'waker_tid', waker_tid,"
    "   'target_cpu', target_cpu, 'in_interrupt', in_interrupt)) AS details"
    " FROM event e LEFT JOIN ready ON (ready.itid, ready.ts) = (e.itid, ready_ts)"
    "  AND by_thread AND e.ts >= coalesce(ran_ts, e.ts)"
    " LEFT JOIN own woken ON woken.itid = e.itid LEFT JOIN own waker ON waker.itid = waker_itid"
    " WHERE e.ts >= $2 ORDER BY e.ts, e.name = 'sched_wakeup', e.itid";

static const char sched_slices_sql[] =
    "WITH last AS (SELECT jsonb_object_agg(cpu, ts) AS ts_by_cpu FROM ("
    "  SELECT cpu, max(ts) AS ts"
    "  FROM tracedock.sched_slice_window($1, $2, 9223372036854775807) GROUP BY 1) AS own)"
    " SELECT ts, dur, cpu, t.pid, t.tid, t.name, end_state, priority,"
    "  (dur IS NULL AND ts < (TABLE last)[cpu::text]::bigint)::integer AS is_cut"
    " FROM tracedock.sched_slice_window($1, $2, $3) s"
    " LEFT JOIN tracedock.thread t USING (trace_id, itid)"
    " WHERE trace_id = $1 AND s.tid <> 0 ORDER BY ts, dur";

static const char state_tracks_sql[] =
    "SELECT pid, store.device_id(itid) AS tid, name FROM ("
    "  SELECT itid FROM tracedock.thread_state_window($1, $2, $3) UNION"
    "  SELECT unnest(ARRAY[itid, waker_itid]) FROM tracedock.wakeup_window($1, $2, $3)) AS seen"
    " LEFT JOIN (SELECT * FROM tracedock.thread WHERE trace_id = $1) AS t USING (itid)"
    " WHERE itid <> 0 ORDER BY itid";

static const char states_sql[] =
    "SELECT ts, dur, t.pid, s.tid, state AS name,"
    "  json_strip_nulls(json_build_object('tid', s.tid, 'cpu', cpu,"
    "   'blocked_function', blocked_function, 'io_wait', io_wait)) AS details"
    " FROM tracedock.thread_state_window($1, $2, $3) s"
    " LEFT JOIN tracedock.thread t USING (trace_id, itid)"
    " WHERE trace_id = $1 ORDER BY ts, dur, itid, state = 'Running'";

static const char frames_sql[] =
    "SELECT ts, dur, pid, tid, frame_id AS cookie,"
    "  kind || CASE WHEN jank THEN ' frame, late' ELSE ' frame' END AS name,"
    "  json_strip_nulls(json_build_object('kind', kind, 'frame_id', frame_id,"
    "   'vsync_id', vsync_id, 'jank', jank, 'expected_after_ns', expected_ts - ts,"
    "   'expected_dur_ns', expected_dur, 'deadline_estimated', deadline_estimated,"
    "   'gpu_dur_ns', gpu_dur, 'render_frame_id', render_frame_id)) AS details"
    " FROM tracedock.frame_window($1, $2, $3) ORDER BY frame_id";

/* With a clock snapshot, the decoder converts realtime (0), monotonic (1) and monotonic_raw (4) to
 * boottime (7). */
static const char sample_tracks_sql[] =
    "SELECT pid, tid, min(thread_name) AS name, ("
    "  SELECT row_counts ?| '{sched_slice,slice}' AND EXISTS ("
    "   SELECT FROM tracedock.perf_event WHERE trace_id = $1 AND coalesce(clock_id, -1)"
    "    <> ALL (CASE clock WHEN 'boottime' THEN '{0,1,4,7}' ELSE '{7}' END::integer[]))"
    "  FROM store.trace WHERE trace_id = $1)::integer AS has_own_clock"
    " FROM (SELECT DISTINCT pid, tid FROM tracedock.perf_sample_window($1, $2, $3)) AS sampled"
    " LEFT JOIN (SELECT * FROM tracedock.perf_thread WHERE trace_id = $1) AS t USING (pid, tid)"
    " GROUP BY 1, 2 ORDER BY 1, 2";

static const char samples_sql[] =
    "WITH chain AS MATERIALIZED ("
    "  SELECT callchain_id, min(name) FILTER (WHERE is_leaf) AS name, bool_or(cut_short) AS cut,"
    "   string_agg(coalesce(name, '[unknown]'), chr(10) ORDER BY depth) AS stack"
    "  FROM tracedock.perf_callchain WHERE trace_id = $1 GROUP BY 1),"
    " event AS MATERIALIZED ("
    "  SELECT id AS event_type_id, report_value FROM tracedock.perf_report"
    "  WHERE trace_id = $1 AND report_type = 'config_name')"
    " SELECT ts, pid, tid, coalesce(name, '[unknown]') AS name,"
    "  json_strip_nulls(json_build_object('tid', tid, 'cpu', cpu, 'event', report_value,"
    "   'period', event_count, 'stack', stack, 'missing_callers', nullif(cut, false))) AS details"
    " FROM tracedock.perf_sample_window($1, $2, $3) LEFT JOIN chain USING (callchain_id)"
    " LEFT JOIN event USING (event_type_id)";

/* Each gets the trace and the range, and names its columns as td_timeline_row does its fields. A
 * view's rows come in no order, and viewers take events of one instant as they come: what ends
 * there must precede what begins. */
static const char *const queries[TD_TIMELINE_KINDS] = {
    [TD_TIMELINE_PROCESS] =
        "WITH own AS (SELECT pid, name FROM tracedock.process"
        "  WHERE trace_id = $1 AND pid <> 0 AND name IS NOT NULL)"
        " TABLE own UNION ALL SELECT pid, thread_name FROM tracedock.perf_thread"
        " WHERE trace_id = $1 AND tid = pid AND pid > 0 AND thread_name <> ''"
        "  AND pid NOT IN (SELECT pid FROM own)",
    [TD_TIMELINE_THREAD] = "SELECT pid, tid, name FROM tracedock.thread"
                           " WHERE trace_id = $1 AND tid <> 0 AND name IS NOT NULL",
    [TD_TIMELINE_CPU_TRACK] =
        "SELECT cpu, NULL AS category FROM tracedock.sched_slice_window($1, $2, $3)"
        " UNION SELECT cpu, category FROM tracedock.slice_window($1, $2, $3) WHERE cpu IS NOT NULL",
    [TD_TIMELINE_SCHED_SLICE] = sched_slices_sql,
    [TD_TIMELINE_SLICE] =
        "SELECT ts, dur, cpu, t.pid, s.tid, s.name, category, args"
        " FROM tracedock.slice_window($1, $2, $3) s"
        " LEFT JOIN tracedock.thread t USING (trace_id, itid)"
        " WHERE trace_id = $1 AND category NOT IN ('async', 'syscall') ORDER BY ts, depth, dur",
    [TD_TIMELINE_ASYNC_SLICE] =
        "SELECT ts, dur, pid, tid, name, category, cookie FROM tracedock.slice_window($1, $2, $3)"
        " WHERE trace_id = $1 AND category IN ('async', 'syscall') ORDER BY ts, dur",
    [TD_TIMELINE_COUNTER] = "SELECT ts, cpu, pid, name, kind AS counter_kind, exact_value AS value"
                            " FROM tracedock.counter_window($1, $2, $3) ORDER BY ts, dur",
    [TD_TIMELINE_STATE_TRACK] = state_tracks_sql,
    [TD_TIMELINE_STATE] = states_sql,
    [TD_TIMELINE_WAKEUP] = wakeups_sql,
    [TD_TIMELINE_FRAME] = frames_sql,
    [TD_TIMELINE_SAMPLE_TRACK] = sample_tracks_sql,
    [TD_TIMELINE_SAMPLE] = samples_sql,
};

struct reader {
    enum td_timeline_kind kind;
    void (*use)(void *context, const struct td_timeline_row *row);
    void *context;
};

bool td_timeline_open(PGconn *db, int64_t trace_id, struct td_error *err)
{
    const char *id = TD_INT_PARAM(trace_id);
    if (!td_db_begin_reading(db, err))
        return false;
    g_autoptr(PGresult) found =
        td_db_query(db,
                    "SELECT FROM store.trace"
                    " WHERE trace_id = $1 AND row_counts"
                    " ?| '{sched_slice,slice,counter,wakeup,frame,perf_sample}'",
                    TD_PARAMS(id), err);
    if (!found)
        return false;
    if (!PQntuples(found))
        return td_fail(err, TD_E_NOT_FOUND,
                       "trace %s holds no slices, scheduling, counters or samples", id);
    return td_detail_check(db, trace_id, "slice", err);
}

bool td_timeline_extent(PGconn *db, int64_t trace_id, int64_t *start_ts, int64_t *end_ts,
                        struct td_error *err)
{
    g_autoptr(PGresult) extent =
        td_db_query(db, "SELECT min(start_ts), max(end_ts) FROM store.trace WHERE trace_id = $1",
                    TD_PARAMS(TD_INT_PARAM(trace_id)), err);
    if (!extent)
        return false;
    *start_ts = td_db_int(extent, 0, 0);
    *end_ts = td_db_int(extent, 0, 1);
    return true;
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
                                  .counter_kind = text(result, "counter_kind"),
                                  .details = text(result, "details"),
                                  .is_cut = number(result, "is_cut") == 1,
                                  .has_own_clock = number(result, "has_own_clock") == 1,
                                  .woken_pid = number(result, "woken_pid"),
                                  .woken_tid = number(result, "woken_tid"),
                                  .run_ts = number(result, "run_ts")};
    reader->use(reader->context, &row);
}

bool td_timeline_read(PGconn *db, int64_t trace_id, struct td_time_range range,
                      void (*use)(void *context, const struct td_timeline_row *row), void *context,
                      struct td_error *err)
{
    /* The planner takes a range for one row, and would join its events pair by pair. */
    if (!td_db_run(db, "SET LOCAL enable_nestloop = off", err))
        return false;
    for (enum td_timeline_kind kind = 0; kind < TD_TIMELINE_KINDS; kind++) {
        struct reader reader = {kind, use, context};
        g_autofree char *typed = g_strdup_printf(
            "WITH given AS (SELECT $1::bigint, $2::bigint, $3::bigint) SELECT * FROM (%s) AS own",
            queries[kind]);
        if (!td_db_each_row(db, typed,
                            TD_PARAMS(TD_INT_PARAM(trace_id), TD_INT_PARAM(range.from_ts),
                                      TD_INT_PARAM(range.to_ts)),
                            read_row, &reader, err))
            return false;
    }
    return td_db_commit(db, err);
}
