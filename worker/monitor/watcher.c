#include "worker/monitor/watcher.h"

#include <glib.h>

enum {
    /* Every worker measures every partition, so the costlier a probe is, the rarer. */
    PAUSE_PER_WORK = 20,
    MIN_PAUSE_MS = 1000,
    MAX_PAUSE_MS = 15000,
    TICK_MS = 50,
};

static void pause_probing(const struct td_watcher *watcher, int64_t ms)
{
    for (ms = CLAMP(ms, MIN_PAUSE_MS, MAX_PAUSE_MS); ms > 0 && !*watcher->stopping; ms -= TICK_MS)
        g_usleep(TICK_MS * G_TIME_SPAN_MILLISECOND);
}

static bool may_warn(const struct td_watcher *watcher)
{
    return !*watcher->stopping && (!watcher->may_warn || watcher->may_warn(watcher->context));
}

static void *watch(void *argument)
{
    const struct td_watcher *watcher = argument;
    for (bool was_up = false, warned = false; !*watcher->stopping;) {
        struct td_error err;
        int64_t start = g_get_monotonic_time();
        bool up = watcher->probe(watcher->context, &err);
        int64_t work_ms = (g_get_monotonic_time() - start) / G_TIME_SPAN_MILLISECOND;

        if (!up && !warned && may_warn(watcher)) {
            td_log(watcher->log, TD_LOG_WARNING, "not ready: %s: %s", td_error_name(err.code),
                   err.message);
            warned = true;
        } else if (up && warned) {
            td_log(watcher->log, TD_LOG_INFO, "%s answers again", watcher->service);
            warned = false;
        }
        pause_probing(watcher,
                      up && was_up ? PAUSE_PER_WORK * work_ms : 0); /* connecting is no measure */
        was_up = up;
    }
    return NULL;
}

bool td_watcher_start(struct td_watcher *watcher, struct td_error *err)
{
    int failure = pthread_create(&watcher->thread, NULL, watch, watcher);
    watcher->is_running = !failure;
    return !failure || td_fail(err, TD_E_SYSTEM, "cannot start a thread: %s", g_strerror(failure));
}

void td_watcher_join(struct td_watcher *watcher)
{
    if (watcher->is_running)
        pthread_join(watcher->thread, NULL);
}
