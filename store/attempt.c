#include "store/attempt.h"

#include "base/json.h"
#include "base/timed_wait.h"
#include "store/store.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    TICKS_PER_SWEEP = 10,
};

struct td_attempts {
    char *worker;   /* a random id */
    char *lifetime; /* as an SQL interval */
    int64_t lifetime_ms, heartbeat_ms;
    pthread_t thread;
    atomic_bool lost;
    atomic_uint partings;
    _Atomic int64_t clock_ms;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t closing;
    bool closed;
    struct td_store *store;
    char *upload_id; /* NULL if none is held */
    char lease_id[sizeof((struct td_attempt){0}).lease_id];
    uint32_t serial;
    int64_t counted_until_us;
    int64_t renewed_us;
    unsigned connections; /* the store's, when the lease began */
    unsigned checked;     /* the store's connections, at the last look for the load's session */
    bool lapsed;          /* a heartbeat failed, or came after the lease had expired */
};

/* After a new connection: if this server does not have the load, the load's host may be silent. */
static void look_for_load(struct td_attempts *attempts)
{
    if (attempts->checked == td_store_connections(attempts->store))
        return;
    struct td_error ignored;
    g_autofree char *found = td_store_ask(
        attempts->store, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = $1)",
        TD_PARAMS(attempts->lease_id), &ignored);
    if (!found)
        return;
    attempts->partings += !g_str_equal(found, "t");
    attempts->checked = td_store_connections(attempts->store);
}

static void renew_lease(struct td_attempts *attempts)
{
    struct td_error ignored; /* the job meets the same outage, and reports it */
    g_autofree char *state = td_store_ask(
        attempts->store, "SELECT store.renew_attempt($1, $2, $3)",
        TD_PARAMS(attempts->upload_id, attempts->lease_id, attempts->lifetime), &ignored);

    int64_t now = g_get_monotonic_time();
    int64_t elapsed_ms = (now - attempts->counted_until_us) / G_TIME_SPAN_MILLISECOND;
    attempts->counted_until_us = now;
    attempts->lapsed |= !state || now - attempts->renewed_us > attempts->lifetime_ms * 1000;
    attempts->renewed_us = now;
    /* A late heartbeat means that one side stalled, which is not the blob's doing. */
    if (g_strcmp0(state, "working") == 0)
        attempts->clock_ms += MIN(elapsed_ms, 2 * attempts->heartbeat_ms);
    if (g_strcmp0(state, "lost") == 0)
        attempts->lost = true;
    if (state)
        look_for_load(attempts);
}

static void sweep_expired(struct td_attempts *attempts)
{
    struct td_error ignored;
    g_free(td_store_ask(attempts->store, "SELECT store.sweep_attempts()", 0, NULL, &ignored));
}

static void *send_heartbeats(void *argument)
{
    struct td_attempts *attempts = argument;
    pthread_mutex_lock(&attempts->mutex);
    for (uint64_t tick = 1; !attempts->closed; tick++) {
        int64_t due = g_get_monotonic_time() + attempts->heartbeat_ms * G_TIME_SPAN_MILLISECOND;
        td_wait_until(&attempts->closing, &attempts->mutex, due);
        if (attempts->upload_id)
            renew_lease(attempts);
        else if (tick % TICKS_PER_SWEEP == 0 && !attempts->closed)
            sweep_expired(attempts);
    }
    pthread_mutex_unlock(&attempts->mutex);
    return NULL;
}

static void free_attempts(struct td_attempts *attempts)
{
    pthread_cond_destroy(&attempts->closing);
    td_store_free(attempts->store);
    g_free(attempts->lifetime);
    g_free(attempts->worker);
    g_free(attempts);
}

struct td_attempts *td_attempts_open(const char *url, int64_t lifetime_ms, int64_t heartbeat_ms,
                                     struct td_error *err)
{
    struct td_attempts *attempts = g_new(struct td_attempts, 1);
    *attempts = (struct td_attempts){.worker = g_uuid_string_random(),
                                     .lifetime = g_strdup_printf("%" PRId64 " ms", lifetime_ms),
                                     .lifetime_ms = lifetime_ms,
                                     .heartbeat_ms = heartbeat_ms,
                                     .mutex = PTHREAD_MUTEX_INITIALIZER,
                                     .closing = PTHREAD_COND_INITIALIZER,
                                     .store = td_store_new(url)};

    int failure = pthread_create(&attempts->thread, NULL, send_heartbeats, attempts);
    if (!failure)
        return attempts;
    free_attempts(attempts);
    td_fail(err, TD_E_SYSTEM, "cannot start a thread: %s", g_strerror(failure));
    return NULL;
}

void td_attempts_close(struct td_attempts *attempts)
{
    if (!attempts)
        return;
    td_attempt_release(attempts);
    pthread_mutex_lock(&attempts->mutex);
    attempts->closed = true;
    pthread_cond_signal(&attempts->closing);
    pthread_mutex_unlock(&attempts->mutex);
    pthread_join(attempts->thread, NULL);
    free_attempts(attempts);
}

static int count_in(const cJSON *counts, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(counts, name)->valueint;
}

static bool acquire_lease(struct td_attempts *attempts, const char *upload_id, const char *source,
                          struct td_attempt *attempt, struct td_error *err)
{
    g_snprintf(attempts->lease_id, sizeof attempts->lease_id, "tracedock/%s/%" PRIu32,
               attempts->worker, ++attempts->serial);
    g_autofree char *text =
        td_store_ask(attempts->store, "SELECT store.begin_attempt($1, $2, $3, $4)",
                     TD_PARAMS(upload_id, attempts->lease_id, attempts->lifetime, source), err);
    if (!text)
        return false;
    if (!*text)
        return td_fail(err, TD_E_UPLOAD_BUSY, "another worker holds this upload");

    g_autoptr(cJSON) counts = cJSON_Parse(text);
    *attempt = (struct td_attempt){
        .failures = count_in(counts, "failures"),
        .takeovers = count_in(counts, "takeovers"),
        .strikes = count_in(counts, "strikes"),
        /* It was measured at a heartbeat, and the try may have lasted until the next. */
        .survived_ms = count_in(counts, "survived_ms") + attempts->heartbeat_ms,
        .rival_remains = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(counts, "rival_remains"))};
    g_strlcpy(attempt->lease_id, attempts->lease_id, sizeof attempt->lease_id);
    g_free(attempts->upload_id);
    attempts->upload_id = g_strdup(upload_id);
    attempts->lost = false;
    attempts->lapsed = false;
    attempts->renewed_us = g_get_monotonic_time();
    attempts->connections = td_store_connections(attempts->store);
    attempts->partings += attempts->checked && attempts->checked != attempts->connections;
    attempts->checked = attempts->connections;
    return true;
}

bool td_attempt_begin(struct td_attempts *attempts, const char *upload_id, const char *source,
                      struct td_attempt *attempt, struct td_error *err)
{
    pthread_mutex_lock(&attempts->mutex);
    bool ok = acquire_lease(attempts, upload_id, source, attempt, err);
    pthread_mutex_unlock(&attempts->mutex);
    return ok;
}

bool td_attempt_enter_stage(struct td_attempts *attempts, const char *stage, struct td_error *err)
{
    pthread_mutex_lock(&attempts->mutex);
    g_autofree char *done =
        td_store_ask(attempts->store, "SELECT store.enter_stage($1, $2, $3)",
                     TD_PARAMS(attempts->upload_id, attempts->lease_id, stage), err);
    pthread_mutex_unlock(&attempts->mutex);
    return done != NULL;
}

bool td_attempt_saw_outage(struct td_attempts *attempts)
{
    pthread_mutex_lock(&attempts->mutex);
    if (attempts->upload_id && !attempts->lapsed)
        renew_lease(attempts);
    bool saw =
        attempts->upload_id && (attempts->lapsed || attempts->lost ||
                                attempts->connections != td_store_connections(attempts->store));
    pthread_mutex_unlock(&attempts->mutex);
    return saw;
}

void td_attempt_release(struct td_attempts *attempts)
{
    pthread_mutex_lock(&attempts->mutex);
    g_autofree char *upload_id = g_steal_pointer(&attempts->upload_id);
    struct td_error ignored;
    if (upload_id)
        g_free(td_store_ask(attempts->store, "SELECT store.release_attempt($1, $2, false)",
                            TD_PARAMS(upload_id, attempts->lease_id), &ignored));
    pthread_mutex_unlock(&attempts->mutex);
}

void td_attempt_fail(struct td_attempts *attempts, const char *upload_id, const char *source,
                     const struct td_error *failure)
{
    const char *blamed = TD_BOOL_PARAM(td_error_class(failure->code) == TD_REPEATABLE);
    g_autofree char *error =
        g_strdup_printf("%s: %s", td_error_name(failure->code), failure->message);
    struct td_error ignored;
    pthread_mutex_lock(&attempts->mutex);
    g_clear_pointer(&attempts->upload_id, g_free);
    g_free(td_store_ask(attempts->store, "SELECT store.release_attempt($1, $2, $3, $4, $5)",
                        TD_PARAMS(upload_id, attempts->lease_id, blamed, source, error), &ignored));
    pthread_mutex_unlock(&attempts->mutex);
}

bool td_attempt_finish(struct td_attempts *attempts, const char *upload_id, struct td_error *err)
{
    pthread_mutex_lock(&attempts->mutex);
    g_clear_pointer(&attempts->upload_id, g_free);
    g_autofree char *done = td_store_ask(attempts->store, "SELECT store.finish_attempt($1, $2)",
                                         TD_PARAMS(upload_id, attempts->lease_id), err);
    pthread_mutex_unlock(&attempts->mutex);
    return done != NULL;
}

bool td_attempt_is_lost(const struct td_attempts *attempts)
{
    return attempts->lost;
}

unsigned td_attempt_partings(const struct td_attempts *attempts)
{
    return attempts->partings;
}

void td_attempt_reset_clock(struct td_attempts *attempts)
{
    pthread_mutex_lock(&attempts->mutex);
    attempts->clock_ms = 0;
    attempts->counted_until_us = g_get_monotonic_time();
    pthread_mutex_unlock(&attempts->mutex);
}

int64_t td_attempt_clock_ms(const struct td_attempts *attempts)
{
    return attempts->clock_ms;
}
