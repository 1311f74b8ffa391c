#include "store/trace_metrics.h"

// clang-format off
/* The view `metric` would show the definitions of other projects too. */
#define OWN_METRICS                                                                         \
    "SELECT DISTINCT name, unit, 'defined' AS source, status, error, value AS least,"       \
    " value AS greatest, 1::bigint AS count"                                                \
    " FROM store.defined_part WHERE trace_id = $1 AND project = $2"                         \
    " UNION ALL SELECT name, unit, 'uploaded', 'measured', NULL, min(value), max(value),"   \
    " count(*) FROM store.upload, LATERAL (SELECT name, unit, value FROM store.given_value" \
    "  WHERE upload_id = upload.upload_id OFFSET 0) AS given"                               \
    " WHERE trace_id = $1 AND project = $2 GROUP BY name, unit"
#define AND_BUILT_IN(view)                                                        \
    " UNION ALL SELECT name, unit, 'built-in', 'measured', NULL, value, value, 1" \
    " FROM " view " WHERE trace_id = $1"
#define COLUMNS "count(*) OVER (), name, unit, source, status, error, least, greatest, count"

/* The families that say most about a recording come first. */
static const char leading_sql[] =
    "SELECT " COLUMNS " FROM ("
    " SELECT *, row_number() OVER (PARTITION BY family ORDER BY greatest DESC, name) AS place"
    " FROM (" OWN_METRICS AND_BUILT_IN("store.any_metric") ") AS metric,"
    " split_part(name, '/', 1) AS family) AS ranked"
    " ORDER BY source = 'built-in', place > 3, array_position('{startup,jank_rate,frame_p50,"
    "frame_p99,fps_mean,cpu_time,period,rss_peak,pss_peak,heap_peak,mmap_peak,runnable_time,"
    "blocked_time,slice_sum}', family), family, place LIMIT $3";

static const char search_sql[] =
    "SELECT " COLUMNS " FROM (" OWN_METRICS AND_BUILT_IN("store.any_metric")
    AND_BUILT_IN("tracedock.metric_overflow") ") AS metric"
    " WHERE strpos(lower(name), lower($4)) > 0"
    " ORDER BY name COLLATE \"C\", source, unit LIMIT $3 OFFSET $5";
// clang-format on

static void read_metric(const struct td_row *row, void *item)
{
    *(struct td_trace_metric *)item = (struct td_trace_metric){.total = td_row_int(row, 0),
                                                               .name = td_row_text(row, 1),
                                                               .unit = td_row_text(row, 2),
                                                               .source = td_row_text(row, 3),
                                                               .status = td_row_text(row, 4),
                                                               .error = td_row_text(row, 5),
                                                               .least = td_row_double(row, 6),
                                                               .greatest = td_row_double(row, 7),
                                                               .values = td_row_int(row, 8)};
}

static const struct td_row_type metric_type = {sizeof(struct td_trace_metric), read_metric};

GArray *td_select_leading_metrics(const struct td_trace_scope *scope, int most,
                                  struct td_error *err)
{
    return td_db_select(scope->db, leading_sql,
                        TD_PARAMS(scope->trace_id, scope->project, TD_INT_PARAM(most)),
                        &metric_type, scope->texts, err);
}

GArray *td_search_trace_metrics(const struct td_trace_scope *scope, const char *text,
                                uint64_t first, int most, struct td_error *err)
{
    return td_db_select(
        scope->db, search_sql,
        TD_PARAMS(scope->trace_id, scope->project, TD_INT_PARAM(most), text, TD_INT_PARAM(first)),
        &metric_type, scope->texts, err);
}
