#include "worker/monitor/stats.h"

#include <pthread.h>
#include <sys/stat.h>

/* Times are monotonic, but for `uploaded_at`. */
struct shared {
    pthread_mutex_t
        mutex; /* not GLib's, which ThreadSanitizer cannot see; guards the handles too */
    struct td_figures figures;
    GPtrArray *slots; /* of struct td_stats */
    struct td_stats *reader;

    bool holding, backlog;
    enum td_code read_failure;
    int64_t last_advance; /* of any job, or when there last was no work */
    int64_t last_excuse;  /* when there last was no work, a job in hand, or a failure */
    int64_t last_outage;
};

struct td_stats {
    struct shared *shared;
    int64_t last_alive, last_advance;
    int64_t job_start; /* 0 between jobs */
    int64_t uploaded_at;
    int file;
    int64_t file_size;
};

static struct td_stats *new_handle(struct shared *shared)
{
    struct td_stats *stats = g_new(struct td_stats, 1);
    *stats = (struct td_stats){.shared = shared, .last_alive = g_get_monotonic_time(), .file = -1};
    return stats;
}

struct td_stats *td_stats_new(int64_t stall_timeout_ms)
{
    int64_t now = g_get_monotonic_time();
    struct shared *shared = g_new(struct shared, 1);
    *shared = (struct shared){
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .figures = {.started_at = g_get_real_time(),
                    .last_turn = now,
                    .stall_timeout_us = stall_timeout_ms * G_TIME_SPAN_MILLISECOND},
        .slots = g_ptr_array_new_with_free_func(g_free),
        .reader = new_handle(shared),
        .last_advance = now,
        .last_excuse = now,
        .last_outage = now,
    };
    return shared->reader;
}

void td_stats_free(struct td_stats *stats)
{
    pthread_mutex_destroy(&stats->shared->mutex);
    g_ptr_array_unref(stats->shared->slots);
    g_free(stats->shared);
    g_free(stats);
}

static struct td_figures *lock(struct td_stats *stats)
{
    pthread_mutex_lock(&stats->shared->mutex);
    return &stats->shared->figures;
}

static void unlock(struct td_stats *stats)
{
    pthread_mutex_unlock(&stats->shared->mutex);
}

struct td_stats *td_stats_for_slot(struct td_stats *stats)
{
    struct td_stats *slot = new_handle(stats->shared);
    lock(stats);
    g_ptr_array_add(stats->shared->slots, slot);
    unlock(stats);
    return slot;
}

struct td_figures td_stats_read(struct td_stats *stats)
{
    struct td_figures copy = *lock(stats);
    const struct shared *shared = stats->shared;
    int64_t advanced = shared->last_advance, alive = shared->last_excuse;
    if (copy.phase == TD_WORKING)
        alive = MIN(alive, shared->reader->last_alive);
    for (unsigned i = 0; i < shared->slots->len; i++) {
        const struct td_stats *slot = shared->slots->pdata[i];
        if (!slot->job_start)
            continue;
        bool first = copy.jobs++ == 0;
        copy.job_start = first ? slot->job_start : MIN(copy.job_start, slot->job_start);
        copy.uploaded_at = first ? slot->uploaded_at : MIN(copy.uploaded_at, slot->uploaded_at);
        advanced = MIN(advanced, slot->last_advance);
        alive = MIN(alive, slot->last_alive);
    }
    /* Between two turns of the main loop, an idle worker is not stalled. */
    copy.stalled_us = MAX(copy.last_turn - advanced, 0);
    copy.hung_us = MAX(copy.last_turn - MAX(alive, shared->last_outage), 0);
    if (shared->read_failure != TD_OK)
        copy.obstacle = shared->read_failure;
    unlock(stats);
    return copy;
}

void td_stats_phase(struct td_stats *stats, enum td_phase phase)
{
    struct td_figures *figures = lock(stats);
    figures->phase = MAX(figures->phase, phase);
    stats->last_alive = g_get_monotonic_time();
    unlock(stats);
}

void td_stats_dependency(struct td_stats *stats, enum td_dependency dependency, bool up)
{
    lock(stats)->up[dependency] = up;
    unlock(stats);
}

void td_stats_holding(struct td_stats *stats, bool any)
{
    lock(stats);
    stats->shared->holding = any;
    unlock(stats);
}

void td_stats_backlog(struct td_stats *stats, bool any)
{
    lock(stats);
    stats->shared->backlog = any;
    unlock(stats);
}

void td_stats_reading(struct td_stats *stats, enum td_code failure)
{
    lock(stats)->retries[failure] += failure != TD_OK;
    stats->shared->read_failure = failure;
    unlock(stats);
}

void td_stats_alive(struct td_stats *stats)
{
    lock(stats);
    stats->last_alive = g_get_monotonic_time();
    if (stats != stats->shared->reader) /* which also turns when Kafka wrongly gives it nothing */
        stats->shared->last_excuse = stats->last_alive;
    unlock(stats);
}

static void advance(struct td_stats *stats)
{
    stats->last_alive = stats->last_advance = stats->shared->last_advance = g_get_monotonic_time();
}

void td_stats_advance(struct td_stats *stats)
{
    lock(stats);
    advance(stats);
    unlock(stats);
}

void td_stats_watch_file(struct td_stats *stats, int fd)
{
    lock(stats);
    stats->file = fd;
    stats->file_size = 0;
    unlock(stats);
}

static void check_file(struct td_stats *slot)
{
    struct stat status;
    if (slot->file >= 0 && fstat(slot->file, &status) == 0 && status.st_size > slot->file_size) {
        slot->file_size = status.st_size;
        advance(slot);
    }
}

void td_stats_turn(struct td_stats *stats)
{
    struct td_figures *figures = lock(stats);
    figures->turns++;
    int64_t now = figures->last_turn = g_get_monotonic_time();

    struct shared *shared = stats->shared;
    bool in_job = false;
    for (unsigned i = 0; i < shared->slots->len; i++) {
        struct td_stats *slot = shared->slots->pdata[i];
        check_file(slot);
        in_job |= slot->job_start != 0;
    }
    bool failing = shared->read_failure != TD_OK;
    bool has_work = in_job || failing || shared->holding || shared->backlog;
    if (!has_work)
        shared->last_advance = now;
    /* Uploads that are held but do not run have failed, and were set aside. */
    if (!has_work || in_job || failing || shared->holding)
        shared->last_excuse = now;
    if (!figures->up[TD_NEEDS_DATABASE] || !figures->up[TD_NEEDS_KAFKA])
        shared->last_outage = now;
    unlock(stats);
}

static void observe(struct td_figures *figures, enum td_stage stage, int64_t us)
{
    td_histogram_add(&figures->stages[stage], us);
}

void td_stats_job_begins(struct td_stats *stats, int64_t uploaded_at)
{
    struct td_figures *figures = lock(stats);
    int64_t now = g_get_real_time();
    stats->job_start = stats->last_alive = stats->last_advance = g_get_monotonic_time();
    stats->uploaded_at = uploaded_at ? uploaded_at : now;
    observe(figures, TD_STAGE_QUEUE, now - stats->uploaded_at);
    unlock(stats);
}

void td_stats_job_ends(struct td_stats *stats, const struct td_outcome *outcome)
{
    struct td_figures *figures = lock(stats);
    stats->job_start = 0;
    if (outcome) {
        advance(stats);
        stats->shared->last_excuse = stats->last_advance;
        figures->loaded += outcome->status == TD_LOADED;
        figures->duplicates += outcome->status == TD_DUPLICATE;
        figures->rejected[outcome->error.code] += outcome->status == TD_REJECTED;
        observe(figures, TD_STAGE_TOTAL, g_get_real_time() - stats->uploaded_at);
    }
    unlock(stats);
}

void td_stats_stage(struct td_stats *stats, enum td_stage stage, int64_t start)
{
    observe(lock(stats), stage, g_get_monotonic_time() - start);
    unlock(stats);
}

static double number(const cJSON *json)
{
    return cJSON_IsNumber(json) ? json->valuedouble : 0;
}

static void count_trace(struct td_figures *figures, const cJSON *json)
{
    static const struct {
        const char *key;
        enum td_stage stage;
    } parts[] = {
        {"hash_ms", TD_STAGE_HASH}, {"decode_ms", TD_STAGE_DECODE}, {"copy_ms", TD_STAGE_COPY}};

    figures->bytes += (uint64_t)number(cJSON_GetObjectItem(json, "size"));
    figures->events += (uint64_t)number(cJSON_GetObjectItem(json, "events"));
    const cJSON *tables = cJSON_GetObjectItem(json, "rows"), *table = NULL;
    cJSON_ArrayForEach(table, tables)
        figures->rows += (uint64_t)number(table);
    const cJSON *timings = cJSON_GetObjectItem(json, "timings");
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        observe(figures, parts[i].stage,
                (int64_t)(number(cJSON_GetObjectItem(timings, parts[i].key)) * 1000));
}

void td_stats_load(struct td_stats *stats, const struct td_outcome *outcome, int64_t start)
{
    struct td_figures *figures = lock(stats);
    observe(figures, TD_STAGE_LOAD, g_get_monotonic_time() - start);
    if (outcome->status == TD_LOADED)
        count_trace(figures, outcome->json);
    unlock(stats);
}

void td_stats_retry(struct td_stats *stats, enum td_code code)
{
    /* A crashing trace, or one that another worker holds, says nothing about this worker. */
    bool outage = td_error_class(code) == TD_RETRY && code != TD_E_UPLOAD_BUSY;
    struct td_figures *figures = lock(stats);
    figures->retries[code]++;
    figures->obstacle = outage ? code : TD_OK;
    unlock(stats);
}

void td_stats_step_worked(struct td_stats *stats)
{
    lock(stats)->obstacle = TD_OK;
    unlock(stats);
}

const char *td_why_unhealthy(const struct td_figures *figures, int64_t now)
{
    bool stalled = now - figures->last_turn > TD_STALL_SECONDS * G_TIME_SPAN_SECOND ||
                   figures->hung_us > figures->stall_timeout_us;
    return stalled ? "stalled" : NULL;
}

const char *td_why_unready(const struct td_figures *figures)
{
    if (figures->phase == TD_STOPPING)
        return "stopping";
    if (figures->obstacle != TD_OK)
        return td_error_name(figures->obstacle);
    if (figures->phase == TD_STARTING)
        return "starting";
    if (!figures->up[TD_NEEDS_DATABASE])
        return td_error_name(TD_E_DB_UNAVAILABLE);
    if (!figures->up[TD_NEEDS_KAFKA])
        return td_error_name(TD_E_KAFKA_UNAVAILABLE);
    return figures->stalled_us > figures->stall_timeout_us ? "no_progress" : NULL;
}
