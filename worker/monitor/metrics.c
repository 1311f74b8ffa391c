#include "worker/monitor/metrics.h"

#include "worker/monitor/backlog.h"

static double seconds(int64_t us)
{
    return (double)MAX(us, 0) / G_USEC_PER_SEC;
}

static void write_state(struct td_exposition *page, const struct td_figures *figures)
{
    int64_t now = g_get_monotonic_time();
    td_expose_metric(page, "tracedock_build_info", "gauge", "The program's versions.");
    td_expose_sample(page, 1, "{version=\"%s\",decoder=\"%d\"}", TD_VERSION, TD_DECODER_VERSION);
    td_expose_single(page, "tracedock_start_time_seconds", "gauge",
                     "When the worker started, since 1970.", seconds(figures->started_at));
    td_expose_single(page, "tracedock_healthy", "gauge", "Whether /healthz passes.",
                     !td_why_unhealthy(figures, now));
    td_expose_single(page, "tracedock_loop_turns_total", "counter",
                     "Turns of the main loop, which /healthz watches.", (double)figures->turns);
    td_expose_single(page, "tracedock_ready", "gauge", "Whether /readyz passes.",
                     !td_why_unready(figures));
    td_expose_metric(page, "tracedock_dependency_up", "gauge",
                     "Whether a service was usable when last tried.");
    td_expose_sample(page, figures->up[TD_NEEDS_DATABASE], "{dependency=\"database\"}");
    td_expose_sample(page, figures->up[TD_NEEDS_KAFKA], "{dependency=\"kafka\"}");
    td_expose_single(page, "tracedock_jobs_running", "gauge", "Jobs in hand.", figures->jobs);
    td_expose_single(page, "tracedock_no_progress_seconds", "gauge",
                     "How long the worker, or one of its jobs, has had work and made no progress.",
                     seconds(figures->stalled_us));
    td_expose_single(page, "tracedock_job_running_seconds", "gauge",
                     "How long the longest of the jobs in hand has run; 0 when idle.",
                     figures->job_start ? seconds(now - figures->job_start) : 0);
}

/* Each code that can occur is there from the start, or increase() would miss its first count. */
static void write_counts(struct td_exposition *page, const struct td_figures *figures)
{
    td_expose_metric(page, "tracedock_uploads_total", "counter",
                     "Uploads whose outcome was published.");
    td_expose_sample(page, (double)figures->loaded, "{status=\"loaded\",code=\"ok\"}");
    td_expose_sample(page, (double)figures->duplicates, "{status=\"duplicate\",code=\"ok\"}");
    for (int code = TD_OK + 1; code < TD_CODE_COUNT; code++) {
        enum td_error_class kind = td_error_class(code);
        if (kind == TD_REJECT || kind == TD_REPEATABLE || figures->rejected[code])
            td_expose_sample(page, (double)figures->rejected[code],
                             "{status=\"rejected\",code=\"%s\"}", td_error_name(code));
    }
    td_expose_metric(page, "tracedock_retries_total", "counter",
                     "Failures after which the worker retried.");
    for (int code = TD_OK + 1; code < TD_CODE_COUNT; code++) {
        enum td_error_class kind = td_error_class(code);
        if (kind == TD_RETRY || kind == TD_REPEATABLE || figures->retries[code])
            td_expose_sample(page, (double)figures->retries[code], "{code=\"%s\"}",
                             td_error_name(code));
    }
    td_expose_single(page, "tracedock_loaded_bytes_total", "counter",
                     "Size of the traces loaded, as uploaded.", (double)figures->bytes);
    td_expose_single(page, "tracedock_loaded_events_total", "counter",
                     "Events in the traces loaded.", (double)figures->events);
    td_expose_single(page, "tracedock_loaded_rows_total", "counter", "Rows of the traces loaded.",
                     (double)figures->rows);
}

static void write_stages(struct td_exposition *page, const struct td_figures *figures)
{
#define STAGE_NAME(id, name) [id] = (name),
    static const char *const names[] = {TD_STAGES(STAGE_NAME)};
    td_expose_metric(page, "tracedock_stage_seconds", "histogram",
                     "How long an upload spent in a stage.");
    for (enum td_stage stage = 0; stage < TD_STAGE_COUNT; stage++) {
        g_autofree char *labels = g_strdup_printf("stage=\"%s\"", names[stage]);
        td_expose_histogram(page, &figures->stages[stage], labels);
    }
}

/* What is unknown gets no sample, since a 0 would say that nothing waits. */
static void write_backlog(struct td_exposition *page, const struct td_figures *figures,
                          const GArray *backlog)
{
    int64_t now = g_get_real_time();
    int64_t oldest = figures->job_start ? figures->uploaded_at : now;
    td_expose_metric(page, "tracedock_lag_uploads", "gauge",
                     "Uploads that the group has not finished.");
    for (unsigned i = 0; backlog && i < backlog->len; i++) {
        const struct td_waiting *waiting = &g_array_index(backlog, struct td_waiting, i);
        td_expose_sample(page, (double)waiting->count, "{partition=\"%u\"}", i);
        if (waiting->count)
            oldest = MIN(oldest, waiting->first_at);
    }
    td_expose_metric(
        page, "tracedock_oldest_upload_age_seconds", "gauge",
        "Age of the oldest upload that the group has not finished; 0 if there is none.");
    if (backlog || figures->job_start)
        td_expose_sample(page, seconds(now - oldest), "%s", "");
}

void td_worker_expose(const struct td_figures *figures, const GArray *backlog,
                      struct td_exposition *page)
{
    write_state(page, figures);
    write_counts(page, figures);
    write_stages(page, figures);
    write_backlog(page, figures, backlog);
}
